"""What pauses, drops and ECN marks say while traffic runs. An idle link has none, and that is no fault."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from ...module_utils._tools.rdma_sysfs import Counters, Port
from ...module_utils._vendors.base import TrafficCounters
from ...module_utils._vendors.known import vendor_of
from .._model.fabric.cabling import Cabling
from .._model.fabric.evidence import split_key
from .._model.fabric.graph import Fabric, key_of, per_fabric
from .._node.change import sent_gbps
from .._node.checks.roce_chain import OF_PFC, breaks
from .._node.checks.roce_tuning import buffers, parameter_problems
from .._node.ends import short_name
from .._node.node import FarEnd, Node
from .._node.registry import Problem, Results, check, fail, good, or_pass, problems_in, unread, warn
from .._node.roce import wanted_class
from .._node.wording import counted
from .ecn_thresholds import marking_ports
from .roce_switches import uplinks

_STORM_SHARE, _STALLED_SHARE, _CONGESTED_SHARE = 0.5, 0.9, 0.05
_STORM_FRAMES_PER_SECOND = 5000  # It takes as many to hold a 400 Gb/s link still for half the time.
_LONGEST_PAUSE_BITS = 65535 * 512  # One frame stops a link for as long as it takes to send these.
_LEAST_DROPS, _LEAST_MARKS = 10, 100
_PACKETS_PER_CNP, _THROTTLED_SHARE, _FULL_SHARE = 100, 0.5, 0.8


def _rise(counters: Counters | None, pattern: str) -> int | None:
    """Of all counters that match. None if there is none, or one was cleared."""
    if not counters:
        return None
    first, second, total = counters["first"], counters["second"], None
    for name in (pattern,) if pattern.isidentifier() else _matching(pattern, tuple(second)):
        before, after = first.get(name), second.get(name)
        if before is not None and after is not None:
            if after < before:
                return None
            total = (total or 0) + after - before
    return total


@lru_cache(256)
def _matching(pattern: str, names: tuple[str, ...]) -> list[str]:
    return list(filter(re.compile(pattern).fullmatch, names))


class Flow(NamedTuple):
    """One rail while it was watched. A count is None where the NIC or switch does not have it."""

    key: str
    node: Node
    port: Port
    rail: int
    leaf: str | None
    paused: float  # The share of the time, by the switch.
    pausing: float
    storm_events: int
    storm_warnings: int
    stopped: bool  # By the switch's watchdog.
    nic_drops: int | None
    switch_drops: int | None
    marks: int | None  # That it received.
    notified: int | None
    handled: int | None
    ignored: int | None
    packets: int
    load: float
    inbound: float
    # The frames received and sent, where their time is not counted. The two shares are then the most that
    # so many frames can hold back, beside the traffic that still passed.
    frames: tuple[int, int] | None = None

    @property
    def counts_pauses(self) -> bool:
        """A NIC has these counters only for a priority with PFC."""
        counted = self.port["counters"]["second"] if self.port["counters"] else {}
        return any(name in counted for name in _names(self.port).paused_microseconds)

    @property
    def held_back_by(self) -> Literal["drops", "pauses", "dcqcn"] | None:
        """The gravest of the three things that slow a sender."""
        drops = max(self.nic_drops or 0, self.switch_drops or 0)
        if drops >= _LEAST_DROPS and not self.node.declared.roce_lossy:
            return "drops"
        if self.paused >= _CONGESTED_SHARE:
            return "pauses"
        is_told_often = (self.handled or 0) >= max(_LEAST_MARKS, self.packets / _PACKETS_PER_CNP)
        return "dcqcn" if is_told_often and self.load < _THROTTLED_SHARE else None

    @property
    def starts_storm(self) -> bool:
        """Frames alone are as many in a busy link's brief pauses, so the link must also stand still."""
        least = _STALLED_SHARE if self.frames else _STORM_SHARE
        return self.pausing >= least or self.storm_events > 0 or self.stopped

    def in_frames(self, sent: bool) -> str:
        seconds = self.port["counters"]["seconds"] if self.port["counters"] else 1
        return f"{(self.frames or (0, 0))[sent] / seconds:,.0f} pause frames a second"


