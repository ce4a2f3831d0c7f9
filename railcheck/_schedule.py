"""Whose turn it is. What a run then does, and whether it fits into the window, is for repair_node to say."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from ._results import NodeResult, not_started

# Another repair of the window may be what these wait for.
_FREED_BY_A_RUN, _FREED_BY_AN_END = "partner", "room"


@dataclass
class _Turn:
    result: NodeResult
    due: float | None = 0  # None once there is nothing more to do in this window.
    begun: bool = False
    running: bool = False

    @property
    def has_a_place(self) -> bool:
        """A node that waits is out of service too, so it counts as one of those at once."""
        stays_out = self.result.open and self.result.outcome == "waiting"
        return stays_out or (self.begun and self.due is not None)


class Schedule:
    def __init__(self, statuses: Iterable[NodeResult], at_once: int, retry_seconds: float) -> None:
        self._turns = {status.node: _Turn(_at_the_start(status)) for status in statuses}
        self._at_once, self._retry_seconds = at_once, retry_seconds

    @property
    def results(self) -> dict[str, NodeResult]:
        return {node: turn.result for node, turn in self._turns.items()}

    @property
    def has_work(self) -> bool:
        return any(turn.due is not None and turn.has_a_place for turn in self._turns.values())

    def start(self, now: float, reported: Collection[str] = ()) -> list[str]:
        """The nodes to run now: open repairs first, and then new ones in the runbook's order."""
        turns, started = list(self._turns.values()), []
        for turn in sorted(turns, key=lambda turn: (not turn.has_a_place, turn.due or 0)):
            is_due = turn.result.node in reported or (turn.due is not None and turn.due <= now)
            if is_due and not turn.running and self._may_start(turn, turns):
                turn.begun = turn.running = True
                turn.due = now
                started.append(turn.result.node)
        return started

    def _may_start(self, turn: _Turn, turns: list[_Turn]) -> bool:
        running = [other for other in turns if other.running]
        # Two that went for the same partners at the same time could keep each other out for ever.
        rivals = turn.result.waiting_for == _FREED_BY_A_RUN and any(
            other.result.waiting_for == _FREED_BY_A_RUN for other in running
        )
        admitted = turn.has_a_place or turn.result.open
        has_room = admitted or sum(other.has_a_place for other in turns) < self._at_once
        return has_room and not rivals and len(running) < self._at_once

    def finish(self, result: NodeResult, now: float) -> NodeResult:
        turn = self._turns[result.node]
        turn.result, turn.running = _merged(turn.result, result), False
        waits = turn.result.outcome == "waiting" and result.waiting_for != "window"
        turn.due = now + self._retry_seconds if waits else None
        freed = [_FREED_BY_A_RUN] * (result.waiting_for != _FREED_BY_A_RUN)
        freed += [_FREED_BY_AN_END] * (result.outcome == "done")
        for other in self._turns.values():
            if other is not turn and other.due and other.result.waiting_for in freed:
                other.due = now
        return turn.result


def _at_the_start(status: NodeResult) -> NodeResult:
    """An earlier repair that is over says nothing of the node now."""
    if status.open:
        return status
    return not_started(status.node, status.simulated)


def _merged(before: NodeResult, result: NodeResult) -> NodeResult:
    # The cap on drains and another operator's run refuse a run, and pass with time.
    if result.outcome == "refused" and result.waiting_for:
        result = replace(result, outcome="waiting")
    # A run that could not read the journal has not closed the repair.
    if before.open and not result.repair:
        result = replace(result, repair=before.repair, open=True, order=before.order, parts=before.parts)
    return result
