"""A fault that an earlier repair of this node was closed on, and the steps that failed to last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from .journal import Fault, Repair, actions_of

SOON_DAYS = 30
# A port that was left behind is not tried again anyway, and a move is how the new one is tested.
_MOVES = ("move_port", "leave_port")


class Recurrence(TypedDict):
    fault: str  # Its summary.
    repair: str  # The last that was closed on it.
    closed: float
    seconds: float  # From then until this repair was opened.
    times: int  # How many repairs were closed on it.
    did_not_last: list[str]  # The actions that ended those after which it was back soon, without a break.


def _is_the_same(one: Fault, other: Fault) -> bool:
    """A bad link fails in many ways. Anything else has to fail in the same way, at the same device."""
    if one["key"] != other["key"] or one["family"] == "link":
        return one["key"] == other["key"]
    return (one["cause"], _place(one)) == (other["cause"], _place(other))


def _place(fault: Fault) -> object:
    """A GPU's index moves when another is lost, and its address does not."""
    end = fault["ends"][0] if fault["ends"] else {}
    return end.get("pci", end.get("rail", end.get("device")))


def _what_ended(repair: Repair, fault: Fault) -> list[str]:
    steps = (step for step in repair.of("step_measured") if _is_the_same(step["fault"], fault))
    ending = (step for step in steps if step["result"] in ("fixed", "inconclusive") and step["gone"])
    names = (name for step in ending for name in actions_of(step) if name not in (*_MOVES, "other"))
    return ["replace_switch_optic" if name == "test_switch_optic" else name for name in names]


def recurrence(fault: Fault, opened: float, past: Sequence[Repair]) -> Recurrence | None:
    """`opened` is when the repair of `fault` was. One that was abandoned has fixed nothing."""
    earlier = [repair for repair in past if any(_is_the_same(each, fault) for each in repair.every_fault)]
    closings = [closed for repair in earlier if (closed := repair.last("closed"))]
    if not closings:
        return None
    did_not_last: list[str] = []
    came_back = opened
    for repair in reversed(earlier):
        if closed := repair.last("closed"):
            if came_back - closed["time"] > SOON_DAYS * 86400:
                break
            did_not_last = [*_what_ended(repair, fault), *did_not_last]
        came_back = repair.opened["time"]
    return Recurrence(
        fault=fault["summary"],
        repair=closings[-1]["repair"],
        closed=closings[-1]["time"],
        seconds=max(0, opened - closings[-1]["time"]),
        times=len(closings),
        did_not_last=list(dict.fromkeys(did_not_last)),
    )


def recurrences(repair: Repair, past: Sequence[Repair]) -> list[Recurrence]:
    first = {fault["key"]: fault for fault in reversed(repair.every_fault)}
    found = (recurrence(fault, repair.opened["time"], past) for fault in reversed(first.values()))
    return list(filter(None, found))


def failed_to_last(fault: Fault, opened: float, past: Sequence[Repair]) -> list[str]:
    found = recurrence(fault, opened, past)
    return found["did_not_last"] if found else []