class Storms(NamedTuple):
    problems: list[Problem]
    # A storm fills the queues of these ports, so their drops and pauses say nothing more.
    reached: set[str]


def _names(port: Port) -> TrafficCounters:
    vendor = vendor_of(port)
    return vendor.traffic if vendor else TrafficCounters()


@per_fabric
def flows(fabric: Fabric) -> list[Flow]:
    return list(_flows(fabric))


def _flows(fabric: Fabric) -> Iterator[Flow]:
    for key, (node, port) in fabric.rails.items():
        counters, far = port["counters"], node.far_ends.get(port["name"])
        if not port["roce"] or port["state"] != "active" or not counters or counters["seconds"] < 1:
            continue
        seconds, qos = counters["seconds"], port["roce"]["qos"]
        lossless = {wanted_class(node).priority, *(qos["pfc_priorities"] if qos else ())}
        names, priorities = _names(port), f"[{''.join(map(str, sorted(lossless)))}]"
        # Priorities are paused side by side, so their times do not add up.
        paused, pausing = (
            max((_rise(counters, name) or 0 for name in each_priority), default=0)
            for each_priority in (names.paused_microseconds, names.pausing_microseconds)
        )
        discards = (_rise(counters, name.replace("{priority}", priorities)) for name in names.drops)
        flow = Flow(
            key,
            node,
            port,
            rail=(rail := next(number for number, each in node.rails if each is port)),
            leaf=fabric.leaves_of(node).get(rail),
            paused=min(paused / 1e6 / seconds, 1),
            pausing=min(pausing / 1e6 / seconds, 1),
            storm_events=_rise(counters, names.pause_storms) or 0,
            storm_warnings=_rise(counters, names.pause_storm_warnings) or 0,
            stopped=bool(far and far.port["in_storm"]),
            nic_drops=max((count for count in discards if count is not None), default=None),
            switch_drops=_rise(far.port["counters"], "discards") if far else None,
            marks=_rise(counters, names.ecn_marks),
            notified=_rise(counters, names.cnps_sent),
            handled=_rise(counters, names.cnps_handled),
            ignored=_rise(counters, names.cnps_ignored),
            packets=_rise(counters, "port_xmit_packets") or 0,
            load=_share(port, "port_xmit_data"),
            inbound=_share(port, "port_rcv_data"),
        )
        yield _by_frames(flow, counters, names) if names.pauses_sent and not flow.counts_pauses else flow


def _by_frames(flow: Flow, counters: Counters, names: TrafficCounters) -> Flow:
    received, sent = (
        max((n for name in each if (n := _rise(counters, name)) is not None), default=None)
        for each in (names.pauses_received, names.pauses_sent)
    )
    if received is None or sent is None or not flow.port["rate_gbps"]:
        return flow
    each = _LONGEST_PAUSE_BITS / (flow.port["rate_gbps"] * 1e9) / counters["seconds"]
    return flow._replace(
        frames=(received, sent),
        paused=min(received * each, max(1 - flow.load, 0)),
        pausing=min(sent * each, max(1 - flow.inbound, 0)),
    )


def _share(port: Port, counter: str) -> float:
    return (sent_gbps(port["counters"], counter) or 0) / port["rate_gbps"] if port["rate_gbps"] else 0


def _cause(flow: Flow, settings: tuple[str, ...], otherwise: str) -> str:
    """A break in the rail's own chain is the cause of what follows from it."""
    broken = breaks(flow.node, flow.port, flow.port["roce"]) if flow.port["roce"] else []
    broken += problems_in(buffers(flow.node, flow.port))
    broken += (each for each in parameter_problems(flow.node, flow.port) if each.status != "unknown")
    return next((problem.cause for problem in broken if problem.cause in settings), otherwise)


def _ends(fabric: Fabric, flow: Flow) -> dict[str, Any]:
    return {"ends": [fabric.end(key) for key in (flow.key, fabric.peer(flow.key)) if key]}


