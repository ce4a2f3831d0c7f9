"""NICs, GPUs and every bridge between them and the root, from /sys/bus/pci."""

from __future__ import annotations

import re
from typing import Literal, TypedDict

from .._machine import Machine
from .._probe import read_if_there
from .._text import integer, number, pci_address
from . import data_direct, rdma_sysfs

Kind = Literal["gpu", "nic", "nvswitch", "bridge", "dma"]

_ROOT = "/sys/bus/pci/devices"
_NVIDIA, _AMD, _MELLANOX = "0x10de", "0x1002", "0x15b3"


class _WithDataDirect(TypedDict, total=False):
    card: str | None  # What a NIC shares with its DMA function.
    iommu_group: str | None


class PciDevice(_WithDataDirect):
    address: str
    kind: Kind
    id: str | None
    path: list[str]
    width: int | None
    max_width: int | None
    speed_gts: float | None
    max_speed_gts: float | None
    numa_node: int | None
    acs_redirect: bool | None


def read_devices(machine: Machine) -> list[PciDevice]:
    """Each device's `path` lists the bridges above it, from the root port down."""
    folders: dict[str, Kind] = {}
    for name in machine.entries(_ROOT):
        vendor, pci_class = (read_if_there(machine, f"{_ROOT}/{name}/{file}") for file in ("vendor", "class"))
        kind = _kind(vendor, pci_class or "")
        if kind and not machine.resolve(f"{_ROOT}/{name}/physfn"):
            folders[machine.resolve(f"{_ROOT}/{name}") or ""] = kind
    for device in rdma_sysfs.devices(machine):
        folders[machine.resolve(f"{rdma_sysfs.ROOT}/{device}/device") or ""] = "nic"
    dma_functions = data_direct.dma_functions(machine)
    for name in dma_functions:
        folders[machine.resolve(f"{_ROOT}/{name}") or ""] = "dma"
    for folder in list(folders):
        parts = folder.split("/")
        for depth in range(1, len(parts)):
            folders.setdefault("/".join(parts[:depth]), "bridge")
    found = {
        address: _read_device(machine, folder, address, kind)
        for folder, kind in folders.items()
        if (address := pci_address(folder.rpartition("/")[2]))
    }
    for address, function in found.items() if dma_functions else ():
        if function["kind"] in ("nic", "dma"):
            function["card"] = data_direct.card_of(machine, address)
        if function["kind"] in ("gpu", "dma"):
            group = machine.resolve(f"{_ROOT}/{address}/iommu_group")
            function["iommu_group"] = group and group.rpartition("/")[2]
    return [found[address] for address in sorted(found)]


def bridges(machine: Machine) -> list[str]:
    return [
        n for n in machine.entries(_ROOT) if (machine.read(f"{_ROOT}/{n}/class") or "").startswith("0x0604")
    ]


def _kind(vendor: str | None, pci_class: str) -> Kind | None:
    if vendor == _NVIDIA and pci_class.startswith("0x03"):
        return "gpu"
    if vendor == _AMD and pci_class.startswith(("0x0380", "0x1200")):
        return "gpu"
    if vendor == _NVIDIA and pci_class.startswith("0x0680"):
        return "nvswitch"
    return "nic" if vendor == _MELLANOX and pci_class.startswith("0x02") else None


def _read_device(machine: Machine, folder: str, address: str, kind: Kind) -> PciDevice:
    def width(name: str) -> int | None:
        lanes = integer(machine.read(f"{folder}/{name}"))
        return lanes if lanes in (1, 2, 4, 8, 12, 16, 32) else None  # Guests and dead devices print 0 or 63.

    vendor, device = machine.read(f"{folder}/vendor"), machine.read(f"{folder}/device")
    numa_node = integer(machine.read(f"{folder}/numa_node"))
    return PciDevice(
        address=address,
        kind=kind,
        id=re.sub("0x", "", f"{vendor}:{device}") if vendor and device else None,
        path=[bridge for part in folder.split("/")[:-1] if (bridge := pci_address(part))],
        width=width("current_link_width"),
        max_width=width("max_link_width"),
        speed_gts=number(machine.read(f"{folder}/current_link_speed")),
        max_speed_gts=number(machine.read(f"{folder}/max_link_speed")),
        numa_node=None if numa_node == -1 else numa_node,
        acs_redirect=None,
    )
