"""A validation's drains: choose the nodes, and take each through the drain stage of its own repair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol, TypedDict

from ...module_utils._schedulers.base import NodeState
from .._node.identity import ANOTHER_MACHINE
from .._planning.admission import has_scheduler, read_scheduler
from .._planning.survey import Survey, idle_among
from .._planning.waves import Plan, Procedure, ask
from . import drain, opening, selection
from .context import Context, EarlierRun, Stop, journal_call
from .journal import Event, Repair
from .procedure import Repairing
from .progress import Progress
from .selection import Decision, Why, left

# The parts of the role `drain`. The site's steps run between two phases.
PHASES = {
    "open_repairs": ("read", "open"),
    "drain_nodes": ("site_steps", "drain"),
    "leave_repairs": ("site_steps", "unlock"),
}


class Drains(TypedDict):
    """How far they have come. It is saved between tasks."""

    candidates: list[str]
    left: list[Decision]
    chosen: dict[str, str] | None  # Each node's reason, worst first.
    phase: str | None
    done: int  # How many parts of that phase.


class Store(Protocol):
    """What is kept in the run's folder."""

    def context(self, node: str) -> Context: ...

    def survey(self) -> tuple[Survey, Callable[[str], EarlierRun | None]]:
        """The validation's own evidence, and what its report says of a node."""

    def keep_opening(self, node: str, opening: Event) -> None: ...

    def repairing(self, node: str, part: str) -> Repairing: ...

    def save(self, drains: Drains) -> None: ...


class Draining(Procedure):
    def __init__(self, phase: str, drains: Drains, store: Store) -> None:
        self._phase, self._drains, self._store = phase, drains, store

    def next_step(self, now: float) -> Plan[None] | None:
        drains, parts = self._drains, PHASES[self._phase]
        if drains["chosen"] is None:
            return self._choose(now) if "open" in parts else None
        if drains["phase"] != self._phase:
            drains["phase"], drains["done"] = self._phase, 0
        work = [(node, part) for node in drains["chosen"] for part in parts]
        for node, part in work[drains["done"] :]:
            repairing = self._store.repairing(node, part)
            if step := _step(repairing, part, now):
                self._store.save(drains)
                return step
            drains["done"] += 1
        self._store.save(drains)
        has_ended = "unlock" in parts and work and drains["done"] == len(work)
        return self._write_metrics(self._store.repairing(*work[-1])) if has_ended else None

    def _write_metrics(self, repairing: Repairing) -> Plan[None]:
        """It counts as done only at its end, since a plan is begun again for each of its waves."""
        yield from repairing.books.write_metrics()
        self._drains["done"] += 1
        self._store.save(self._drains)

    def _choose(self, now: float) -> Plan[None]:
        drains, chosen = self._drains, {}
        try:
            nodes, journals = yield from _look(self._store.context(drains["candidates"][0]))
        except _Impossible as problem:
            drains["left"] += [left(node, problem.why, str(problem)) for node in drains["candidates"]]
        else:
            for node, result in self._in_turn(now, nodes, journals):
                if isinstance(result, str):
                    chosen[node] = result
                else:
                    drains["left"].append(result)
        drains["chosen"] = chosen
        self._store.save(drains)

    def _in_turn(
        self, now: float, nodes: Mapping[str, NodeState], journals: Mapping[str, Any]
    ) -> Iterator[tuple[str, str | Decision]]:
        """Each candidate with the reason for its drain, or with why it is left."""
        first = self._store.context(self._drains["candidates"][0])
        percent, scheduled = first.options.max_drained_percent, has_scheduler(first.site.options)
        room, (seen, earlier) = selection.Room(nodes, percent), self._store.survey()
        cap = f"One more would pass fabric_max_drained_percent, which is {percent:g}% of {len(nodes):,} nodes"
        for node in self._drains["candidates"]:
            context, journal = replace(self._store.context(node), now=now), journals.get(node, {})
            try:
                state = drain.find(context, nodes) if scheduled else nodes[node]
                if kept := selection.kept_by_its_state(node, state, journal.get("repair")):
                    yield node, kept
                elif room.is_full:
                    yield node, left(node, "cap", cap)
                else:
                    context = replace(context, earlier=earlier(node))
                    idle = idle_among(context.site, node, nodes) if scheduled else []
                    opened = opening.from_survey(context, seen, idle)
                    if scheduled:
                        drain.find(replace(context, opened_on=Repair([opened]).facts), nodes)
                    self._store.keep_opening(node, opened)
                    room.take(state["name"])
                    yield node, opened["reason"]
            except Stop as stop:
                yield node, _stopped(node, stop.outcome, str(stop), stop.waiting_for)


