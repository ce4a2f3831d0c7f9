"""A repair as its journal has it. docs/reference/formats.md lists the events."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypedDict

from ...module_utils._facts import Facts
from ...module_utils._formats import too_new
from .._model.errors import InputError
from .._node.finding import End
from .order_ids import short_id

FORMAT = 1

Event = dict[str, Any]


class Fault(TypedDict):
    """What is being repaired. Faults with one `key` share one sequence of remedies."""

    key: str
    family: str
    cause: str
    summary: str
    readings: list[str]
    next_step: str
    ends: list[End]
    finding_ids: list[str]
    tests: list[dict[str, Any]]  # Benchmarks that were low because of it.


@dataclass
class Repair:
    events: list[Event]

    def __post_init__(self) -> None:
        newest = max(event.get("format", 0) for event in self.events)
        if newest > FORMAT:
            raise InputError(too_new("a journal", newest))
        if self.events[0].get("event") != "opened" or not all("event" in event for event in self.events):
            raise InputError("a journal is damaged, or was not written by railcheck.fabric")

    @property
    def opened(self) -> Event:
        return self.events[0]

    @property
    def facts(self) -> Facts:
        """From before anything was touched."""
        facts: Facts = self.opened["evidence"]["facts"]
        return facts

    @property
    def id(self) -> str:
        return str(self.opened["repair"])

    def of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event["event"] in kinds]

    def last(self, *kinds: str) -> Event | None:
        return next(reversed(self.of(*kinds)), None)

    @property
    def closed(self) -> Event | None:
        return self.last("closed", "abandoned")

    @property
    def faults(self) -> list[Fault]:
        """As they were last measured."""
        return list(next(event for event in reversed(self.events) if "faults" in event)["faults"])

    @property
    def under_way(self) -> Event | None:
        """A remedy or work order that has not been measured yet."""
        latest = self.last("step_begun", "step_measured")
        return latest if latest and latest["event"] == "step_begun" else None

    @property
    def open_order(self) -> dict[str, Any] | None:
        order = self.under_way["order"] if self.under_way and not self.closed else None
        return order and {"id": order["id"], "short_id": short_id(order["id"]), **order}

    @property
    def reported(self) -> str | None:
        """What was said of the open order, until that has been checked."""
        last = self.last("step_begun", "step_done", "step_not_seen")
        if not self.open_order or not last or last["event"] != "step_done":
            return None
        return "declined" if last["problem"] else "done"

    @property
    def not_seen(self) -> str | None:
        """Why the last report on the open order was not believed."""
        last = self.last("step_begun", "step_done", "step_not_seen")
        return last["why"] if self.open_order and last and last["event"] == "step_not_seen" else None

    def begun(self, step: str) -> Event:
        return next(event for event in self.of("step_begun") if event["step"] == step)

    @property
    def every_fault(self) -> list[Fault]:
        """Each time that one was measured, whether or not it has been fixed since."""
        return [fault for event in self.events for fault in event.get("faults", ())]

    def steps(self, key: str) -> list[Event]:
        return [event for event in self.of("step_measured") if event["key"] == key]

    @property
    def verification(self) -> Event | None:
        """The last one, if it passed and nothing was done since."""
        latest = self.last("verified", "step_begun", "verification_lapsed")
        return latest if latest and latest["event"] == "verified" and latest["passed"] else None

    @property
    def cabling(self) -> list[str]:
        """The notes for the cable plan, once the node is verified."""
        return list(self.verification["cabling"]) if self.verification else []

    @property
    def resumed(self) -> Event | None:
        """The end of the last check, if its verification still stands. The site's last steps follow it."""
        latest = self.last("resumed", "verified", "verification_lapsed")
        return latest if latest and latest["event"] == "resumed" else None


def actions_of(step: Event) -> list[str]:
    """All that was really done in a step that was measured."""
    return [step["action"], *step.get("also", ())]


def ordered_in(step: Event) -> str:
    return str(step.get("ordered", step["action"]))
