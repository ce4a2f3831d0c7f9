"""Putting back the values that an earlier run of configure_fabric has replaced."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._settings.previous import NO_RECORD
from .batches import InBatches, NodeResult, ask_nodes, refused
from .waves import Plan


class Undoing(InBatches):
    def next_step(self, now: float) -> Plan[None] | None:
        return self._ask_what_to_put_back() if self.changes.to_undo is None else super().next_step(now)

    def _ask_what_to_put_back(self) -> Plan[None]:
        """Only the nodes know, and only those that have something are held."""
        changes = self.changes
        options = {host: self.undoing(host, changes.undo, dry_run=True) for host in changes.benchmark_nodes}
        results = yield from ask_nodes(f"Asking for the changes of {changes.undo}", options)
        known = {host: result for host, result in results.items() if NO_RECORD not in result.get("msg", "")}
        changes.trouble = None if known else f"none of these nodes was changed by a run named {changes.undo}"
        changes.to_undo = {}
        for host, result in known.items():
            if result.get("failed"):
                changes.nodes[host] = refused(result["msg"])
            elif result["diff"]:
                changes.to_undo[host] = bool(result["disruptive"])
                if not changes.acting:
                    changes.nodes[host] = self.result_of(result)
        self.save()

    def interrupts_traffic(self, host: str) -> bool:
        return bool(self.changes.to_undo and self.changes.to_undo[host])

    def change(self, hosts: list[str], busy: Mapping[str, str]) -> Plan[dict[str, NodeResult]]:
        """A run is put back whole, so a busy node gets none of it."""
        idle = {host: self.undoing(host, self.changes.undo) for host in hosts if host not in busy}
        done = {host: self.result_of(result) for host, result in (yield from self.call_nodes(idle)).items()}
        why = "putting the values back would interrupt traffic"
        return done | {host: refused(f"{why}, and {busy[host]}") for host in hosts if host in busy}
