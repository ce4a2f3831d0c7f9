"""What one call leaves for the next: the counters, and since when each fault has been there."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypedDict

from ...module_utils._gate_files import FORMAT
from ...module_utils._machine import Machine
from ...module_utils._vendors.known import vendor_of
from .._node.evidence import Counts, Observation, moved_on, observations, port_identity
from .._node.finding import Finding
from .._node.limits import LIMITS, meanings
from .._node.node import Node

# So long a rise stays in view: every caller then sees it, and slow errors add up as in a validation.
_RISE_KEPT_SECONDS = 3600


class Failing(TypedDict):
    since: float  # Of the uptime.
    observed: Any


class Look(TypedDict):
    """`sure` has the faults that justify a drain, by id, with the seconds that each has lasted. `doubt` says
    why the others do not."""

    boot_id: str | None
    ended: float  # On the monotonic clock, which all processes of one boot share.
    findings: list[Finding]
    passed: int
    sure: dict[str, float]
    doubt: str | None


class Memory(TypedDict):
    format: int
    counters: dict[str, Observation]
    rose_at: dict[str, float]
    failing: dict[str, Failing]
    look: Look | None


def blank() -> Memory:
    return Memory(format=FORMAT, counters={}, rose_at={}, failing={}, look=None)


def recall(files: Machine, path: str) -> Memory:
    """One that is lost or damaged costs a single comparison, since this call then samples the counters."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        saved: Memory = json.loads(files.load(path) or "")
        if saved["format"] == FORMAT and saved.keys() == blank().keys():
            return saved
    return blank()


def after_a_repair(memory: Memory, verified: Mapping[str, Observation]) -> Memory:
    """The repair's own link drops, and the errors that it cured, are no news."""
    if "repair" not in verified or verified["repair"] == memory["counters"].get("repair"):
        return memory
    return {**blank(), "counters": dict(verified)}


def with_counters_of(memory: Memory, node: Node) -> Memory:
    before, now, time = memory["counters"], observations(node.facts), node.facts["host"]["time"]
    can_fail = {
        port_identity(port): [
            name for name, meaning in meanings(vendor_of(port)).items() if LIMITS[meaning].fail
        ]
        for port in node.ports
    }
    rose_at = {
        part: memory["rose_at"].get(part, time)
        for part in now.keys() & before.keys()
        if _moved(before[part]["counts"], now[part]["counts"], can_fail.get(part))
    }
    kept = {part: when for part, when in rose_at.items() if 0 <= time - when < _RISE_KEPT_SECONDS}
    moving = {part: seen for part, seen in now.items() if part not in kept}
    return {**memory, "counters": moved_on(before, moving), "rose_at": kept}


def _moved(before: Counts, now: Counts, names: list[str] | None) -> bool:
    return any(now.get(name) and now[name] != before.get(name) for name in (now if names is None else names))
