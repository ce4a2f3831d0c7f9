"""What the kernel says of PCIe, the IOMMU and the host's memory."""

from __future__ import annotations

from .message import Message

_OF_THE_IOMMU = (
    "This breaks peer-to-peer transfers and GPUDirect. On bare metal, boot with iommu=pt or turn the IOMMU "
    "off, and turn ACS off. If it goes on, the device's driver or firmware is at fault."
)

_OF_A_BAD_LINK = (
    "lspci -t shows which card is below it. Power-cycle the node. If it comes back, boot with pcie_aspm=off "
    "to rule out power saving, reseat the card and its riser, and try another slot: if the error moves with "
    "the card, update its firmware or replace it."
)

KERNEL = [
    Message(
        r"severity=Uncorrect\w+ \(Fatal\)|AER: device recovery failed|DPC: .*containment event", "fail",
        "pcie_errors", "a fatal PCIe error has cut off the device below this port", _OF_A_BAD_LINK,
    ),
    Message(
        r"PCIe Bus Error: severity=Uncorrect", "warn", "pcie_errors",
        "PCIe reported an error that it could not correct", _OF_A_BAD_LINK,
    ),
    Message(
        r"PCIe Bus Error: severity=Correct", "warn", "pcie_errors", "PCIe reported corrected errors",
        "The link's signal is poor, or its power saving misbehaves. If they stop with pcie_aspm=off, it is "
        "the second. Otherwise reseat the card and its riser.",
    ),
    Message(
        r"(?:nvidia|amdgpu|mlx\d_core) .*IO_PAGE_FAULT", "fail", "iommu_translating",
        "the IOMMU blocked the device's access to memory", _OF_THE_IOMMU,
    ),
    Message(
        r"DMAR: \[DMA (?:Read|Write).{0,120}fault|IO_PAGE_FAULT", "unknown", "iommu_translating",
        "the IOMMU blocked a device's access to memory, which matters if that is a GPU or an adapter",
        _OF_THE_IOMMU, follows=True,
    ),
    Message(
        r"pciehp: Slot\(\S+\): Link Down", "unknown", "pcie_errors",
        "a card left its PCIe slot, which matters if it is a GPU or an adapter", _OF_A_BAD_LINK, follows=True,
    ),
    Message(
        r"(?:BAR (?:[7-9]|1[0-2]):|VF BAR \d) .*(?:failed to assign|can't assign)", "unknown",
        "no_pci_address_space", "a device's virtual functions got no address on PCI",
        "That matters only for SR-IOV, and only if no later line assigns it. Then turn on SR-IOV and Above "
        "4G Decoding in the BIOS, or boot with pci=realloc. Otherwise turn SR-IOV off in its firmware.",
        beside=r"\A(?![\s\S]*Linux version )",  # A whole boot of a healthy machine often has it.
    ),
    Message(
        r"BAR [0-5]:? .*(?:failed to assign|no space for|can't assign).*\[mem size 0x\w{9,} 64bit pref",
        "unknown", "not_measured", "a large BAR got no address, unless the kernel found one later",
        "If that device does not work, turn on Above 4G Decoding in the BIOS, or give the virtual machine "
        "more 64-bit MMIO space, and boot with pci=realloc.",
        undone_by=r"BAR \d+.*assigned", follows=True,
    ),
    Message(
        r"task (?:nvidia|nv-|nv_|amd-smi|rocm-smi)\S* blocked for more than|soft lockup.*\[nvidia",
        "unknown", "not_measured", "a process is stuck in the GPU's driver",
        "A GPU hangs or is lost, or the driver has deadlocked. Look for an Xid before it, and reboot. If "
        "there is none, try another driver release.",
        follows=True,
    ),
    Message(
        r"EDAC \w+: \d+ UE |mce: \[Hardware Error\]|Memory failure: 0x", "unknown", "not_measured",
        "the CPU or the host's memory logged a hardware error",
        "ras-mc-ctl --errors or the BMC's log names the DIMM or the CPU. If it is uncorrected or repeats, "
        "drain the node and have that part replaced.",
        follows=True,
    ),
    Message(
        r"[Oo]ut of memory: Killed process", "warn", "host_out_of_memory",
        "the kernel killed a process for lack of memory",
    ),
]  # fmt: skip
