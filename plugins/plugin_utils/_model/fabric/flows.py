"""Each RoCE rail's pauses, drops, ECN marks and CNPs between the run's two samples."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ....module_utils._tools.rdma_sysfs import Counters, Port
from ....module_utils._vendors.base import TrafficCounters
from ....module_utils._vendors.known import vendor_of
from ..._node.change import sent_gbps
from ..._node.node import Node
from ..._node.roce import wanted_class
from .graph import Fabric, per_fabric

STORM_SHARE, STALLED_SHARE, CONGESTED_SHARE = 0.5, 0.9, 0.05
LEAST_DROPS, LEAST_MARKS = 10, 100
_LONGEST_PAUSE_BITS = 65535 * 512  # One frame stops a link for as long as it takes to send these.
_PACKETS_PER_CNP, _THROTTLED_SHARE = 100, 0.5


def rise(counters: Counters | None, pattern: str) -> int | None:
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
        return any(name in counted for name in counter_names(self.port).paused_microseconds)

    @property
    def held_back_by(self) -> Literal["drops", "pauses", "dcqcn"] | None:
        """The gravest of the three things that slow a sender."""
        drops = max(self.nic_drops or 0, self.switch_drops or 0)
        if drops >= LEAST_DROPS and not self.node.declared.roce_lossy:
            return "drops"
        if self.paused >= CONGESTED_SHARE:
            return "pauses"
        is_told_often = (self.handled or 0) >= max(LEAST_MARKS, self.packets / _PACKETS_PER_CNP)
        return "dcqcn" if is_told_often and self.load < _THROTTLED_SHARE else None

    @property
    def starts_storm(self) -> bool:
        """Frames alone are as many in a busy link's brief pauses, so the link must also stand still."""
        least = STALLED_SHARE if self.frames else STORM_SHARE
        return self.pausing >= least or self.storm_events > 0 or self.stopped

    def in_frames(self, sent: bool) -> str:
        seconds = self.port["counters"]["seconds"] if self.port["counters"] else 1
        return f"{(self.frames or (0, 0))[sent] / seconds:,.0f} pause frames a second"


def counter_names(port: Port) -> TrafficCounters:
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
        names, priorities = counter_names(port), f"[{''.join(map(str, sorted(lossless)))}]"
        # Priorities are paused side by side, so their times do not add up.
        paused, pausing = (
            max((rise(counters, name) or 0 for name in each_priority), default=0)
            for each_priority in (names.paused_microseconds, names.pausing_microseconds)
        )
        discards = (rise(counters, name.replace("{priority}", priorities)) for name in names.drops)
        flow = Flow(
            key,
            node,
            port,
            rail=(rail := next(number for number, each in node.rails if each is port)),
            leaf=fabric.leaves_of(node).get(rail),
            paused=min(paused / 1e6 / seconds, 1),
            pausing=min(pausing / 1e6 / seconds, 1),
            storm_events=rise(counters, names.pause_storms) or 0,
            storm_warnings=rise(counters, names.pause_storm_warnings) or 0,
            stopped=bool(far and far.port["in_storm"]),
            nic_drops=max((count for count in discards if count is not None), default=None),
            switch_drops=rise(far.port["counters"], "discards") if far else None,
            marks=rise(counters, names.ecn_marks),
            notified=rise(counters, names.cnps_sent),
            handled=rise(counters, names.cnps_handled),
            ignored=rise(counters, names.cnps_ignored),
            packets=rise(counters, "port_xmit_packets") or 0,
            load=_share(port, "port_xmit_data"),
            inbound=_share(port, "port_rcv_data"),
        )
        yield _by_frames(flow, counters, names) if names.pauses_sent and not flow.counts_pauses else flow


def _by_frames(flow: Flow, counters: Counters, names: TrafficCounters) -> Flow:
    received, sent = (
        max((n for name in each if (n := rise(counters, name)) is not None), default=None)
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


def ends_of(fabric: Fabric, flow: Flow) -> dict[str, Any]:
    return {"ends": [fabric.end(key) for key in (flow.key, fabric.peer(flow.key)) if key]}
