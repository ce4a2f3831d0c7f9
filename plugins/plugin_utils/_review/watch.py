"""When each node was watched. Only that counts, so a node that joined late or was silent flatters nothing."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from .stretches import DAY, Stretch, joined
from .summaries import Run

# A reading vouches for the time since the one before, up to a weekly schedule with a day to spare.
LONGEST_GAP_DAYS = 8


class Watch:
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = {run.name: run for run in runs}
        self._looks: dict[str | None, list[float]] = defaultdict(list)  # None is for any host.
        self._misses: dict[str, list[float]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.time):
            for host in (*run.hosts, None) if run.hosts else ():
                self._looks[host].append(run.time)
            for each in run.findings:
                if each.status == "unknown" and each.host:
                    self._misses[each.host].append(run.time)
        self.until = max(self._looks.get(None, ()), default=0)

    @property
    def hosts(self) -> list[str]:
        return [host for host in self._looks if host]

    def last_look(self, host: str | None, before: float) -> float | None:
        looks = self._looks.get(host, [])
        earlier = bisect_left(looks, before)
        return looks[earlier - 1] if earlier else None

    def read_since(self, time: float) -> set[str]:
        return {host for host, looks in self._looks.items() if host and looks[-1] >= time}

    def has_read(self, run: str, hosts: set[str]) -> bool:
        return hosts.issubset(self._runs[run].hosts)

    def watched(self, host: str) -> list[Stretch]:
        looks = self._looks.get(host, [])
        if looks and self.until - looks[-1] <= LONGEST_GAP_DAYS * DAY:  # Its next turn has not come yet.
            looks = [*looks, self.until]
        after_a_miss = {bisect_left(looks, time) for time in self._misses.get(host, ())}
        return joined(
            (max(before, now - LONGEST_GAP_DAYS * DAY), now)
            for number, (before, now) in enumerate(pairwise(looks), start=1)
            if number not in after_a_miss
        )

    def while_watching(self, host: str, stretches: Iterable[Stretch]) -> list[Stretch]:
        """From its first reading to the last of any node. Beyond those, only bad times would be known."""
        first = self._looks[host][0] if host in self._looks else self.until
        within = ((max(start, first), min(end, self.until)) for start, end in stretches)
        return joined((start, end) for start, end in within if start < end)
