"""The members of a bond, from /sys/class/net. Its RDMA port shows one member's rate while any is up."""

from __future__ import annotations

from typing import TypedDict

from .._machine import Machine
from .._probe import read_if_there


class Member(TypedDict):
    name: str
    state: str | None
    rate_gbps: float | None
    in_use: bool  # Up, and neither a backup nor left out by LACP.


def read_members(machine: Machine, interface: str) -> list[Member]:
    """Empty for an interface that is no bond."""
    names = (read_if_there(machine, f"/sys/class/net/{interface}/bonding/slaves") or "").split()
    return [_member(machine, name) for name in sorted(names)]


def _member(machine: Machine, name: str) -> Member:
    folder = f"/sys/class/net/{name}"
    state, megabits = machine.read(f"{folder}/operstate"), machine.read(f"{folder}/speed") or ""
    return Member(
        name=name,
        state=state,
        rate_gbps=int(megabits) / 1000 if megabits.isdecimal() else None,
        # In the balancing modes, the kernel goes on calling a dead member active.
        in_use=state == "up" and read_if_there(machine, f"{folder}/bonding_slave/state") != "backup",
    )
