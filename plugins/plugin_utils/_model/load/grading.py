"""Each trial against the floor, the site's baseline and its peers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from math import inf, sqrt
from statistics import median, median_low
from typing import Literal, NamedTuple

from ..._node.grouping import group_by
from .baseline import Baseline, baseline_for, conditions
from .benchmark_node import BenchmarkNode, share_a_leaf
from .criteria import Criteria
from .limits import Limits, agreed_floor, limits_of
from .scatter import NOISE_REACH, Scatter, scatter_of
from .trial import Case, Trial

_OUTLIER_Z = -3.5
_LOSS_WORTH_A_REPEAT, _NOISE_WORTH_A_REPEAT = 0.1, 2.6
RESULTS_THAT_PROVE, _LEAST_WEIGHT = 6, 9
_MOST_NOISE_UNDER_A_FLOOR = 0.15
_BASELINE_FLOOR = 0.9
_LATENCY_GAP = 0.35
# With this many hosts all below the floor, a few bad ones cannot be the reason.
MANY_HOSTS = 8
_RESULTS_OF_A_SLOW_CLUSTER = 16
_LEAST_MET = 4  # A host and its partners.

# `broken` ran and gave no result. `unrun` tells nothing about its hosts.
Status = Literal["good", "slow", "broken", "invalid", "unrun"]


class Standard(NamedTuple):
    """What the user sets."""

    baselines: Sequence[Baseline] = ()
    least_gap: float = 0.05
    criteria: Criteria | None = None  # Of an acceptance, which excuses nothing below a floor as noise.


class Series(NamedTuple):
    """Trials under the same conditions. If all are below the floor, only their peers can single one out."""

    limits: Limits
    baseline: float | None
    floor: float | None
    scatter: Scatter
    all_slow: bool
    trials: list[Trial]
    is_agreed: bool = False  # Its floor is from the acceptance criteria.

    @property
    def median(self) -> float | None:
        return self.scatter.middle

    @property
    def may_be_slow_by_chance(self) -> bool:
        """A few results can all be just under a floor."""
        reach = NOISE_REACH * self.scatter.most_noise / sqrt(len(self.trials))
        is_near = (self.median or 0) >= (self.floor or 0) * (1 - reach)
        return self.all_slow and is_near and len(self.trials) < _RESULTS_OF_A_SLOW_CLUSTER


class Graded(NamedTuple):
    trial: Trial
    status: Status
    series: Series

    @property
    def z(self) -> float | None:
        """The robust z-score, in which slower is negative."""
        value, series = self.trial.value, self.series
        if value is None or series.median is None:
            return None
        sign = -1 if self.trial.case.kind == "write_lat" else 1
        return sign * 0.6745 * (value - series.median) / max(series.scatter.spread, 1e-9)

    @property
    def loss(self) -> float:
        """The share of its peers' speed that it lacks."""
        value, series = self.trial.value or 0, self.series
        if self.trial.case.kind == "write_lat" and value and series.median:
            return 1 - series.median / value
        usual = max(series.median or 0, series.floor or 0)
        return 1 - value / usual if usual and not self.trial.wrong_values else float(self.status != "good")

    @property
    def deviations(self) -> float:
        """What it has lost, in standard deviations of the most noise that its peers can have."""
        trial, series = self.trial, self.series
        if trial.value is None or trial.wrong_values or trial.case.kind == "dcgm":
            return 0 if self.status == "good" else inf
        loss, healthy = self.loss, series.baseline or series.limits.expected
        if healthy and trial.case.kind != "write_lat" and not _peers_reach_the_floor(trial, series):
            loss = max(loss, 1 - trial.value / healthy)
        return loss / series.scatter.most_noise

    @property
    def below_floor(self) -> bool:
        return _is_below(self.trial, self.series.floor)

    @property
    def is_slow_only_by_agreement(self) -> bool:
        """Within its peers' scatter, so only an acceptance calls it slow."""
        return self.below_floor and _is_noise(self) and not _is_worth_a_repeat(self.trial, self.series)

    @property
    def may_be_noise(self) -> bool:
        """Whether a low figure is so near its limit that another run may well be good."""
        trial, limit = self.trial, self.series.floor if self.below_floor else self.series.median
        if not trial.value or not limit or trial.wrong_values or trial.case.kind == "dcgm":
            return False
        return abs(trial.value / limit - 1) <= _MOST_NOISE_UNDER_A_FLOOR


