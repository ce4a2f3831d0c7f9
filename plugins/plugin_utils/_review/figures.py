"""Node-days, availability, rates and times."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence

from .._node.grouping import group_by
from .document import Rate, Spread
from .incidents import Incident
from .stretches import Stretch, days_within, joined
from .watch import Watch

# Less, as between two runs of a first try, would give thousands of failures and an availability of 0%.
_LEAST_NODE_DAYS = 1


class Fleet:
    """A node counts while it is watched, and while it is known to be down, when it may well be unreadable."""

    def __init__(self, watch: Watch, down: Iterable[tuple[str, Stretch]]) -> None:
        self.hosts = watch.hosts
        by_host = group_by(down, lambda each: each[0])
        self._down = {
            host: watch.while_watching(host, (stretch for _, stretch in own)) for host, own in by_host.items()
        }
        self._known = {host: joined([*watch.watched(host), *self._down.get(host, ())]) for host in self.hosts}

    def node_days(self, period: Stretch, hosts: Iterable[str] | None = None) -> float:
        return sum(days_within(self._known.get(host, ()), period) for host in hosts or self._known)

    def unavailable_days(self, period: Stretch, hosts: Iterable[str] | None = None) -> float:
        return sum(days_within(self._down.get(host, ()), period) for host in hosts or self._down)

    def availability(self, period: Stretch) -> float | None:
        days = self.node_days(period)
        return round(1 - self.unavailable_days(period) / days, 6) if days >= _LEAST_NODE_DAYS else None


def per_1000(count: int, node_days: float) -> float | None:
    return round(1000 * count / node_days, 3) if node_days >= _LEAST_NODE_DAYS else None


def seconds_to_detect(incident: Incident) -> int | None:
    return None if incident.began is None else round(max(incident.opened - incident.began, 0))


def seconds_to_repair(incident: Incident) -> int | None:
    return (
        round(incident.closed - incident.opened)
        if incident.ending == "fixed" and not incident.waived
        else None
    )


def rate(incidents: Sequence[Incident], period: Stretch, node_days: float) -> Rate:
    """What was already there when the watch began did not happen in its node-days."""
    happened = sum(each.was_watched and each.opened >= period[0] for each in incidents)
    return Rate(
        incidents=len(incidents),
        per_1000_node_days=per_1000(happened, node_days),
        seconds_to_detect=_spread(map(seconds_to_detect, incidents)),
        seconds_to_repair=_spread(map(seconds_to_repair, incidents)),
    )


def _spread(times: Iterable[int | None]) -> Spread | None:
    known = sorted(each for each in times if each is not None)
    if not known:
        return None
    p90 = known[math.ceil(0.9 * len(known)) - 1]
    return Spread(count=len(known), median=round(statistics.median(known)), p90=p90, longest=known[-1])
