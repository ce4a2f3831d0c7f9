"""A run's benchmarks: admit the idle nodes, then round after round until nothing is open or time is up."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .._model.load.analysis import Analysis
from .._model.load.benchmark_node import BenchmarkNode
from .._model.load.trial import Campaign, Case
from .._node.wording import counted, duration
from .._planning import admission
from .._planning.options import LoadOptions
from .._planning.waves import Plan
from .follow_ups import follow_ups
from .perftest_round import stop_servers
from .round import Round
from .screens import SCREENS, Screen

# The hold outlasts the budget, since the last round can take longer than it usually does.
_HOLD_FACTOR, _HOLD_MARGIN_MINUTES = 1.5, 30


class NextRound(NamedTuple):
    so_far: Analysis
    label: str
    cases: list[Case]
    alone: set[str]
    stages: list[str]  # The screens that it completes, or finds nothing to do for.
    optional: bool


def next_round(campaign: Campaign, options: LoadOptions, screens: Sequence[Screen]) -> NextRound:
    """Follow-ups come first, and the next screen gets the hosts that they leave free."""
    analysis = Analysis(campaign, options.standard)
    again = follow_ups(analysis)
    taken = again.group_of.keys() | campaign.untested.keys()
    free = [node for host, node in campaign.nodes.items() if host not in taken]
    followed = {host for case in again.cases for host in case.hosts}
    labels = [f"following up on {counted(len(followed), 'node')}"] if followed else []
    cases, stages, optional = list(again.cases), [], False
    for screen in (screen for screen in screens if campaign.stages.count(screen.name) < screen.rounds):
        if again.cases and screen.after_follow_ups:
            break
        found = list(screen.cases(analysis, free, options))
        # Follow-ups can take up so many hosts that a screen has to wait.
        if again.cases and (2 * len(free) < len(campaign.nodes) or not found):
            break
        stages.append(screen.name)
        if found:
            cases, labels, optional = cases + found, [*labels, screen.name], screen.optional
            break
    return NextRound(analysis, " and ".join(labels), cases, again.alone, stages, optional)


def seconds_after(
    planned: NextRound, campaign: Campaign, options: LoadOptions, screens: Sequence[Screen]
) -> float:
    """What the later rounds usually take, if nothing more turns out to be slow."""
    analysis, done = planned.so_far, {*campaign.stages, *planned.stages}
    nodes = [node for host, node in campaign.nodes.items() if host not in campaign.untested]
    return sum(
        Round(list(screen.cases(analysis, nodes, options)), campaign.nodes, options).usual_seconds
        for screen in screens
        if screen.name not in done and not screen.optional
    )


@dataclass
class Benchmarking:
    """`nodes` gives the run's nodes, and `save` keeps the campaign after each step."""

    campaign: Campaign
    options: LoadOptions
    nodes: Callable[[], Sequence[BenchmarkNode]]
    save: Callable[[], None]
    inventory: Sequence[str] = ()
    # The step that reads these hosts again after the last round, until it has been taken.
    after_load: Callable[[list[str], float], Plan[None] | None] = lambda hosts, now: None
    screens: Sequence[Screen] = SCREENS
    # For the time left, where more is to follow: its screens, and the seconds after those.
    later: tuple[Sequence[Screen], float] = ((), 0)

    def next_step(self, now: float) -> Plan[None] | None:
        campaign, options = self.campaign, self.options
        if not campaign.started:
            return self._admit(now)
        planned = next_round(campaign, options, self.screens)
        tests = Round(planned.cases, campaign.nodes, options, campaign.drained, planned.alone)
        left = campaign.started + 60 * options.time_budget_minutes - now
        if planned.cases and tests.usual_seconds <= left:
            return self._measure(tests, planned, left)
        loaded = {host for trial in campaign.trials for host in trial.case.hosts}
        if loaded and (step := self.after_load([host for host in campaign.nodes if host in loaded], now)):
            return step
        late = f"round {campaign.rounds + 1} ({planned.label}) did not fit into fabric_time_budget_minutes"
        campaign.unfinished = late if planned.cases and not planned.optional else None
        self.save()
        return None

    def _admit(self, now: float) -> Plan[None]:
        hold_minutes = self.options.time_budget_minutes * _HOLD_FACTOR + _HOLD_MARGIN_MINUTES
        admitted = yield from admission.admit(self.nodes(), self.options, hold_minutes, self.inventory)
        campaign = self.campaign
        campaign.started, campaign.nodes, campaign.untested = now, admitted.idle, admitted.refused
        campaign.drained, campaign.others_busy = admitted.drained, admitted.others_busy
        self.save()

    def _measure(self, tests: Round, planned: NextRound, budget: float) -> Plan[None]:
        number = self.campaign.rounds + 1
        if number > 1 and (busy := (yield from self._no_longer_idle(planned.cases))):
            self.campaign.untested |= busy
            self.save()
            return

        def time_left() -> str:
            screens, usual = [*self.screens, *self.later[0]], tests.usual_seconds + self.later[1]
            usual += seconds_after(planned, self.campaign, self.options, screens)
            most = "" if math.isinf(budget) else f", and at most {duration(budget)}"
            return f"Time left: about {duration(min(usual, budget))}{most}."

        trials = yield from tests.run(f"Round {number}, {planned.label}", number, time_left)
        self.campaign.trials += trials
        self.campaign.stages += planned.stages
        self.save()

    def _no_longer_idle(self, cases: Sequence[Case]) -> Plan[dict[str, str]]:
        """A hold can be lifted, and keeps off only what the scheduler starts."""
        hosts = {host for case in cases for host in case.hosts}
        nodes = [node for host, node in self.campaign.nodes.items() if host in hosts]
        return (yield from admission.admit(nodes, self.options, None)).refused

    def clean_up(self) -> Plan[None]:
        if self.campaign.unfinished:  # A round that ends has stopped its own.
            yield from stop_servers(list(self.campaign.nodes), self.options)
        if trouble := (yield from admission.release(self.options)):
            self.campaign.unfinished = trouble
            self.save()
