"""What a report shows of RoCE rails: the QoS at both ends, and what held their traffic back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict

from ...module_utils._switches.base import SwitchPort, marking_of
from ...module_utils._tools.nic_ecn import CNP_DSCP
from ...module_utils._tools.rdma_sysfs import Port, Roce
from .._model.fabric.flows import Flow, flows
from .._model.fabric.graph import Fabric
from .._node.checks.roce_tuning import priority_of
from .._node.node import Node
from .._node.roce import carries, class_of, nic_priority, roce_rails, tagged_priority, wanted_class
from .._node.wording import listed


class QosSetting(TypedDict):
    """One setting in words, at a NIC and at its switch port. Null stands for what was not read."""

    name: str
    nic: str | None
    switch: str | None
    differs: bool


class Qos(TypedDict):
    """Settings that some rails have in common."""

    rails: int
    settings: list[QosSetting]


class _WithoutTheirTime(TypedDict, total=False):
    pause_frames_received: int
    pause_frames_sent: int


class Traffic(_WithoutTheirTime):
    """Between the run's two samples. `paused` and `pausing` are shares of that time. A NIC that does not
    count the time of its pauses has their frames."""

    seconds: float
    paused: float | None
    pausing: float | None
    cnps_handled: int | None
    cnps_sent: int | None
    nic_drops: int | None
    switch_drops: int | None
    held_back_by: Literal["drops", "pauses", "dcqcn"] | None


class RoceReading(TypedDict):
    """`qos` is a place in the report's list of that name."""

    switch_port: str | None
    qos: int
    traffic: Traffic | None


_Setting = tuple[str, str | None, str | None, bool]


def roce_readings(fabric: Fabric) -> tuple[dict[tuple[str, str], RoceReading], list[Qos]]:
    """By host and device."""
    traffic = {(flow.node.name, flow.port["name"]): _traffic(flow) for flow in flows(fabric)}
    readings, places, kinds = {}, dict[tuple[_Setting, ...], int](), list[Qos]()
    for node in fabric.nodes.values():
        for port, roce in roce_rails(node):
            key, far = (node.name, port["name"]), node.far_ends.get(port["name"])
            settings = tuple(_settings(node, port, roce, far.port if far else None))
            if places.setdefault(settings, len(kinds)) == len(kinds):
                rows = [QosSetting(name=a, nic=b, switch=c, differs=d) for a, b, c, d in settings]
                kinds.append(Qos(rails=0, settings=rows))
            kinds[places[settings]]["rails"] += 1
            at = f"{far.host} {far.port['name']}" if far else None
            readings[key] = RoceReading(switch_port=at, qos=places[settings], traffic=traffic.get(key))
    return readings, kinds


def _traffic(flow: Flow) -> Traffic:
    traffic = Traffic(
        seconds=flow.port["counters"]["seconds"] if flow.port["counters"] else 0,
        paused=round(flow.paused, 3) if flow.counts_pauses else None,
        pausing=round(flow.pausing, 3) if flow.counts_pauses else None,
        cnps_handled=flow.handled,
        cnps_sent=flow.notified,
        nic_drops=flow.nic_drops,
        switch_drops=flow.switch_drops,
        held_back_by=flow.held_back_by,
    )
    if flow.frames:
        traffic["pause_frames_received"], traffic["pause_frames_sent"] = flow.frames
    return traffic


def _pair(name: str, nic: object, switch: object, differs: bool | None = None) -> _Setting:
    both = nic is not None and switch is not None
    words = [None if each is None else str(each) for each in (nic, switch)]
    return name, words[0], words[1], both and (nic != switch if differs is None else differs)


def _priorities(found: Sequence[int] | None) -> str | None:
    return None if found is None else listed(found, 8) or "none"


def _on(is_on: bool | None) -> str | None:
    return None if is_on is None else "on" if is_on else "off"


def _settings(node: Node, port: Port, roce: Roce, far: SwitchPort | None) -> Iterator[_Setting]:
    qos, ecn, priority = roce["qos"], roce["ecn"], priority_of(node, port, roce)
    trust, trusted = qos["trust"] if qos else None, far["trust"] if far else None
    mapped = (far["dscp_priorities"] if far else None) or [None] * 64
    far_trust = None if trusted is None else listed(trusted).upper() or "nothing"
    yield _pair("Trust", trust and trust.upper(), far_trust, trust not in (trusted or ()))
    if tagged_priority(node, port, roce) is None:
        dscp = (class_of(node, roce) or wanted_class(node).traffic_class) // 4
        yield _pair(f"Priority of DSCP {dscp}", nic_priority(roce, dscp), mapped[dscp])
    pfc, far_pfc = qos["pfc_priorities"] if qos else None, far["pfc_priorities"] if far else None
    differs = (priority in (pfc or ())) != (priority in (far_pfc or ()))
    yield _pair("PFC priorities", _priorities(pfc), _priorities(far_pfc), differs)
    reacts = priority in ecn["notifies"] and priority in ecn["reacts"] if ecn else None
    marks = priority in far["ecn_priorities"] if far and far["ecn_priorities"] is not None else None
    marking = marking_of(far, priority) if far else None
    depth = (
        f", {marking['min_bytes'] / 1000:,.0f} to {marking['max_bytes'] / 1000:,.0f} kB" if marking else ""
    )
    yield _pair(
        f"ECN on priority {priority}", _on(reacts), f"on{depth}" if marks else _on(marks), reacts != marks
    )
    if ecn and (cnp := ecn["dcqcn"].get(CNP_DSCP)) is not None and cnp < len(mapped):
        yield _pair(f"Priority of CNPs, DSCP {cnp}", nic_priority(roce, cnp), mapped[cnp])
    mtu, far_mtu = port["interface"]["mtu"] if port["interface"] else None, far["mtu"] if far else None
    yield _pair(
        "MTU", mtu, far_mtu, not carries(far_mtu or 0, mtu or 0) or not carries(mtu or 0, far_mtu or 0)
    )