@check(
    "roce.traffic",
    on="fabric",
    about="traffic",
    needs=["counters", "switches"],
    seen="over_time",
    by_part=True,
)
def traffic(fabric: Fabric, cabling: Cabling) -> Results:
    """A NIC that pauses its switch half of the time is the source of a pause storm, and fails. The rails that
    it holds up are only counted. Drops on a lossless priority fail. It warns if a rail is paused 5% of the
    time, with or without ECN marks, or if ECN marks or CNPs get no reaction. It also warns if DCQCN holds a
    rail under half its rate, with one CNP per 100 packets and no pause or drop. That is congestion if a rail
    that gets marks is 80% full, and otherwise a matter of settings. A NIC that counts pause frames and not
    their time fails if it sends enough to stop its link and receives under a tenth of its rate, and warns
    under a half."""
    watched = flows(fabric)
    storms = _storms(fabric, watched)
    yield from storms.problems
    marks = _Marks(fabric, watched)
    for flow in watched:
        if _pauses_are_unread(flow):
            gap = flow.node.gap("ethernet_counters", flow.port["name"])
            why = "railcheck does not know this NIC's pause counters"
            yield unread("pause counters", "counters", gap, why, **_ends(fabric, flow))
        elif flow.key not in storms.reached:
            yield from or_pass([*_drops(fabric, flow), *_control(fabric, flow, marks)], flow.key)
    yield from _uplink_drops(fabric, storms.reached)
    counting = (key for key, far in fabric.far_ends.items() if far.port["counters"] and watched)
    calm = (key for key in counting if key not in storms.reached and fabric.peer(key) not in fabric.rails)
    yield from [good(*calm, counted=False)] if watched else []


def _pauses_are_unread(flow: Flow) -> bool:
    """NVIDIA's NICs leave out the pauses of a priority without PFC, and then show by their drops that they
    were read."""
    names = _names(flow.port)
    return (flow.nic_drops is None or bool(names.pauses_sent)) and (
        _rise(flow.port["counters"], names.pause_frames) is None
    )


def _is_beside(one: Flow, other: Flow) -> bool:
    """Where a leaf is not known, rails of one number may share it."""
    return one.leaf == other.leaf if one.leaf and other.leaf else one.rail == other.rail


def _held_up(near: Sequence[Flow], beyond: Sequence[Flow] = ()) -> str:
    further = f"; {counted(len(beyond), 'rail')} stalled on other leaves" * bool(beyond)
    return f"; {counted(len(near), 'other rail')} held up" * bool(near) + further


def _storms(fabric: Fabric, watched: list[Flow]) -> Storms:
    """A storm holds up the rails of its own leaf. Further away it explains only those that stand still."""
    starters = [flow for flow in watched if flow.starts_storm]
    paused = [flow for flow in watched if flow.paused and not flow.starts_storm]
    stalled = [flow for flow in paused if flow.paused >= _STALLED_SHARE]
    others = (link for link in (fabric.links if stalled else ()) if link.kind == "other")
    strangers = [link for link in others if _is_flooded(fabric, key_of(link.far))]
    leaves = {flow.leaf for flow in starters} | {link.far["node_guid"] for link in strangers}
    near = {f.key for f in paused if (f.leaf and f.leaf in leaves) or any(_is_beside(f, s) for s in starters)}
    beyond = [flow for flow in stalled if flow.key not in near]
    held = [flow for flow in paused if flow.paused >= _CONGESTED_SHARE]
    problems = [
        _started(fabric, flow, _held_up([each for each in held if _is_beside(each, flow)], beyond))
        for flow in starters
    ]
    for link in strangers:
        victims = _held_up([flow for flow in held if flow.leaf == link.far["node_guid"]], beyond)
        summary = f"{short_name(fabric.ends(link)[0])} floods its switch port with pauses{victims}"
        problems.append(_elsewhere(summary, ends=fabric.ends(link)[::-1]))
    between = [key for key, far, _ in uplinks(fabric)]
    reached = {
        key for key in between if beyond or (leaves and not leaves.isdisjoint(_switches_at(fabric, key)))
    }
    for key in (key for key in between if fabric.far_ends[key].port["in_storm"]):
        if not starters or key not in reached:
            summary = f"the watchdog has stopped one of its queues{_held_up(beyond)}"
            problems.append(_elsewhere(summary, ends=[fabric.end(key)]))
            reached.add(key)
    if beyond and not problems:
        summary = f"{counted(len(beyond), 'rail')} held up by pauses that do not come from any checked port"
        problems.append(_elsewhere(summary, round(max(flow.paused for flow in beyond), 2)))
    return Storms(problems, reached | near | {flow.key for flow in (*starters, *beyond)})


