"""A RoCE rail from end to end: NCCL's class, its DSCP, the priority, and PFC and ECN at NIC and switch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....module_utils._switches.base import SwitchPort
from ....module_utils._tools.rdma_sysfs import Port, Roce
from ....module_utils._vendors.known import vendor_of
from ..nccl import source_of
from ..node import Node
from ..registry import Problem, Results, check, fail, not_installed, or_pass, unread, warn
from ..roce import (
    RoceClass,
    class_is_guessed,
    class_of,
    is_on_a_vlan,
    nic_priority,
    on_most_rails,
    tagged_priority,
    usual,
    wanted_class,
)
from ..wording import listed

# The breaks that keep traffic out of the lossless priority, from the first hop to the last.
OF_PFC = (
    "traffic_class",
    "nic_trust",
    "nic_dscp_map",
    "nic_pfc",
    "switch_trust",
    "switch_dscp_map",
    "switch_pfc",
)


def _break(cause: str, summary: str, expected: object, observed: object) -> Problem:
    return fail(cause, summary, expected, observed, aspect=cause)


def _on(priorities: list[int]) -> str:
    return f"priority {listed(priorities, 8)}" if priorities else "no priority"


@check(
    "roce.chain",
    on="rail",
    about="roce",
    needs=["qos", "ecn", "switches"],
    covers="the NIC's trust and PFC",
    in_lines=r"trust state|^\s*enabled",
)
def chain(node: Node, port: Port) -> Results:
    """NCCL's traffic class gives a DSCP, which the NIC and its switch port both trust and map to one
    priority, on which both have PFC and ECN. Each hop that breaks fails. With `fabric_roce_lossy`, PFC is not
    asked for. If no node sets a traffic class it only warns, since jobs may set it themselves. Without
    the NIC's tool, the other hops are still judged: against the intended class and priority if those are
    known, and otherwise against the peers."""
    if not node.declared.rails and any(other["link_layer"] == "InfiniBand" for _, other in node.rails):
        return  # An Ethernet port among these is itself the fault.
    if roce := port["roce"]:
        yield from or_pass(breaks(node, port, roce))
    elif port["link_layer"] == "Ethernet" and (not (vendor := vendor_of(port)) or vendor.has_gids):
        yield unread("RoCE settings", "qos", node.gap("ports", port["device"]), "they were not gathered")


def breaks(node: Node, port: Port, roce: Roce) -> list[Problem]:
    """After a break the intended class is followed, so that one run shows everything that needs fixing."""
    qos, wanted = roce["qos"], wanted_class(node)
    if qos is None or qos["trust"] is None:
        return _around_the_nic(node, port, roce)
    if (level := tagged_priority(node, port, roce)) is not None:
        return [*_at_nic(node, roce, level), *_at_switch(node, port, RoceClass(0, level), "pcp")]
    found = class_of(node, roce) or 0
    priority = nic_priority(roce, found // 4)
    if priority is not None and (found or priority == wanted.priority or node.declared.roce_lossy):
        own = RoceClass(found, priority)
        rest = [*_at_nic(node, roce, priority), *_at_switch(node, port, own, "dscp")]
        declared = node.declared.roce_priority is not None or node.declared.traffic_class is not None
        if own == wanted or not (declared or any(problem.status == "fail" for problem in rest)):
            return rest
    at_node = [*_class(node, roce, wanted), *nic_breaks(node, roce, wanted)]
    return [*at_node, *_at_switch(node, port, wanted, "dscp")]


def _around_the_nic(node: Node, port: Port, roce: Roce) -> list[Problem]:
    """The other hops can still be judged, unless this rail may have a class of its own."""
    found, wanted = class_of(node, roce), wanted_class(node)
    own_class = is_on_a_vlan(port) or (found and found // 4 != wanted.dscp)
    known, hops = not own_class and not class_is_guessed(node), list[Problem]()
    # Where the class is a guess, a rail can still lack what its peers have.
    if known or (not own_class and on_most_rails(node, "class")):
        hops += _class(node, roce, wanted)
    if known or (not own_class and found and wanted.priority in (on_most_rails(node, "ecn") or ())):
        hops += _ecn(node, roce, wanted.priority)
    if known:
        hops += _at_switch(node, port, wanted, "dscp")
    gap, why = node.gap("qos", port["name"]), "the NIC does not show what it trusts"
    return [unread("the NIC's QoS", "qos", gap, why, aspect="nic" if known else ""), *hops]


def nic_breaks(node: Node, roce: Roce, roce_class: RoceClass) -> list[Problem]:
    return [*_mapping(roce, roce_class), *_at_nic(node, roce, roce_class.priority)]


def _class(node: Node, roce: Roce, wanted: RoceClass) -> Iterator[Problem]:
    found = class_of(node, roce)
    if (found or 0) // 4 == wanted.dscp:
        return
    right = f"expected {wanted.traffic_class} (DSCP {wanted.dscp}, priority {wanted.priority})"
    if found is not None:
        where = (
            f"NCCL_IB_TC in {source_of(node, 'NCCL_IB_TC')}" if roce["forced_class"] is None else "the port"
        )
        summary = f"{where} gives class {found} (DSCP {found // 4}), {right}"
        yield _break("traffic_class", summary, wanted.traffic_class, found)
    elif node.declared.job_nccl_settings or node.declared.traffic_class or usual(node, "class is set"):
        yield _break(
            "traffic_class", f"NCCL_IB_TC is not set, so the class is 0, {right}", wanted.traffic_class, 0
        )
    else:
        summary = f"NCCL_IB_TC is not in /etc/nccl.conf, so unless jobs set it the class is 0, {right}"
        yield warn("traffic_class", summary, wanted.traffic_class, None, aspect="traffic_class")


def _mapping(roce: Roce, wanted: RoceClass) -> Iterator[Problem]:
    priority = nic_priority(roce, wanted.dscp)
    if roce["qos"] and roce["qos"]["trust"] == "pcp":
        yield _break(
            "nic_trust", "the NIC trusts PCP and its traffic has no VLAN tag, expected DSCP", "dscp", "pcp"
        )
    elif priority is None and roce["qos"] and not roce["qos"]["dscp_priorities"]:
        yield unread("the NIC's DSCP map", "qos", None, "the tool did not show it", aspect="nic_dscp_map")
    elif (priority or 0) != wanted.priority:
        summary = f"the NIC maps DSCP {wanted.dscp} to priority {priority or 0}, expected {wanted.priority}"
        yield _break("nic_dscp_map", summary, wanted.priority, priority or 0)


def _at_nic(node: Node, roce: Roce, priority: int) -> Iterator[Problem]:
    pfc = roce["qos"]["pfc_priorities"] if roce["qos"] else []
    if priority not in pfc and not node.declared.roce_lossy:
        yield _break(
            "nic_pfc", f"the NIC has PFC on {_on(pfc)}, and the traffic is on {priority}", [priority], pfc
        )
    yield from _ecn(node, roce, priority)


def _ecn(node: Node, roce: Roce, priority: int) -> Iterator[Problem]:
    ecn = roce["ecn"]
    if ecn is None and (gap := node.gap("ecn")):
        yield unread("the NIC's ECN", "ecn", gap, aspect="nic_ecn")
    elif ecn is None:
        yield not_installed("the NIC's ECN", "ecn", "this driver does not show it", aspect="nic_ecn")
    else:
        sides = {"send CNPs for": ecn["notifies"], "react to": ecn["reacts"]}
        if off := " or ".join(side for side, on in sides.items() if priority not in on):
            yield _break("nic_ecn", f"the NIC does not {off} ECN marks on priority {priority}", "on", "off")


def _at_switch(node: Node, port: Port, roce_class: RoceClass, trust: str) -> Iterator[Problem]:
    if far := node.far_ends.get(port["name"]):
        for problem in switch_breaks(far.port, roce_class, trust, node.declared.roce_lossy):
            summary = f"{far.host} {far.port['name']} {problem.summary}"
            yield problem if problem.topic else replace(problem, summary=summary)
    elif port["state"] != "down" and node.switch_trouble:
        yield unread("QoS at the switch", "switches", None, node.switch_trouble, aspect="switch")
    elif port["state"] != "down":
        yield not_installed("QoS at the switch", "switches", "its port was not read", aspect="switch")


def switch_breaks(port: SwitchPort, roce_class: RoceClass, trust: str, lossy: bool) -> Iterator[Problem]:
    """Each summary follows the port's name."""
    mapped = port["dscp_priorities"][roce_class.dscp] if port["dscp_priorities"] else None
    trusted, pfc, ecn = port["trust"], port["pfc_priorities"], port["ecn_priorities"]
    priority = roce_class.priority
    if trusted is not None and trust not in trusted:
        yield _break(
            "switch_trust", f"trusts {listed(trusted) or 'nothing'}, expected {trust}", trust, trusted
        )
    elif trust == "dscp" and mapped not in (None, priority):
        summary = f"maps DSCP {roce_class.dscp} to priority {mapped}, expected {priority}"
        yield _break("switch_dscp_map", summary, priority, mapped)
    if pfc is not None and priority not in pfc and not lossy:
        yield _break(
            "switch_pfc", f"has PFC on {_on(pfc)}, and the traffic is on {priority}", [priority], pfc
        )
    if ecn is not None and priority not in ecn:
        yield _break("switch_ecn", f"does not mark priority {priority} with ECN", [priority], ecn)
    read = {
        "trust": trusted is not None,
        "DSCP map": mapped is not None or trust not in (trusted or ()) or trust != "dscp",
        "PFC": pfc is not None or lossy,
        "ECN": ecn is not None,
    }
    if lacking := [name for name, known in read.items() if not known]:
        why = f"it did not show its {listed(lacking)}" if port["up"] else "its port was down"
        yield unread("QoS at the switch", "switches", None, why, aspect="switch")
