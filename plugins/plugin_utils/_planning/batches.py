"""Changing nodes' settings, a few nodes at a time, until all are done or one fails."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from .._model.host_lists import host_list
from .._model.load.benchmark_node import BenchmarkNode
from .._node import identity
from . import admission
from .corrections import Corrections
from .options import LoadOptions
from .waves import Call, Plan, Result, ask_all

_NODE_SECONDS, _HOLD_MINUTES = 900, 60


class NodeResult(TypedDict):
    status: Literal["planned", "changed", "unchanged", "refused", "failed"]
    detail: str | None
    diff: list[dict[str, str]]


@dataclass
class Changes:
    """What is to be done, and what has been. It is saved between tasks."""

    run: str
    headline: str
    simulated: bool
    unread: list[str]
    wanted: dict[str, Corrections]
    withheld: dict[str, list[str]]
    benchmark_nodes: dict[str, BenchmarkNode]
    switches: dict[str, list[str]]
    acting: bool
    batch_size: int
    left: list[str] = field(default_factory=list)  # The faults that none of these changes fixes.
    closes: dict[str, list[str]] = field(default_factory=dict)
    undo: str | None = None  # The run whose changes are put back.
    # The nodes that have values to put back, and whether that interrupts traffic. None until they have said.
    to_undo: dict[str, bool] | None = None
    nodes: dict[str, NodeResult] = field(default_factory=dict)
    trouble: str | None = None

    @property
    def not_reached(self) -> list[str]:
        return [host for host in (*self.wanted, *(self.to_undo or ())) if host not in self.nodes]


@dataclass
class InBatches(ABC):
    """Changes nodes a batch at a time, and holds those on which the change would interrupt traffic."""

    changes: Changes
    options: LoadOptions
    save: Callable[[], None]
    inventory: Sequence[str]

    @abstractmethod
    def interrupts_traffic(self, host: str) -> bool: ...

    @abstractmethod
    def change(self, hosts: list[str], busy: Mapping[str, str]) -> Plan[dict[str, NodeResult]]:
        """`busy` has those of them that could not be held, and why."""

    def next_step(self, now: float) -> Plan[None] | None:
        changes, left = self.changes, self.changes.not_reached
        if not left or changes.trouble or any(node["status"] == "failed" for node in changes.nodes.values()):
            return None
        return self._batch(left[: changes.batch_size] if changes.acting else left)

    def _batch(self, hosts: list[str]) -> Plan[None]:
        changes, nodes = self.changes, self.changes.benchmark_nodes
        wrong = admission.wrong_machines([nodes[host] for host in hosts], self.inventory)
        held = [nodes[h] for h in hosts if changes.acting and h not in wrong and self.interrupts_traffic(h)]
        busy = (yield from admission.admit(held, self.options, _HOLD_MINUTES)).refused if held else {}
        wrong |= {host: why for host, why in busy.items() if why.startswith(identity.ANOTHER_MACHINE)}
        done = yield from self.change([host for host in hosts if host not in wrong], busy)
        changes.trouble = (yield from admission.release(self.options)) if held else None
        changes.nodes |= done | {host: refused(why) for host, why in wrong.items()}
        self.save()

    def call_nodes(self, options: Mapping[str, dict[str, Any]]) -> Plan[dict[str, Result]]:
        label = f"{'Configuring' if self.changes.acting else 'Reading the settings of'} {host_list(options)}"
        return ask_nodes(label, options)

    def result_of(self, result: Result, refusals: Sequence[str] = ()) -> NodeResult:
        if result.get("failed"):
            return NodeResult(status="failed", detail=result["msg"], diff=[])
        if refusals:
            return NodeResult(status="refused", detail="; ".join(refusals), diff=result["diff"])
        done: Literal["changed", "planned"] = "changed" if self.changes.acting else "planned"
        return NodeResult(status=done if result["diff"] else "unchanged", detail=None, diff=result["diff"])

    def undoing(self, host: str, run: str | None, dry_run: bool = False) -> dict[str, Any]:
        """The module's options for putting back what that run has replaced."""
        return {"undo": run, "dry_run": dry_run, "hostname": self.changes.benchmark_nodes[host]["hostname"]}

    def clean_up(self) -> Plan[None]:
        """A batch that ends has released its own nodes."""
        if self.changes.acting and self.next_step(0):
            yield from admission.release(self.options)


def refused(why: str) -> NodeResult:
    return NodeResult(status="refused", detail=why, diff=[])


def ask_nodes(label: str, options: Mapping[str, dict[str, Any]]) -> Plan[dict[str, Result]]:
    calls = [Call(host, "_configure_node", theirs) for host, theirs in options.items()]
    results = yield from ask_all(label, calls, _NODE_SECONDS)
    return dict(zip(options, results, strict=True))
