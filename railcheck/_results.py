"""What the command and the API give back."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

FORMAT = 1

Outcome = Literal["planned", "queued", "waiting", "done", "abandoned", "refused", "failed"]


class WindowError(Exception):
    """Nothing was started: the runbook, a setting or a request is wrong. The message says what to do."""


@dataclass(frozen=True)
class NodeResult:
    """Where one node stands, in the words of repair_node."""

    node: str
    outcome: Outcome
    summary: str
    waiting_for: str | None = None
    repair: str | None = None
    open: bool = False
    order: dict[str, Any] | None = None
    reported: str | None = None  # What the operator has said of the order, and no run has taken up yet.
    not_seen: str | None = None
    parts: tuple[str, ...] = ()
    came_back: tuple[dict[str, Any], ...] = ()
    report: str | None = None
    simulated: bool = False
    bundle: str | None = None
    bundle_lacks: tuple[str, ...] = ()
    not_told: str | None = None  # Why the webhook was not.
    cabling: tuple[str, ...] = ()  # Notes for the cable plan.


def not_started(node: str, simulated: bool = False) -> NodeResult:
    return NodeResult(node, "queued", "It has not been started yet.", simulated=simulated)


@dataclass(frozen=True)
class Summary:
    nodes: tuple[NodeResult, ...]
    ends: datetime | None  # None without a runbook.
    interrupted: bool = False
    is_a_status: bool = False  # It asks whether a repair is open, which one that is queued is not.

    @property
    def exit_code(self) -> int:
        outcomes = {node.outcome for node in self.nodes} - ({"queued"} if self.is_a_status else set())
        if self.interrupted:
            return 130
        if outcomes & {"refused", "failed"}:
            return 1
        return 0 if outcomes <= {"done", "planned"} else 3


def as_json(code: int, summary: Summary | None, error: str | None = None) -> str:
    document: dict[str, Any] = {
        "format": FORMAT,
        "exit_code": code,
        "error": error,
        "ends": summary.ends.isoformat() if summary and summary.ends else None,
        "interrupted": code == 130,
        "nodes": list(map(asdict, summary.nodes)) if summary else [],
    }
    return json.dumps(document, indent=1)
