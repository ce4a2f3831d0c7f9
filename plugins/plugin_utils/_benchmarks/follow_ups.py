"""The tests that the results so far call for: repeats, smaller groups, and a partner for each suspect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._model.load.analysis import Analysis
from .._model.load.benchmark_node import share_a_leaf
from .._model.load.isolation import Isolation
from .._model.load.trial import Case
from .round import both_ways


@dataclass
class FollowUps:
    cases: dict[Case, None] = field(default_factory=dict)  # In order, and each once.
    group_of: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By host, in this round.
    alone: set[str] = field(default_factory=set)

    def add(self, case: Case, hosts: Sequence[str], alone: bool) -> None:
        """A host is in one group per round. A test that does not fit waits for the next round."""
        group = tuple(sorted(hosts))
        if len(hosts) == 1 or all(self.group_of.get(host, group) == group for host in hosts):
            self.group_of |= dict.fromkeys(hosts if len(hosts) > 1 else (), group)
            self.cases |= dict.fromkeys(both_ways(case, group))
            self.alone.update(hosts if alone else ())


def follow_ups(analysis: Analysis) -> FollowUps:
    planned = FollowUps()
    wanting: dict[str, list[Isolation]] = {}
    for test in analysis.tests:
        for hosts in dict.fromkeys(test.wanted_groups):
            if analysis.campaign.untested.keys().isdisjoint(hosts):
                planned.add(test.case, hosts, alone=True)
        for host in sorted(test.wanted_partners | _unmeasured(test)):
            wanting.setdefault(host, []).append(test)
    for host, tests in wanting.items():
        if host in planned.group_of:
            continue
        first = tests[0]
        fitting = {*first.pool}.difference(_barred_for(first, host), planned.group_of, [host])
        partner = _best_partner(analysis, tests, host, fitting, wanting)
        if partner and not _is_worth_waiting(analysis, first, host, partner):
            for test in [*tests, *wanting.get(partner, ()), *_controls(analysis, tests, host)]:
                if host in test.pool and partner in test.pool and partner not in _barred_for(test, host):
                    planned.add(
                        test.case, (host, partner), alone=not test.doubtful.isdisjoint((host, partner))
                    )
    return planned


def _best_partner(
    analysis: Analysis, tests: Sequence[Isolation], host: str, candidates: set[str], wanting: Iterable[str]
) -> str | None:
    test, nodes = tests[0], analysis.nodes

    def on_its_leaf(other: str) -> bool | None:
        return share_a_leaf(nodes[host], nodes[other], test.case.rail)

    def prefer(some: Iterable[str]) -> None:
        nonlocal candidates
        candidates = {*some} or candidates

    prefer(candidates & test.good)
    if host not in test.good:  # Until it is good once, the spines would only add a second suspect.
        prefer(filter(on_its_leaf, candidates & analysis.near(host)))
    prefer(candidates - test.doubtful)
    prefer(candidates - test.partners(host))
    prefer(candidates.difference(wanting, analysis.suspects))
    prefer(candidates.intersection(*(each.good for each in tests)))
    prefer(other for other in candidates if on_its_leaf(other) is not False)
    prefer(other for other in candidates if nodes[host]["unit"] == nodes[other]["unit"])
    places = analysis.places
    return min(candidates, key=lambda other: (abs(places[host] - places[other]), places[other]), default=None)


def _controls(analysis: Analysis, tests: Sequence[Isolation], host: str) -> list[Isolation]:
    """The other memory decides the layer, so one good result there is too little."""
    doubtful = (test for test in tests if host in test.doubtful)
    return [other for test in doubtful for other in analysis.in_other_memory(test) if host in other.of]


def _unmeasured(test: Isolation) -> set[str]:
    """The odd node out, and one whose partner lacked the rail or the tool."""
    if test.case.scope != "pair" or len(test.pool) < 2:
        return set()
    never_good = [host for host in test.pool if host not in test.good]
    tries = 2 if never_good and test.group_results else 1
    return {host for host in never_good if host not in test.of and test.attempts[host] < tries}


def _barred_for(test: Isolation, host: str) -> set[str]:
    return test.culprits if host in test.good else test.culprits | test.partners(host)


def _is_worth_waiting(analysis: Analysis, test: Isolation, host: str, partner: str) -> bool:
    """A round, for a known good partner or for one on its own leaf."""
    if partner not in test.good:
        return bool(test.good - _barred_for(test, host) - {host})
    across = share_a_leaf(analysis.nodes[host], analysis.nodes[partner], test.case.rail) is False
    return across and host not in test.good and test.has_unmet_leaf_mate(host)
