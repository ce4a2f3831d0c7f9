"""What one run of a repair is asked to do, and how far it has come."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._benchmarks.matrix import Matrix
from .context import Context, Step, Stop
from .journal import Event
from .opening import open_repair
from .state import RepairState


@dataclass
class Progress:
    """This run's copy of the journals, and how far it has come. It is saved between tasks."""

    repairs: list[list[Event]] | None = None
    named: list[dict[str, Any]] = field(default_factory=list)
    locked: bool = False
    written: int = 0
    taken: list[str] = field(default_factory=list)
    stage: str | None = None  # The last that did any work.
    ended: str | None = None  # The part that has come to its end.
    holding: bool = False  # Without the lock, for a matrix outside a repair.
    matrix: Matrix | None = None
    readings: dict[str, Any] = field(default_factory=dict)
    state: RepairState = field(default_factory=RepairState)
    stop: dict[str, Any] | None = None
    cut_short: bool = False  # Servers may be left.
    has_news: bool = False  # A notice was written since the last post.
    bundle: dict[str, Any] | None = None  # Its `path`, its `repair`, and what it `lacks`.
    not_told: str | None = None  # Why that post failed.

    def stop_with(self, stop: Stop) -> None:
        self.stop = {"outcome": stop.outcome, "summary": str(stop), "waiting_for": stop.waiting_for}
        # The role that has closed a repair still checks that the node is back.
        self.state.update({"active": ["resume"] * ("closed" in self.taken), "more": False, "hook": None})
        # No later run of that window would stop a killed run's servers.
        self.cut_short |= stop.waiting_for == "window"

    def stop_unfinished(self, hook: str) -> None:
        self.stop_with(
            Stop("failed", f"The tasks of fabric_{hook} did not finish. The next run repeats them.")
        )

    def stop_at_task(self, task: str, error: str) -> None:
        """The site's own tasks give no `error`, since it may hold a secret. Ansible has shown it."""
        self.cut_short |= not self.state.get("hook")
        back = " The node has passed its last check." * self.state.get("resumed", False)
        whose = f" of fabric_{hook}" if (hook := self.state.get("hook")) else ""
        self.stop_with(
            Stop(
                "failed",
                f"The task '{task}'{whose} failed, and the next run repeats it.{back} {error}".strip(),
            )
        )
        self.state["active"] = []


@dataclass(frozen=True)
class Request:
    part: str  # What the role asks for now: a stage, or `read`, `open` or `site_steps`.
    stages: Sequence[str]  # Those that this run may do.
    by_itself: bool  # One role was applied, and not repair_node.
    acting: bool
    check_mode: bool
    holder: dict[str, Any]  # Who this run is, for the lock.
    is_dead: Callable[[dict[str, Any]], bool]
    open_repair: Callable[[Context], Step] = open_repair
    has_a_webhook: bool = False
    posting: bool = True  # A validation posts the notices of all its drains, and their metrics, at its end.