def _switches_at(fabric: Fabric, key: str) -> set[str]:
    return {split_key(end)[0] for end in (key, fabric.peer(key)) if end}


def _started(fabric: Fabric, flow: Flow, victims: str) -> Problem:
    summary = f"it pauses its switch {flow.pausing:.0%} of the time"
    if flow.frames and flow.pausing >= _STORM_SHARE:
        summary = _floods(flow)
    elif flow.pausing < _STORM_SHARE and flow.storm_events:
        summary = f"its receive queue stalled {counted(flow.storm_events, 'time')}"
    elif flow.pausing < _STORM_SHARE:
        summary = "the watchdog of its switch has stopped a queue that it kept pausing"
    share = flow.frames[1] if flow.frames else round(flow.pausing, 2)
    return fail("pause_storm", summary + victims, 0, share, aspect="storm", **_ends(fabric, flow))


def _floods(flow: Flow) -> str:
    return f"it sends its switch {flow.in_frames(sent=True)}, and receives {flow.inbound:.0%} of its rate"


def _elsewhere(summary: str, observed: float | None = None, **place: Any) -> Problem:
    return fail("pause_storm_elsewhere", summary, 0, observed, aspect="storm", **place)


def _is_flooded(fabric: Fabric, key: str) -> bool:
    port = fabric.far_ends[key].port if key in fabric.far_ends else None
    if not port or not port["counters"]:
        return bool(port and port["in_storm"])
    frames = _rise(port["counters"], "rx_pause") or 0
    return port["in_storm"] or frames >= _STORM_FRAMES_PER_SECOND * max(port["counters"]["seconds"], 1)


def _uncounted(far: FarEnd, node: Node) -> bool:
    """A port whose PFC is off or unread has been reported for that."""
    expected = far.port["up"] and wanted_class(node).priority in (far.port["pfc_priorities"] or ())
    return expected and _rise(far.port["counters"], "discards") is None


def _drops_unread(**place: Any) -> Problem:
    why = "the switch did not report that counter"
    return unread("drops at the switch", "switches", None, why, aspect="drops", **place)


def _drops(fabric: Fabric, flow: Flow) -> Iterator[Problem]:
    if (far := flow.node.far_ends.get(flow.port["name"])) and _uncounted(far, flow.node):
        yield _drops_unread(**_ends(fabric, flow))
    if flow.storm_warnings:
        summary = f"its receive queue was slow to drain {counted(flow.storm_warnings, 'time')}"
        yield warn("pause_storm", summary, 0, flow.storm_warnings, aspect="storm", **_ends(fabric, flow))
    if flow.frames and flow.pausing >= _STORM_SHARE:
        yield warn("pause_storm", _floods(flow), 0, flow.frames[1], aspect="storm", **_ends(fabric, flow))
    for where, count in (("the NIC", flow.nic_drops), ("its switch port", flow.switch_drops)):
        if (count or 0) >= _LEAST_DROPS and not flow.node.declared.roce_lossy:
            summary = f"{where} dropped {count:,} packets because a buffer was full, expected none"
            cause = _cause(flow, (*OF_PFC, *["nic_buffer"] * (where == "the NIC")), "drops_despite_pfc")
            yield fail(cause, summary, 0, count, aspect=f"drops at {where}", **_ends(fabric, flow))


