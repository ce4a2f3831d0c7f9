"""What OpenSM or UFM logged in the last day."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._subnet import FabricEvent, PortId
from .._model.fabric.cabling import Cabling
from .._model.fabric.evidence import port_key, visit_gaps
from .._model.fabric.graph import Fabric, Link, key_of
from .._node.change import distinct_moments
from .._node.evidence import port_counts
from .._node.node import STARTING_SECONDS
from .._node.registry import PASS, Problem, Results, check, fail, good, left_out, unread, warn
from .._node.wording import counted, moment

RECENT_SECONDS = 24 * 3600
_SHUTDOWN_SECONDS = 900  # From a host's links going down to its next boot.
# The log has a line for each time that a link goes down and each time that it comes up.
CHANGES_THAT_WARN = 4
CHANGES_THAT_FAIL = 10


def _recent(fabric: Fabric, kind: str) -> list[FabricEvent]:
    since = fabric.evidence["time"] - RECENT_SECONDS
    return [
        e for e in fabric.evidence["events"] or [] if e["kind"] == kind and e["time"] and e["time"] > since
    ]


def _during_a_restart(fabric: Fabric, links: Iterable[Link], time: float) -> bool:
    """Or before a repair that has been verified since."""
    nodes = [fabric.rails[key][0] for link in links if (key := key_of(link.near)) in fabric.rails]
    boots = (node.facts["host"]["boot_time"] for node in nodes)
    return any(time < node.repaired_at for node in nodes) or any(
        boot and boot - _SHUTDOWN_SECONDS < time < boot + STARTING_SECONDS for boot in boots
    )


def _drops(fabric: Fabric, link: Link, switch: str) -> int:
    """How often the switch's own counter says that this link dropped since it was last seen, or ever.
    Where that was not read, the node's tells."""
    port = link.near if link.near["node_guid"] == switch else link.far
    if not port["counters"] and (owner := fabric.rails.get(key_of(link.near))):
        return port_counts(owner[1]).get("link_downed") or 0
    seen = fabric.memory["ports"].get(key_of(port))
    before = 0
    if seen and fabric.evidence["time"] - seen["time"] >= RECENT_SECONDS:
        before = (seen["counts"] or {}).get("link_downed") or 0
    return ((port["counters"]["second"].get("link_downed") or 0) if port["counters"] else 0) - before


@check("subnet.flaps", on="fabric", about="subnet", needs=["manager_log"], seen="over_time", by_part=True)
def flaps(fabric: Fabric, cabling: Cabling) -> Results:
    """The subnet manager logged fewer than 4 link changes at a switch in 24 hours, leaving out those of hosts
    that restarted. OpenSM names only the switch, so the port is found by its `link_downed` counter. From 10
    changes at a known port it fails, and otherwise warns."""
    gaps = visit_gaps(fabric.evidence, "manager_log")
    topic = "the subnet manager's log"
    if gaps:
        yield unread(topic, "manager_log", gaps[0])
    elif fabric.evidence["events"] is None and fabric.infiniband:
        yield left_out(topic, "manager_log", "it is on no checked node: set fabric_opensm_host")
    if fabric.evidence["events"] is None:
        return
    # A log that was read in part may have held the changes.
    in_sight = () if gaps else (*fabric.present, *(key for link in fabric.links for key in link.keys))
    if not _recent(fabric, "link_change"):
        yield good(*in_sight)
        return
    at_switch: dict[str, dict[PortId, Link]] = {}
    for link in fabric.links:
        for port in (link.near, link.far):
            at_switch.setdefault(port["node_guid"], {})[port["port"]] = link
    by_lid = {port["lid"]: port["node_guid"] for port in fabric.ports.values() if len(fabric.subnets) == 1}
    logged: dict[tuple[str, int | None], list[float]] = {}
    for event in _recent(fabric, "link_change"):
        guid = event["guid"] or (by_lid.get(event["lid"]) if event["lid"] else None)
        if guid in at_switch:
            logged.setdefault((guid, event["port"]), []).append(event["time"] or 0)
    problems = {}
    for (guid, number), times in sorted(logged.items(), key=lambda item: item[0][1] is not None):
        if problem := _flapping(fabric, cabling, guid, number, at_switch[guid], times):
            problems[repr(problem.ends)] = problem  # Both ends report the same link.
    yield from problems.values()
    yield good(*in_sight, counted=not problems)


def _flapping(
    fabric: Fabric,
    cabling: Cabling,
    guid: str,
    number: int | None,
    links: dict[PortId, Link],
    logged: list[float],
) -> Problem | None:
    suspects = {n: link for n, link in links.items() if number in (None, n)}
    times = [
        time for time in distinct_moments(logged) if not _during_a_restart(fabric, suspects.values(), time)
    ]
    if len(times) < CHANGES_THAT_WARN:
        return None
    summary = f"the subnet manager logged {counted(len(times), 'link change')}, last at {moment(times[-1])}"
    if number is None:
        suspects = {n: link for n, link in suspects.items() if 4 * _drops(fabric, link, guid) >= len(times)}
    if len(suspects) == 1:
        [link] = suspects.values()
        report = fail if len(times) >= CHANGES_THAT_FAIL and link.kind != "other" else warn
        return report("flapping_link", summary, 0, len(times), ends=fabric.ends(link), time=times[-1])
    if number is not None:  # The link is down just now.
        key = port_key(guid, number)
        keys = sorted(filter(None, (key, cabling.far_key(key))), key=lambda k: (fabric.on_switch(k), k))
        ends = list(map(fabric.end, keys))
        return warn("flapping_link", summary, 0, len(times), ends=ends, time=times[-1])
    return warn("links_changing", summary, 0, len(times), ends=[fabric.switch_end(guid)], time=times[-1])


@check("subnet.handover", on="fabric", about="subnet", needs=["manager_log"], seen="over_time")
def handover(fabric: Fabric, cabling: Cabling) -> Results:
    """The subnet manager did not restart or hand over 3 times or more in 24 hours. That warns."""
    if fabric.evidence["events"] is None:
        return
    minutes = sorted({int(event["time"] or 0) // 60 for event in _recent(fabric, "manager_change")})
    if len(minutes) >= 3:
        summary = f"the subnet manager changed {len(minutes)} times, last at {moment(minutes[-1] * 60)}"
        yield warn("subnet_managers_disagree", summary, 0, len(minutes), time=minutes[-1] * 60)
    else:
        yield PASS


@check(
    "subnet.error_events", on="fabric", about="subnet", needs=["manager_log"], seen="over_time", by_part=True
)
def error_events(fabric: Fabric, cabling: Cabling) -> Results:
    """No port reported errors past a threshold of the subnet manager or UFM 3 times or more in 24 hours.
    That warns."""
    if fabric.evidence["events"] is None:
        return
    logged: dict[str, list[float]] = {}
    for event in _recent(fabric, "link_errors"):
        if event["guid"] and event["port"]:
            logged.setdefault(port_key(event["guid"], event["port"]), []).append(event["time"] or 0)
    for link in fabric.links:
        times = distinct_moments(time for key in link.keys for time in logged.get(key, ())) if logged else []
        if len(times) >= 3:
            summary = f"errors past a threshold were logged {len(times)} times, last at {moment(times[-1])}"
            yield warn("link_errors", summary, 0, len(times), ends=fabric.ends(link), time=times[-1])
        else:
            yield good(*link.keys)
