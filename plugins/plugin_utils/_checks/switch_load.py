"""How the traffic lies on the switches' ports: uneven uplinks, and ports that wait to send."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

from ...module_utils._subnet import SubnetPort
from .._model.fabric.cabling import Cabling
from .._model.fabric.graph import Fabric, key_of, rate_of
from .._node.change import Change, sent_gbps
from .._node.ends import short_name
from .._node.registry import Problem, Results, check, good, warn
from .switch import port_reading

_BUSY_SHARE = 0.5
_IDLE_SHARE_OF_BUSIEST = 0.25
_LEAST_WAITS_PER_SECOND = 1e7
_WAITS_PER_WORD = 0.5


@check(
    "switch.uplink_load",
    on="fabric",
    about="traffic",
    needs=["sweep", "switches"],
    seen="over_time",
    by_part=True,
)
def uplink_load(fabric: Fabric, cabling: Cabling) -> Results:
    """Links that share one load carry it evenly: a leaf's uplinks, the spines' links down to that leaf, and
    likewise those between a spine and the cores. One that is at least half full while another carries under
    a quarter as much warns."""
    bundles = _bundles(fabric)
    uneven = {
        (guid, way): problem
        for (guid, _), pairs in bundles.items()
        for way in (0, 1)
        if (problem := _uneven(fabric, guid, way, [pair[way] for pair in pairs]))
    }
    yield from uneven.values()
    counted = {guid for (guid, _), pairs in bundles.items() if any(_share(up) is not None for up, _ in pairs)}
    yield from (good(guid) for guid in counted - {guid for guid, _ in uneven})


def _bundles(fabric: Fabric) -> dict[tuple[str, str], list[tuple[SubnetPort, SubnetPort]]]:
    """Each link as its lower and its upper port, by the lower switch. Links to a leaf's twin are apart,
    and so are those to an Ethernet switch that was not read, such as a border router."""
    links = [(link.near, link.far) for link in fabric.links if link.kind == "switches"]
    hosts, leaves_below, beside = fabric.adapters_on, defaultdict(set), defaultdict(set)
    for lower, upper in ((near["node_guid"], far["node_guid"]) for near, far in links):
        if hosts[lower]:
            leaves_below[upper].add(lower)
        else:
            beside[lower].add(upper)
            beside[upper].add(lower)

    @cache
    def is_core(guid: str) -> bool:
        """It joins spines that share no leaf. A leaf whose hosts are not known joins those of one pod."""
        pods = [leaves_below[spine] for spine in beside[guid] if leaves_below.get(spine)]
        return not leaves_below.get(guid) and any(pod.isdisjoint(pods[0]) for pod in pods)

    bundles = defaultdict(list)
    for near, far in links:
        one, other = near["node_guid"], far["node_guid"]
        kind = "read" if fabric.far_ends and fabric.far_ends.keys() >= {key_of(near), key_of(far)} else ""
        if hosts[one]:
            bundles[one, other if 2 * hosts[other] > hosts[one] else kind].append((near, far))
        elif is_core(one) != is_core(other):
            pair = (far, near) if is_core(one) else (near, far)
            bundles[pair[0]["node_guid"], kind].append(pair)
    return bundles


def _share(port: SubnetPort) -> float | None:
    traffic, rate = sent_gbps(port["counters"]), rate_of(port)
    return traffic / rate if traffic is not None and rate else None


def _uneven(fabric: Fabric, guid: str, downward: int, senders: list[SubnetPort]) -> Problem | None:
    loads = [(share, port) for port in senders if (share := _share(port)) is not None]
    if not loads:
        return None
    (most, busiest), (least, idlest) = (pick(loads, key=lambda load: load[0]) for pick in (max, min))
    if most < _BUSY_SHARE or least >= most * _IDLE_SHARE_OF_BUSIEST:
        return None
    if downward:
        one, other = (short_name(fabric.end(key_of(port))) for port in (busiest, idlest))
        summary = f"the link from {one} is {most:.0%} full and that from {other} {least:.0%}"
    else:
        one, other = str(busiest["port"]), str(idlest["port"])
        summary = f"uplink port {one} is {most:.0%} full and port {other} {least:.0%}"
    observed, ends = {one: round(most, 2), other: round(least, 2)}, [fabric.switch_end(guid)]
    summary += ", expected even load"
    return warn("uneven_load", summary, "even", observed, aspect="down" * downward, ends=ends)


def _congested(waits: Change | None, words: Change | None) -> bool:
    if not waits or not words:
        return False
    rise = waits.rise or 0
    return rise >= _LEAST_WAITS_PER_SECOND * waits.seconds and rise > _WAITS_PER_WORD * (words.rise or 0)


@check("switch.transmit_wait", on="fabric", about="traffic", needs=["sweep"], seen="over_time", by_part=True)
def transmit_wait(fabric: Fabric, cabling: Cabling) -> Results:
    """No port keeps waiting to send: ten million ticks a second, and one for every two words sent, both in
    the run and, if known, since the last one. That is congestion and not a bad cable, so it warns."""
    for link in fabric.links:
        for key, port in zip(link.keys, (link.near, link.far), strict=True):
            if port["counters"] and port["counters"]["second"].get("port_xmit_wait") == 0:
                yield good(key)
                continue
            waits = port_reading(fabric, port, "port_xmit_wait")
            words = waits and port_reading(fabric, port, "port_xmit_data")
            if not waits or not words or waits.in_run.rise is None:
                continue
            is_known = waits.since_seen and waits.since_seen.state == "measured"
            brief = is_known and not _congested(waits.since_seen, words.since_seen)
            if _congested(waits.in_run, words.in_run) and not brief:
                per_second = round(waits.in_run.per_hour / 3600)
                name, ends = short_name(fabric.end(key)), fabric.ends(link)
                summary = f"{name} waits to send for {per_second:,} ticks a second"
                yield warn("congestion", summary, 0, per_second, aspect=link.side_of(port), ends=ends)
            else:
                yield good(key)
