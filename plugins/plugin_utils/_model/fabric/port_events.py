"""What Ethernet switches say has happened at their ports, with the link that each port is or was on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..._node.finding import End
from ..._node.node import FarEnd, Node
from .cabling import Cabling


class PlacedPort(NamedTuple):
    """`kind` is `unknown` for a port that hears nobody, and of which no plan, run or neighbour tells."""

    key: str
    far: FarEnd
    kind: Literal["rail", "switches", "other", "unknown"]
    keys: tuple[str, ...]  # Of its link, the end that is nearer to the hosts first.
    node: Node | None

    def ends(self, cabling: Cabling) -> list[End]:
        return list(map(cabling.fabric.end, self.keys))

    def on_our_clock(self, time: float) -> float:
        return round(time - self.far.clock_ahead, 3)


def placed_ports(cabling: Cabling) -> Iterator[PlacedPort]:
    fabric = cabling.fabric
    if not fabric.far_ends:
        return
    dark = {cabling.far_key(key): key for key in fabric.rails if not fabric.peer(key)}
    for key, far in fabric.far_ends.items():
        other = cabling.far_key(key) or dark.get(key)
        if other is None:
            yield PlacedPort(key, far, "unknown", (key,), None)
        elif other in fabric.rails:
            yield PlacedPort(key, far, "rail", (other, key), fabric.rails[other][0])
        elif fabric.on_switch(other):
            hosts, other_hosts = (fabric.adapters_on[each.partition("/")[0]] for each in (key, other))
            is_nearer = (-hosts, key) <= (-other_hosts, other)
            yield PlacedPort(key, far, "switches", (key, other) if is_nearer else (other, key), None)
        else:
            yield PlacedPort(key, far, "other", (other, key), None)
