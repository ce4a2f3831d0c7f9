"""At what depth of its queue an Ethernet switch marks RoCE traffic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._switches.base import marking_of
from .._model.fabric.cabling import Cabling
from .._model.fabric.graph import Fabric
from .._node.node import FarEnd
from .._node.registry import Problem, Results, check, fail, good, unknown, warn
from .._node.roce import wanted_class
from .roce_switches import uplinks

_FEWEST_BYTES = 16_384  # Four of RDMA's largest packets.
_LONGEST_QUEUE_MICROSECONDS = 1000
_MOST_TIMES_APART = 2


class Thresholds(NamedTuple):
    min_bytes: int
    max_bytes: int
    percent: int | None


class MarkingPort(NamedTuple):
    key: str
    far: FarEnd
    priority: int
    own: Thresholds | None
    peers: Thresholds | None  # What most ports of its system, speed and role have, of those that are sound.

    @property
    def trouble(self) -> tuple[bool, str] | None:
        """Whether it never marks, and what is wrong in words."""
        own, peers = self.own, self.peers
        found = own and unsound(own, self.far.port["speed_gbps"])
        if found or not own or not peers or own == peers:
            return found or None
        is_apart = any(
            max(pair) > _MOST_TIMES_APART * min(pair) for pair in zip(own[:2], peers[:2], strict=True)
        )
        return (False, f"it marks {_span(own)}") if is_apart else None


def _span(thresholds: Thresholds) -> str:
    return f"from {thresholds.min_bytes / 1000:,.0f} to {thresholds.max_bytes / 1000:,.0f} kB"


def unsound(own: Thresholds, gbps: float | None) -> tuple[bool, str] | None:
    if own.min_bytes > own.max_bytes:
        return True, f"its ECN minimum is above its maximum, {_span(own)}"
    if own.percent == 0:
        return False, f"it marks 0% of packets {_span(own)}"
    if gbps and (microseconds := own.min_bytes * 8 / 1000 / gbps) > _LONGEST_QUEUE_MICROSECONDS:
        return True, f"it marks {_span(own)}, a queue of {microseconds / 1000:.1f} ms, so PFC pauses first"
    if own.max_bytes < _FEWEST_BYTES:
        return False, f"it marks every packet once {own.max_bytes:,} bytes are queued"
    return None


def marking_ports(fabric: Fabric) -> Iterator[MarkingPort]:
    """The ports that mark the rails' priority. One that does not is a break in the chain."""
    between = [(key, far, node, "switch") for key, far, node in uplinks(fabric)]
    to_rails = [
        (peer, fabric.far_ends[peer], node, "rail")
        for key, (node, _) in (fabric.rails.items() if fabric.far_ends else ())
        if (peer := fabric.peer(key)) and peer in fabric.far_ends
    ]
    leaves = {far.host for _, far, _, _ in to_rails}
    groups: dict[tuple[object, ...], list[MarkingPort]] = {}
    for key, far, node, role in (*to_rails, *between):
        if (priority := wanted_class(node).priority) in (far.port["ecn_priorities"] or ()):
            found = marking_of(far.port, priority)
            own = found and Thresholds(found["min_bytes"], found["max_bytes"], found["percent"])
            # A spine may have another buffer than a leaf.
            alike = (far.system, far.port["speed_gbps"], role, far.host in leaves)
            groups.setdefault(alike, []).append(MarkingPort(key, far, priority, own or None, None))
    for ports in groups.values():
        gbps, votes_for = ports[0].far.port["speed_gbps"], Counter(each.own for each in ports if each.own)
        sound = Counter({own: votes for own, votes in votes_for.items() if not unsound(own, gbps)})
        usual = next((each for each, votes in sound.most_common(1) if 3 * votes > 2 * sound.total()), None)
        yield from (MarkingPort(*each[:4], usual) for each in ports)


def problem_of(fabric: Fabric, port: MarkingPort) -> Problem | None:
    if not (trouble := port.trouble):
        return None
    never_marks, summary = trouble
    summary += f", expected {_span(port.peers)} as on its peers" if port.peers else ""
    expected, observed = port.peers and [*port.peers[:2]], port.own and [*port.own[:2]]
    report = fail if never_marks else warn
    return report("switch_ecn_thresholds", summary, expected, observed, ends=[fabric.end(port.key)])


@check("switch.ecn_thresholds", on="fabric", about="switch", needs=["switches"], by_part=True)
def ecn_thresholds(fabric: Fabric, cabling: Cabling) -> Results:
    """A port starts to mark before its queue holds 1 ms of traffic, and its minimum is not above its maximum.
    Otherwise it fails. It warns if it marks 0%, if its maximum is under 16 KiB, or if either threshold is
    twice or half that of two thirds of the ports with its system, speed and role."""
    unseen: dict[str, str] = {}
    for port in marking_ports(fabric):
        if port.own:
            yield problem_of(fabric, port) or good(port.key)
        elif "ecn_thresholds" in port.far.port:
            unseen.setdefault(port.far.host, port.key)
    for key in unseen.values():
        why = "the switch did not show them"
        yield unknown("ECN thresholds", why, required=False, ends=[fabric.end(key)])
