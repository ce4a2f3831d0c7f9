"""Correcting nodes' settings, and checking that each correction has worked."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from .._node.wording import listed
from .batches import InBatches, NodeResult, ask_nodes
from .corrections import DISRUPTIVE, without_qos
from .rechecking import Rechecking
from .waves import Plan


@dataclass
class Configuring(InBatches):
    rechecking: Rechecking

    def interrupts_traffic(self, host: str) -> bool:
        return bool(self._disruptive(host))

    def change(self, hosts: list[str], busy: Mapping[str, str]) -> Plan[dict[str, NodeResult]]:
        """A busy node still gets what interrupts nothing."""
        results = yield from self.call_nodes({host: self._options_for(host, host in busy) for host in hosts})
        done = {host: self.result_of(results[host], self._refusals(host, busy.get(host))) for host in hosts}
        if self.changes.acting:
            done |= yield from self._failing_afterwards(done, busy)
        return done

    def _disruptive(self, host: str) -> list[str]:
        return [kind for kind in DISRUPTIVE if kind in self.changes.wanted[host]]

    def _options_for(self, host: str, busy: bool) -> dict[str, Any]:
        changes, wanted = self.changes, self.changes.wanted[host]
        if busy:
            wanted = {kind: calls for kind, calls in without_qos(wanted).items() if kind not in DISRUPTIVE}
        hostname = changes.benchmark_nodes[host]["hostname"]
        return {**wanted, "dry_run": not changes.acting, "hostname": hostname, "keep_as": changes.run}

    def _refusals(self, host: str, busy: str | None) -> list[str]:
        kinds = ", ".join(self._disruptive(host))
        return [f"{kinds} would interrupt traffic, and {busy}"] * bool(busy) + self.changes.withheld[host]

    def _failing_afterwards(
        self, done: dict[str, NodeResult], busy: Container[str]
    ) -> Plan[dict[str, NodeResult]]:
        """The changed nodes that fail their checks afterwards. One that got worse is put back."""
        closes = {
            host: [] if host in busy else self.changes.closes[host] for host in done if done[host]["diff"]
        }
        rechecks = yield from self.rechecking.of(closes)
        failed = {
            host: NodeResult(
                status="failed",
                detail=f"after the change, {listed(found.unfixed, 3)}",
                diff=done[host]["diff"],
            )
            for host, found in rechecks.items()
            if found.unfixed
        }
        worse = {
            host: self.undoing(host, self.changes.run) for host, found in rechecks.items() if found.broken
        }
        for host, result in (yield from ask_nodes("Putting the old values back", worse)).items():
            is_stuck = bool(result.get("failed"))
            then = f"They could not be put back: {result['msg']}" if is_stuck else "The old ones are back"
            detail = f"with the new values, {listed(rechecks[host].broken, 3)}. {then}"
            failed[host] = NodeResult(status="failed", detail=detail, diff=done[host]["diff"] * is_stuck)
        return failed
