"""What only a driver's, a service's or a tool's own message shows."""

from __future__ import annotations

from ..cause import FleetCause

CAUSES = [
    FleetCause(
        "no_pci_address_space", "Too little PCI address space", "config",
        "Turn on Above 4G Decoding in the BIOS, and SR-IOV for virtual functions, and boot with UEFI. If "
        "that does not help, boot with pci=realloc, or with pci=realloc=off if it is on. A virtual machine "
        "needs a larger 64-bit MMIO window.",
        confidence="medium",
    ),
    FleetCause(
        "module_not_loaded", "A kernel module does not load", "config",
        "Compare dkms status and modinfo with uname -r. Install this kernel's headers, build the driver "
        "again and reboot. OFED's modules do not mix with the kernel's own.",
        confidence="medium",
    ),
    FleetCause(
        "adapter_not_started", "An adapter did not start", "host",
        "The driver does not fit the firmware or the kernel, the adapter got too little memory, address "
        "space or interrupts, or it is faulty. If another build of the driver starts it, it is the first. "
        "Otherwise power-cycle the node, update the firmware, and try another slot.",
        confidence="low",
    ),
    FleetCause(
        "subnet_not_set_up", "The subnet manager cannot set up every device", "network",
        "A link or a switch on the path in the message is faulty, a management key differs, or this OpenSM "
        "is too old for the devices. Run ibdiagnet: if it finds no bad link, use the vendor's OpenSM.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "peer_access_broken", "Peer-to-peer access between GPUs does not work", "config",
        "Turn ACS off, and boot with iommu=pt or without the IOMMU. If it still fails, the driver offers "
        "access that these GPUs lack: update it. NCCL_P2P_DISABLE=1 avoids it until then.",
        confidence="medium",
    ),
    FleetCause(
        "below_the_usual", "Slower than these GPUs are with their usual rails", "unknown",
        "If the nodes have fewer or slower rails, nothing may be wrong. Otherwise run isolate_fault on them.",
        confidence="low",
    ),
    FleetCause(
        "adapter_too_hot", "An adapter or its optic is too hot", "host",
        "Check the airflow over the adapter, which has no fan of its own. mget_temp and mlxlink -m show "
        "whether it is the chip or the optic.",
    ),
    FleetCause(
        "cable_refused", "An adapter does not accept its cable", "network",
        "The line says why. The module needs more power than the port gives, this firmware does not support "
        "it, or it is badly seated or faulty. Reseat it and update the firmware. If a supported cable works "
        "in that port, it is the module.",
        confidence="medium",
    ),
    FleetCause(
        "guid_missing", "An RDMA device has no GUID", "config",
        "A virtual function starts without one. On InfiniBand it cannot work so, and on RoCE rdma_cm cannot "
        "use it. If jobs need it, set its node_guid and port_guid with ip link set PF vf N, or its MAC on "
        "RoCE, and bind its driver again. On a physical function, the firmware was burnt without GUIDs.",
        confidence="medium",
    ),
    FleetCause(
        "tool_cannot_ask", "A tool did not reach its device or service", "unknown",
        "Fix what the message names and run again. This does not show a hardware fault.",
        confidence="low",
    ),
]  # fmt: skip
