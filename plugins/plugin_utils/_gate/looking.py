"""One call's look at its node, and which of the faults that it finds justify a drain."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...module_utils._machine import Machine
from ...module_utils._vendors.known import vendor_of
from .._node.causes import cause_named
from .._node.evidence import Observation
from .._node.finding import Finding
from .._node.limits import LIMITS, meanings
from .._node.node import Node
from .._node.registry import check_of
from . import reading
from .expectations import Expectations
from .judging import Judged, judge
from .memory import Failing, Look, Memory, after_a_repair, with_counters_of

_FIRST_SAMPLE_SECONDS = 1.0
_PAUSE_SECONDS, _TO_RETRAIN_SECONDS = 0.5, 10
_TRAINING = ("training", "error_recovery")
_SEEN_ONCE = "a second look has not confirmed the fault"
_GOING_ON_SECONDS = 60
_FOR_THE_FIRST_READING = 0.7  # Of the time, where a second may have to confirm a fault.


def look(
    machine: Machine,
    expectations: Expectations,
    memory: Memory,
    seconds: float,
    last_repair: Callable[[], Mapping[str, Observation]],
) -> tuple[Look, Memory]:
    deadline, draining = machine.monotonic() + seconds, expectations["drains"]
    can_compare = memory["counters"] and machine.read("/proc/sys/kernel/random/boot_id")
    sample = 0 if can_compare else min(_FIRST_SAMPLE_SECONDS, seconds / 4)
    facts = reading.read(machine, seconds * (_FOR_THE_FIRST_READING if draining else 1), sample)
    # Asked for only now, since a repair may have ended while the tools ran.
    memory = after_a_repair(memory, last_repair())
    marks = filter(None, [expectations["repaired"], memory["counters"].get("repair")])
    latest = max(marks, key=lambda mark: mark["counts"]["time"] or 0, default=None)
    last_seen = {**memory["counters"], **({"repair": latest} if latest else {})}
    judged = judge(facts, expectations, last_seen)
    host = facts["host"]
    uptime, earlier = host["uptime_seconds"] or 0, memory["look"]
    before = memory["failing"] if earlier and earlier["boot_id"] == host["boot_id"] else {}
    faults = [each for each in judged.findings if each["status"] == "fail"]
    doubts = {
        each["id"]: _doubt(judged.node, each, faults) or _unrepeated(judged.node, each, before, uptime)
        for each in faults
    }
    if draining and _SEEN_ONCE in doubts.values() and None not in doubts.values():
        only_drops = {each["cause"] for each in faults if doubts[each["id"]] == _SEEN_ONCE} == {"link_down"}
        pause = _TO_RETRAIN_SECONDS if only_drops else _PAUSE_SECONDS
        machine.sleep(min(pause, max(deadline - machine.monotonic(), 0) / 2))
        again = judge(reading.read(machine, deadline - machine.monotonic(), 0), expectations, last_seen)
        doubts |= {name: None for name in _failing(again) if doubts.get(name) == _SEEN_ONCE}
    failing = {each["id"]: _still_failing(each, before.get(each["id"]), uptime) for each in faults}
    seen = Look(
        boot_id=host["boot_id"],
        ended=machine.monotonic(),
        findings=judged.findings,
        passed=judged.passed,
        sure={name: uptime - failing[name]["since"] for name, doubt in doubts.items() if not doubt},
        doubt=next(filter(None, doubts.values()), None),
    )
    return seen, {**with_counters_of(memory, judged.node), "failing": failing, "look": seen}


def _failing(judged: Judged) -> list[str]:
    return [each["id"] for each in judged.findings if each["status"] == "fail"]


def _is_the_nodes_own(finding: Finding) -> bool:
    """A part that a repair can work on, and no setting or trouble of the fabric."""
    cause = cause_named(finding["cause"])
    return (
        cause.repair != "setting"
        and cause.layer != "config"
        and cause.confidence != "low"
        and not cause.shared
    )


def _doubt(node: Node, finding: Finding, faults: list[Finding]) -> str | None:
    """As in a diagnosis, the first in rank of a part's causes speaks for it."""
    part = (finding["device"], cause_named(finding["cause"]).part)
    of_the_part = [
        each for each in faults if all(part) and (each["device"], cause_named(each["cause"]).part) == part
    ]
    if not _is_the_nodes_own([*of_the_part, finding][0]):
        return "the cause is a setting, or lies outside the node"
    is_alone = len({each["check"] for each in of_the_part}) < 2
    if cause_named(finding["cause"]).unconfirmed and _is_over_time(finding) and is_alone:
        return "no second check agrees"
    trains = check_of(finding["check"]).about == "link" or cause_named(finding["cause"]).repair == "nvlink"
    return (
        "it has only just booted, and its links may still be training" if trains and node.starting else None
    )


def _still_failing(finding: Finding, earlier: Failing | None, uptime: float) -> Failing:
    """What is counted in the first minute is one burst, and later calls measure from there."""
    now, since = finding["observed"], earlier["since"] if earlier else uptime
    if earlier and isinstance(now, int) and uptime - since >= _GOING_ON_SECONDS:
        now = min(now, earlier["observed"])  # The count starts anew each hour.
    return Failing(since=since, observed=now)


def _unrepeated(node: Node, finding: Finding, before: Mapping[str, Failing], uptime: float) -> str | None:
    """One burst of errors, or one moment of heat, can come from maintenance or from the room."""
    earlier, now = before.get(finding["id"]), finding["observed"]
    lasts = earlier and uptime - earlier["since"] >= _GOING_ON_SECONDS
    if any(port["name"] == finding["device"] and port["physical_state"] in _TRAINING for port in node.ports):
        return None if lasts else "the link is training, and may come back"
    if not _is_over_time(finding):
        return None if earlier else _SEEN_ONCE
    grows = earlier and (not isinstance(now, int) or now - earlier["observed"] >= _to_fail(node, finding))
    return None if lasts and grows else "the trouble has not been seen to go on"


def _is_over_time(finding: Finding) -> bool:
    return check_of(finding["check"]).seen == "over_time"


def _to_fail(node: Node, finding: Finding) -> int:
    """How many more events fail by themselves. A healthy link has a stray error now and then."""
    counter = finding["id"].rpartition(":")[2]
    ports = (port for port in node.ports if port["name"] == finding["device"])
    named = (meanings(vendor_of(port)).get(counter) for port in ports)
    limits = (LIMITS[meaning].fail for meaning in named if meaning)
    return next((limit.events for limit in limits if limit), 1)