def is_measured(evidence: Iterable[Graded]) -> bool:
    """Whether the fabric was seen to fail, which is more than a tool's error."""
    return any(each.status == "slow" or each.trial.no_traffic for each in evidence)


def are_beyond_noise(slow: Iterable[Graded]) -> bool:
    """Slow results add up as the squares of their standard deviations, and each counts for something."""
    weights = (max(max(each.deviations, 0) ** 2, _LEAST_WEIGHT) for each in slow)
    return sum(weights) >= RESULTS_THAT_PROVE * _LEAST_WEIGHT


def _usual_value(runs: Sequence[Trial]) -> float:
    """Of one node. The slowest of eight noisy GPUs is low in every run, so each GPU is taken by itself."""
    figures = (each for run in runs for each in run.gpus or [[0, run.value or 0]])
    return min(median(value for _, value in own) for own in group_by(figures, lambda f: f[0]).values())


def is_only_scatter(runs: Sequence[Graded]) -> bool:
    """A node's GEMM was under the floor and near its peers, and none of its GPUs is usually under it."""
    floor, slow = runs[0].series.floor, [each for each in runs if each.status != "good"]
    is_near = all(each.trial.gpus and each.below_floor and (each.z or 0) > _OUTLIER_Z for each in slow)
    return is_near and floor is not None and _usual_value([each.trial for each in runs]) >= floor


def _is_below(trial: Trial, floor: float | None) -> bool:
    if trial.value is None or floor is None:
        return False
    return trial.value > floor if trial.case.kind == "write_lat" else trial.value < floor


def grade(
    trials: Sequence[Trial], nodes: Mapping[str, BenchmarkNode], standard: Standard, repeatable: bool = False
) -> list[Graded]:
    """In the order of the trials. Where a repeat can settle it, a result that may be noise is slow too."""
    graded: dict[int, Graded] = {}
    for places in group_by(range(len(trials)), lambda place: _key(trials[place].case, nodes)).values():
        series = _series([trials[place] for place in places], nodes, standard)
        least, most = _plainly_good(series, standard.least_gap)
        for place, trial in zip(places, series.trials, strict=True):
            if trial.value and least < trial.value < most and not trial.problem and not trial.wrong_values:
                graded[place] = Graded(trial, "good", series)
            else:
                graded[place] = _graded(trial, series, standard, repeatable)
    return [graded[place] for place in range(len(trials))]


def _plainly_good(series: Series, least_gap: float) -> tuple[float, float]:
    """Between these a result needs no closer look, and nearly all of a fleet's are."""
    ceiling, median = series.limits.ceiling or inf, series.median
    if series.trials[0].case.kind == "write_lat":
        return 0, min(ceiling, series.floor or inf, median * (1 + _LATENCY_GAP) if median else inf)
    return max(series.floor or 0, (median or 0) * (1 - least_gap)), ceiling


def _key(case: Case, nodes: Mapping[str, BenchmarkNode]) -> Hashable:
    first, last = nodes[case.hosts[0]], nodes[case.hosts[-1]]
    if case.scope != "pair":
        test = case._replace(hosts=(), rail=case.rail and 0)
        return test, first["hardware"], len(case.hosts), limits_of(case, nodes)
    one, other = first["rails"][case.rail or 0], last["rails"][case.rail or 0]
    hops = case.kind == "write_lat" and share_a_leaf(first, last, case.rail)
    hardware, rate, other_rate = first["hardware"], one and one["gbps"], other and other["gbps"]
    return case.kind, case.memory, hardware, last["hardware"], rate, other_rate, hops


def floor_of(case: Case, nodes: Mapping[str, BenchmarkNode], standard: Standard) -> float | None:
    """A criterion outranks the baseline, which outranks the hardware's floor."""
    if agreed := standard.criteria and agreed_floor(case, nodes, standard.criteria):
        return agreed
    if baseline := baseline_for(conditions(case, nodes), standard.baselines):
        return baseline / (1 - _LATENCY_GAP) if case.kind == "write_lat" else baseline * _BASELINE_FLOOR
    return limits_of(case, nodes).floor