def _uplink_drops(fabric: Fabric, in_a_storm: Container[str]) -> Iterator[Problem]:
    for key, far, node in uplinks(fabric):
        count, pfc = _rise(far.port["counters"], "discards") or 0, far.port["pfc_priorities"]
        if _uncounted(far, node):
            yield _drops_unread(ends=[fabric.end(key)])
        elif count >= _LEAST_DROPS and key not in in_a_storm and not node.declared.roce_lossy:
            lossy = pfc is not None and wanted_class(node).priority not in pfc
            cause = "switch_pfc" if lossy else "drops_despite_pfc"
            summary = f"it dropped {count:,} packets because a buffer was full, expected none"
            yield fail(cause, summary, 0, count, aspect="drops", ends=[fabric.end(key)])


class _Marks:
    """What the other rails and the switches say about a rail's ECN marks."""

    def __init__(self, fabric: Fabric, watched: Sequence[Flow]) -> None:
        self._fabric = fabric
        self.anywhere = any(flow.marks or flow.handled or flow.ignored for flow in watched)
        marked = (flow for flow in watched if (flow.marks or 0) >= _LEAST_MARKS)
        self.full = [flow for flow in marked if flow.inbound >= _FULL_SHARE]

    @cached_property
    def _mistuned(self) -> set[str]:
        return {port.key for port in marking_ports(self._fabric) if port.trouble}

    def or_thresholds(self, flow: Flow, otherwise: str) -> str:
        return "switch_ecn_thresholds" if self._fabric.peer(flow.key) in self._mistuned else otherwise


def _control(fabric: Fabric, flow: Flow, marks: _Marks) -> Iterator[Problem]:
    """ECN marks arrive at the receiver, which sends CNPs to the sender, which slows down."""
    if not (flow.marks or flow.ignored or flow.handled or flow.paused):
        return
    ends, paused = _ends(fabric, flow), f"the switch pauses it {flow.paused:.0%} of the time"
    paused = f"the switch sends it {flow.in_frames(sent=False)}" if flow.frames else paused
    observed = flow.frames[0] if flow.frames else round(flow.paused, 2)
    deaf = _cause(flow, ("nic_ecn",), "marks_without_reaction") if flow.marks or flow.ignored else ""
    if (flow.marks or 0) >= _LEAST_MARKS and flow.notified == 0:
        summary = f"it received {flow.marks:,} ECN-marked packets and sent no CNP"
        yield warn(deaf, summary, "notifications", 0, aspect="marks", **ends)
    elif (flow.ignored or 0) >= _LEAST_MARKS and not flow.handled:
        summary = f"it ignored {flow.ignored:,} CNPs and handled none"
        yield warn(deaf, summary, 0, flow.ignored, aspect="marks", **ends)
    elif (
        flow.paused >= _CONGESTED_SHARE
        and flow.handled == 0
        and not (marks.anywhere and _may_be_marked(flow))
    ):
        cause = _cause(flow, ("switch_ecn",), marks.or_thresholds(flow, "congestion_without_marks"))
        yield warn(cause, f"{paused}, and no ECN mark slows it", "marks", 0, aspect="paused", **ends)
    elif flow.paused >= _CONGESTED_SHARE:
        also = f", and DCQCN slowed it for {flow.handled:,} CNPs" if flow.handled else ""
        yield warn("congestion", paused + also, 0, observed, aspect="paused", **ends)
    elif flow.held_back_by == "dcqcn":
        summary = f"DCQCN holds it at {flow.load:.0%} of its rate, with {flow.handled:,} CNPs"
        summary += f" in {flow.packets:,} packets and no drops"
        if full := [each for each in marks.full[:2] if each is not flow]:
            summary += f", while {full[0].node.name} {full[0].port['name']} receives all that it can"
        cause = "congestion" if full else _cause(flow, ("nic_dcqcn",), "over_throttling")
        yield warn(cause, summary, "fewer", flow.handled, aspect="throttled", **ends)


def _may_be_marked(flow: Flow) -> bool:
    """Where other rails see marks, this one may only be a bystander of their congestion."""
    return _cause(flow, ("switch_ecn",), "") == ""