def _step(repairing: Repairing, part: str, now: float) -> Plan[None] | None:
    """Under the conditions that the role `drain` has."""
    progress = repairing.progress
    if part == "unlock":
        return repairing.clean_up() if progress.locked else None
    if part == "site_steps":
        is_due = bool(progress.state.get("hook"))
    else:
        is_due = part == "read" or "drain" in progress.state.get("active", ())
    return repairing.next_step(now) if is_due else None


class _Impossible(Exception):
    def __init__(self, why: Why, summary: str) -> None:
        super().__init__(summary)
        self.why = why


def _look(context: Context) -> Plan[tuple[dict[str, NodeState], dict[str, Any]]]:
    """The scheduler's nodes, and the open repairs."""
    site, options = context.site, context.options
    if not has_scheduler(site.options) and not (site.options.scheduler and options.before_drain):
        how = "Set fabric_scheduler, or set it to none and drain the node in fabric_before_drain"
        raise _Impossible("no_scheduler", f"There is no scheduler to drain it in. {how}")
    journals = yield from ask("Reading the journals", journal_call(options, "list"))
    if journals.get("failed"):
        raise _Impossible("error", f"The journals cannot be read: {journals['msg']}")
    repairs = journals["open"]
    if not has_scheduler(site.options):
        drained = (node for node, repair in repairs.items() if repair["drained"])
        return selection.as_the_journals_have_them([*site.hosts, context.node], drained), repairs
    result = yield from read_scheduler(site.options, site.simulated)
    if result.get("failed"):
        raise _Impossible("error", f"The scheduler cannot be read: {result['msg']}")
    return result["nodes"], repairs


def _stopped(node: str, outcome: str, summary: str, waiting_for: str | None) -> Decision:
    waits: dict[str | None, Why] = {"room": "cap", "run": "under_repair"}
    why = "error" if outcome == "failed" else waits.get(waiting_for, "refused")
    return left(node, "wrong_machine" if ANOTHER_MACHINE in summary else why, summary)


def decision_on(node: str, reason: str, progress: Progress, trouble: str) -> Decision:
    """How its drain stage ended. `trouble` is for one that did not get to its end."""
    stop, repair = progress.stop, Repair(progress.repairs[-1]) if progress.repairs else None
    repair = None if repair and repair.closed else repair
    name, drained = repair.id if repair else None, repair.last("drained") if repair else None
    if stop and stop["outcome"] == "planned":
        return Decision(node=node, outcome="planned", why=None, summary=reason, repair=name)
    if drained and repair and "drained" in progress.taken:
        if drained["by"] == "another":  # The site's own steps, or somebody who was quicker.
            reason = f"{reason}. The scheduler has another reason: {drained['reason']}"
        done = not stop and not progress.state.get("hook") and "idle" in progress.taken
        after = "" if done else stop["summary"] if stop else trouble
        why: Why | None = None if done or (stop and stop["outcome"] == "waiting") else "error"
        summary = ". ".join(filter(None, [reason, after]))
        return Decision(node=node, outcome="drained", why=why, summary=summary, repair=name)
    ended = _stopped(node, **stop) if stop else left(node, "error", trouble)
    return {**ended, "repair": name}
