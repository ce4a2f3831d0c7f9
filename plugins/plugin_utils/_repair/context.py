"""What every step of a repair is given, and how a step ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ...module_utils._facts import Facts
from .._benchmarks.decoupling import Borrow
from .._model.load.trial import Case
from .._node.finding import Diagnosis, Finding
from .._node.wording import listed
from .._planning.survey import Site
from .._planning.waves import CONTROLLER, Call, Plan
from .journal import Event, Repair

OutcomeName = Literal["waiting", "done", "planned", "refused", "failed"]

HOOKS = ("before_drain", "after_drain", "before_resume", "after_resume")

# A step returns the one event to write. Its calls must be harmless to repeat, since a kill can come between.
Step = Plan[Event]


class Stop(Exception):
    """The run can go no further."""

    def __init__(self, outcome: OutcomeName, summary: str, waiting_for: str | None = None) -> None:
        super().__init__(summary)
        self.outcome, self.waiting_for = outcome, waiting_for


@dataclass(frozen=True)
class RepairOptions:
    """Each field is the variable of that name with `fabric_` before it."""

    node: str
    rail: int | None
    repair_action: str
    repair_reason: str | None
    bundle_repair: str | None
    bug_report: bool
    step_done: str | None
    step_declined: str | None
    step_instead: list[str] | None
    step_by: str | None
    step_note: str | None
    repair_steps: dict[str, list[str] | None] | None
    state_dir: str
    state_host: str | None
    take_over: bool
    max_drained_percent: float
    checkpoint_command: list[str] | None
    progress_command: list[str] | None
    remedies: list[str] | None
    accept: list[str] | None
    soak_minutes: float
    verify_nodes: int | None
    node_replaced: bool
    azure_report: bool
    azure_resource_id: str | None
    window_end: float | None
    before_drain: list[str] | None
    after_drain: list[str] | None
    before_resume: list[str] | None
    after_resume: list[str] | None
    gate_dir: str
    gate_state_dir: str

    def files_of(self, hook: str) -> list[str]:
        return list(getattr(self, hook) or ())


def journal_call(options: RepairOptions, action: str, **given: Any) -> Call:
    """On the host that keeps the journals."""
    arguments = {"folder": options.state_dir, "node": options.node, "action": action, **given}
    return Call(options.state_host or CONTROLLER, "_repair_journal", arguments)


@dataclass(frozen=True)
class EarlierRun:
    """What the last validation said of the node."""

    time: float
    diagnoses: list[Diagnosis]
    findings: list[Finding]
    slow_cases: list[Case]


@dataclass(frozen=True)
class Context:
    site: Site
    options: RepairOptions
    now: float
    earlier: EarlierRun | None
    past: Sequence[Repair]  # This node's closed repairs.
    named: Sequence[dict[str, Any]]  # The parts that any repair has found bad.
    borrow: Borrow | None = None  # None outside a repair, where there is no lock to note partners in.
    opened_on: Facts | None = None  # The machine, as it was when its repair was opened.
    readings: dict[str, Any] = field(default_factory=dict)  # What the scheduler last said in this run.

    @property
    def node(self) -> str:
        return self.options.node

    @property
    def open_failures(self) -> list[Finding]:
        return [each for each in self.earlier.findings if each["status"] == "fail"] if self.earlier else []

    def accepts(self, what: str) -> bool:
        return what in (self.options.accept or ())

    def require(self, gaps: Sequence[str], waiting_for: str = "acceptance") -> None:
        """Stop for what could not be tested, unless the operator accepts a smaller test."""
        if gaps and not self.accepts("smaller_test"):
            how = "Run again when it can be, or add smaller_test to fabric_accept"
            raise Stop(
                "waiting", f"{self.node} cannot be tested in full: {listed(gaps, 2)}. {how}.", waiting_for
            )
