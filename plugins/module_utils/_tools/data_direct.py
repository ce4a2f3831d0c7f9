"""ConnectX-8 on Grace: the NIC reaches its GPU through a DMA function that sits beside that GPU."""

from __future__ import annotations

from .._machine import Machine

_ROOT = "/sys/bus/pci/devices"
_MELLANOX, _DMA_DEVICE = "0x15b3", "0x2100"
_READ_ONLY_FIELDS = "\x90"


def dma_functions(machine: Machine) -> list[str]:
    return [
        name
        for name in machine.entries(_ROOT)
        if machine.read(f"{_ROOT}/{name}/device") == _DMA_DEVICE
        and machine.read(f"{_ROOT}/{name}/vendor") == _MELLANOX
    ]


def card_of(machine: Machine, address: str) -> str | None:
    """What a NIC and its DMA function share: the V3 field of their vital product data. It needs root."""
    try:
        return vpd_field(machine.load(f"{_ROOT}/{address}/vpd") or "", "V3")
    except OSError:
        return None


def has_dma_function(machine: Machine, nic: str | None) -> bool:
    cards = {card_of(machine, function) for function in dma_functions(machine)} - {None}
    return bool(nic and cards) and card_of(machine, nic or "") in cards


def vpd_field(vpd: str, keyword: str) -> str | None:
    """A section is a tag and two bytes of length, and a field is a keyword and one."""
    while len(vpd) > 3 and vpd[0] != _READ_ONLY_FIELDS:
        vpd = vpd[3 + ord(vpd[1]) + 256 * ord(vpd[2]) :]
    fields = vpd[3:]
    while len(fields) > 3:
        end = 3 + ord(fields[2])
        if fields.startswith(keyword):
            return fields[3:end].strip("\0 ") or None
        fields = fields[end:]
    return None
