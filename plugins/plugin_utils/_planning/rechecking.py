"""Reading nodes again after their settings were changed: is the fault gone, and has nothing else broken?"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._checks.runner import run_checks
from .._node.declared import Declared
from .._node.evidence import Evidence, failure_of, measured, unmeasured
from .._node.finding import Finding
from .._node.norms import Norms
from .._node.registry import check_of
from .survey import gather_facts
from .sweep import SweepOptions
from .waves import Plan, Result

_LOOKS = 3
_SECONDS_TO_RETRAIN = 15  # A new MTU or PFC setting can take a link down for a moment.


class Recheck(NamedTuple):
    broken: list[str]  # What fails now, and did not before.
    unfixed: list[str]  # What is still found, or can no longer be read.


@dataclass(frozen=True)
class Rechecking:
    before: Callable[[str], Evidence]
    declared: Mapping[str, Declared]
    norms: Callable[[], Norms]  # With the nodes of this run, so that a batch is judged by its peers.
    options: SweepOptions

    def of(self, closes: Mapping[str, Sequence[str]]) -> Plan[dict[str, Recheck]]:
        """`closes` has each host's findings that must be gone."""
        found, hosts = dict[str, Recheck](), list(closes)
        before = None
        for look in range(_LOOKS):
            options = replace(self.options, sample_seconds=_SECONDS_TO_RETRAIN * bool(look))
            results = yield from gather_facts("Checking the nodes again", hosts, options)
            # Not sooner, since the step is replayed for each of its waves.
            before = before or self._findings(list(map(self.before, hosts)))
            after = self._findings(list(map(self._evidence, hosts, results)))
            found |= {host: _compared(before[host], after[host], closes[host]) for host in hosts}
            if not (hosts := [host for host in hosts if any(found[host])]):
                break
        return found

    def _evidence(self, host: str, result: Result) -> Evidence:
        before = self.before(host)
        if result.get("failed"):
            return unmeasured(host, failure_of(result), before["simulated"])
        return measured(host, result["ansible_facts"]["railcheck"], before["last_seen"], before["simulated"])

    def _findings(self, evidence: list[Evidence]) -> dict[str, list[Finding]]:
        """Counters and logs are left out, since the change itself can have dropped a link once."""
        declared = {item["host"]: self.declared[item["host"]] for item in evidence}
        found = run_checks(evidence, declared, norms=self.norms()).findings if evidence else []
        at_once = [each for each in found if check_of(each["check"]).seen == "at_once"]
        return {host: [each for each in at_once if each["host"] == host] for host in declared}


def _compared(before: list[Finding], after: list[Finding], closes: Sequence[str]) -> Recheck:
    known = {(each["id"], each["status"]) for each in before}
    new = [each for each in after if (each["id"], each["status"]) not in known and each["id"] not in closes]
    left = [each for each in after if each["id"] in closes or (each in new and each["required"])]
    return Recheck([_words(each) for each in new if each["status"] == "fail"], list(map(_words, left)))


def _words(finding: Finding) -> str:
    return ": ".join(filter(None, [finding["device"], finding["summary"]]))
