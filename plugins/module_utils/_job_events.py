"""What a job's timeline needs from a node beyond its facts: its clock, its BMC and its previous boot."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypedDict

from ._machine import Machine
from ._probe import Gap, Probe
from ._tools import ipmitool, kernel_log, ncclras

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "ras_seconds": {"type": "float", "default": 0.0},
    "command_timeout": {"type": "float", "default": 25.0},
}


class NodeEvents(TypedDict):
    started: float
    ended: float
    zone: str | None
    addresses: list[str]
    bmc: list[ipmitool.Entry] | None
    previous_boot: list[kernel_log.KernelEvent] | None
    ras: ncclras.Watch | None
    gaps: list[Gap]


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    started, seconds = machine.now(), options["ras_seconds"]
    probe = Probe(machine, options["command_timeout"])
    bmc = probe.plan("bmc", lambda: ipmitool.read(probe))
    before = probe.plan("previous_boot", lambda: kernel_log.read_previous_boot(probe))
    ras = probe.plan("ras", lambda: ncclras.watch(probe, seconds)) if seconds else None
    probe.run_planned(seconds)
    routes = machine.read("/proc/net/fib_trie") or ""
    zone = (machine.resolve("/etc/localtime") or "").partition("/zoneinfo/")[2]
    events = NodeEvents(
        started=started,
        ended=machine.now(),
        zone=zone or None,
        addresses=sorted(set(re.findall(r"([\d.]{7,15})\s+/32 host LOCAL", routes)) - {"127.0.0.1"}),
        bmc=bmc.value,
        previous_boot=before.value,
        ras=ras.value if ras else None,
        gaps=probe.gaps,
    )
    return {"changed": False, "events": events}
