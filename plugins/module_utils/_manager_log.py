"""What a subnet manager has logged lately."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._machine import Machine
from ._probe import NotRead, Probe
from ._tools import opensm_log

_TIMEOUT_SECONDS = 60.0
_MOST_EVENTS = 20_000
_SOURCE = "manager_log"

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "path": {"type": "path", "default": opensm_log.DEFAULT_PATH},
    "hours": {"type": "float", "default": 24.0},
}


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    """The result of `opensm_log_info` for options that passed ARGUMENT_SPEC."""
    if not options["hours"] > 0:
        return {"failed": True, "msg": "hours must be above 0"}
    probe = Probe(machine, _TIMEOUT_SECONDS)
    job = probe.plan(_SOURCE, lambda: opensm_log.read(probe, options["path"]))
    probe.run_planned()
    if job.value is None:
        return {"changed": False, "events": None, "gaps": probe.gaps}
    since = machine.now() - options["hours"] * 3600
    events = [event for event in job.value.events if (event["time"] or 0) >= since]
    begins = events[-_MOST_EVENTS]["time"] if len(events) > _MOST_EVENTS else job.value.cut_at
    if begins and begins > since:
        hours = (machine.now() - begins) / 3600
        detail = f"{options['path']} is so long that only its last {hours:.1f} hours were read"
        probe.note(_SOURCE, NotRead("failed", detail))
    return {"changed": False, "events": events[-_MOST_EVENTS:], "gaps": probe.gaps}