def _series(trials: list[Trial], nodes: Mapping[str, BenchmarkNode], standard: Standard) -> Series:
    case = trials[0].case
    limits, baseline = (limits_of(case, nodes), baseline_for(conditions(case, nodes), standard.baselines))
    agreed = agreed_floor(case, nodes, standard.criteria) if standard.criteria else None
    floor = floor_of(case, nodes, standard)
    measured = [t for t in trials if t.value is not None and not t.problem and not _is_impossible(t, limits)]
    above = [trial for trial in measured if not _is_below(trial, floor)]
    scatter = scatter_of(measured, above)
    all_slow = _is_slow_throughout(scatter, above, floor) and _well_mixed(measured, len(nodes))
    if all_slow and case.scope == "node":  # The scatter's middle is that of each node's first run.
        by_node = group_by(measured, lambda trial: trial.case.hosts).values()
        all_slow = median_low(map(_usual_value, by_node)) < (floor or 0)
    return Series(limits, baseline, floor, scatter, all_slow, trials, bool(agreed))


def _is_slow_throughout(scatter: Scatter, above: list[Trial], floor: float | None) -> bool:
    """None is above the floor, but for a few that noise has carried there."""
    if scatter.middle is None or not floor:
        return False
    if not above or above[0].case.kind == "write_lat":
        return not above
    within_noise = scatter.middle * (1 + NOISE_REACH * scatter.noise)
    return scatter.middle < floor * (1 - scatter.noise) and all((t.value or 0) <= within_noise for t in above)


def _well_mixed(trials: list[Trial], idle_hosts: int) -> bool:
    """Whether so many hosts or pairings are slow that it is none of them."""
    scope = trials[0].case.scope
    if scope != "pair":
        return scope == "node"
    partners: dict[str, set[str]] = {}
    for trial in trials:
        for host in trial.case.hosts:
            partners.setdefault(host, set()).update(trial.case.hosts)
    # Among fewer, all must have met: two healthy hosts show only when they are paired.
    enough = min(idle_hosts, max(len(partners), _LEAST_MET))
    return len(partners) >= MANY_HOSTS or all(len(met) >= enough for met in partners.values())


def _is_impossible(trial: Trial, limits: Limits) -> bool:
    return bool(trial.value and limits.ceiling and trial.value > limits.ceiling)


def _graded(trial: Trial, series: Series, standard: Standard, repeatable: bool) -> Graded:
    if trial.wrong_values:
        return Graded(trial, "slow", series)
    if trial.problem or trial.value is None:
        return Graded(
            trial, "unrun" if not trial.problem or trial.problem["reason"] == "missing" else "broken", series
        )
    if _is_impossible(trial, series.limits):
        return Graded(trial, "invalid", series)
    graded, worse = Graded(trial, "good", series), _is_materially_worse(trial, series, standard.least_gap)
    if not worse and not _is_below(trial, series.floor):
        return graded
    outlier = worse and ((graded.z or 0) < _OUTLIER_Z or (repeatable and _is_worth_a_repeat(trial, series)))
    excused = series.all_slow or (standard.criteria is None and _is_noise(graded))
    slow = (graded.below_floor and not excused) or outlier
    return Graded(trial, "slow", series) if slow else graded


def _is_noise(graded: Graded) -> bool:
    """Just under a floor that its peers are above, and no further from them than they scatter."""
    trial, series = graded.trial, graded.series
    if graded.z is None or graded.z <= _OUTLIER_Z or not series.floor:
        return False
    is_near = abs((trial.value or 0) / series.floor - 1) <= _MOST_NOISE_UNDER_A_FLOOR
    return is_near and _peers_reach_the_floor(trial, series)


def _peers_reach_the_floor(trial: Trial, series: Series) -> bool:
    if series.median is None:
        return False
    slack = 1 if trial.case.kind == "write_lat" else 1 - series.scatter.noise
    return not _is_below(trial._replace(value=series.median / slack), series.floor)


def _is_worth_a_repeat(trial: Trial, series: Series) -> bool:
    """Among few or noisy peers, a fault can lose less than it takes to be an outlier."""
    gap = max(_LOSS_WORTH_A_REPEAT, _NOISE_WORTH_A_REPEAT * series.scatter.noise)
    return trial.case.scope != "job" and _is_materially_worse(trial, series, gap)


def _is_materially_worse(trial: Trial, series: Series, least_gap: float) -> bool:
    """Than its peers. An outlier must be statistically worse too."""
    value, median = trial.value or 0, series.median
    if not median:
        return False
    if trial.case.kind == "write_lat":
        return median < value * (1 - max(least_gap, _LATENCY_GAP))
    return value < median * (1 - least_gap)
