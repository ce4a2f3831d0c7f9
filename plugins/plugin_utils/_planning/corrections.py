"""From findings to the module options that correct a node, and to what is not safe to change yet."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._tools.rdma_sysfs import Port, Roce
from ...module_utils._vendors.known import vendor_of
from .._checks.runner import Outcome
from .._node.checks.nccl_settings import is_ours_to_change
from .._node.checks.pcie_routing import peer_to_peer_bridges
from .._node.checks.roce_chain import nic_breaks, switch_breaks
from .._node.checks.roce_tuning import peers_buffers
from .._node.finding import Diagnosis, Finding
from .._node.node import Node
from .._node.registry import check_of
from .._node.roce import class_is_guessed, roce_rails, tagged_priority, usual, wanted_class, wanted_mtu

# For each module, the options of each of its calls.
Corrections = dict[str, list[dict[str, Any]]]
DISRUPTIVE = ("nic_qos", "nic_mtu", "pcie_acs")
_OF_QOS = ("nic_trust", "nic_dscp_map", "nic_pfc", "nic_ecn")
# Their findings have the right value, or None where it is not known.
_OF_LOSSLESSNESS, _OF_DCQCN = ("nic_buffer", "nic_extra_pfc"), ("nic_dcqcn", "cnp_priority")
_NEEDED_TO_SEE = {
    "nic_qos": ("the NIC's QoS", "RoCE settings"),
    "nccl_conf": ("NCCL's settings",),
    "pcie_acs": ("ACS",),
}
_CORRECTED_BY = {
    **dict.fromkeys((*_OF_QOS, *_OF_LOSSLESSNESS), "nic_qos"),
    **dict.fromkeys(_OF_DCQCN, "nic_dcqcn"),
    "nic_mtu": "nic_mtu",
    "acs_enabled": "pcie_acs",
    "gpudirect_missing": "gpudirect",
    "memlock_limit": "memlock_limit",
}
_OF_SWITCHES = (
    *("switch_trust", "switch_dscp_map", "switch_pfc", "switch_ecn", "switch_mtu", "pfc_watchdog"),
    *("switch_cnp_priority", "switch_ecn_thresholds"),
)
_QOS_SOURCES = ("ecn", "lldp", "switches")  # Sources that a validation can do without.
_SWITCHES_FIRST = "the switches are not ready for it: run their commands first"


@dataclass
class NodePlan:
    calls: Corrections = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)  # Each says what, and why.
    closes: list[str] = field(default_factory=list)  # The findings that must be gone afterwards.


def for_nodes(outcome: Outcome, kinds: Collection[str], waived: Collection[str]) -> dict[str, NodePlan]:
    """Only what a check has found is touched. What is waived is left, and still stands in a change's way."""
    by_host: dict[str | None, list[Finding]] = {}
    for finding in outcome.findings:
        obstacle = _is_of_a_bad_rail(finding) or finding["cause"].startswith("switch_")
        if finding["status"] != "unknown" and (obstacle or finding["id"] not in waived):
            by_host.setdefault(finding["host"], []).append(finding)
    at_uplinks = {f["cause"] for f in by_host.get(None, ()) if check_of(f["check"]).about == "roce"}
    plans = {
        host: _Corrector(node, by_host[host], at_uplinks, kinds).plan()
        for host, node in outcome.fabric.nodes.items()
        if host in by_host
    }
    return {host: plan for host, plan in plans.items() if plan.calls or plan.withheld}


def unread(outcome: Outcome, kinds: Collection[str]) -> list[str]:
    """The nodes and switches of which it cannot be said that nothing is left to correct."""
    topics = {topic for kind in kinds for topic in _NEEDED_TO_SEE.get(kind, ())}
    gaps = [f for f in outcome.findings if (f["required"] or f["topic"] in topics) and not f.get("skipped")]
    fabric, blind = outcome.fabric, {f["host"] for f in gaps if f.get("source") != "switches"}
    names = [host for host in fabric.hosts if host not in fabric.nodes or host in blind]
    switches = [switch["host"] for switch in fabric.evidence["switches"] if not switch["facts"]]
    return names + switches or list(dict.fromkeys(finding["topic"] or finding["check"] for finding in gaps))


def faults_left(diagnoses: Sequence[Diagnosis], outcome: Outcome, plans: Mapping[str, NodePlan]) -> list[str]:
    """What will still fail, be set wrongly on a switch, or be unseen when every call has been made."""
    findings = {finding["id"]: finding for finding in outcome.findings}

    def is_left(diagnosis: Diagnosis) -> bool:
        every = [findings[name] for name in diagnosis["findings"] if name in findings]
        roots = [finding for finding in every if finding["cause"] == diagnosis["cause"]] or every
        return not all(_is_corrected(f, plans.get(f["host"] or "", NodePlan()).calls) for f in roots)

    faults = (d for d in diagnoses if d["status"] == "fail" or d["cause"] in _OF_SWITCHES)
    optional = (f for f in outcome.findings if not f["required"] and not f.get("skipped"))
    unseen = (finding for finding in optional if finding.get("source") in _QOS_SOURCES)
    return [
        *(diagnosis["summary"] for diagnosis in faults if is_left(diagnosis)),
        *dict.fromkeys(f"Not read: {finding['topic']}. {finding['next_step']}" for finding in unseen),
    ]


def _is_corrected(finding: Finding, calls: Corrections) -> bool:
    name = "NCCL_IB_TC" if finding["cause"] == "traffic_class" else finding["id"].rpartition(":")[2]
    of_nccl = any(name in call["settings"] for call in calls.get("nccl_conf", ()))
    return of_nccl or (_CORRECTED_BY.get(finding["cause"]) in calls and _has_its_value(finding))


def _has_its_value(finding: Finding) -> bool:
    if finding["cause"] not in (*_OF_LOSSLESSNESS, *_OF_DCQCN):
        return True
    return finding["expected"] is not None and check_of(finding["check"]).about != "traffic"


def without_qos(calls: Corrections) -> Corrections:
    """A class must not move ahead of the NICs that are to carry it."""
    if "nic_qos" not in calls or "nccl_conf" not in calls:
        return calls
    [call] = calls["nccl_conf"]
    settings = {name: value for name, value in call["settings"].items() if name != "NCCL_IB_TC"}
    return {**calls, "nccl_conf": [{"settings": settings}]}


@dataclass
class _Corrector:
    node: Node
    findings: Sequence[Finding]
    at_uplinks: set[str]
    kinds: Collection[str]
    withheld: list[str] = field(default_factory=list)

    def plan(self) -> NodePlan:
        causes = {finding["cause"] for finding in self.findings}
        bridges = [bridge["address"] for bridge in peer_to_peer_bridges(self.node)]
        qos, new_class = self._qos_changes()
        settings = self._nccl_settings() | new_class if "nccl_conf" in self.kinds else {}
        calls: Corrections = {
            "nic_qos": qos,
            "nic_dcqcn": list(self._dcqcn()),
            "nic_mtu": list(self._mtus()) if "nic_mtu" in self.kinds else [],
            "pcie_acs": [{"bridges": bridges}] * ("acs_enabled" in causes),
            "gpudirect": [{}] * ("gpudirect_missing" in causes),
            "memlock_limit": [{}] * ("memlock_limit" in causes),
            "nccl_conf": [{"settings": settings}] * bool(settings),
        }
        chosen = {kind: theirs for kind, theirs in calls.items() if theirs and kind in self.kinds}
        # A session keeps the locked-memory limit with which it began.
        seen = (
            f
            for f in self.findings
            if check_of(f["check"]).seen == "at_once" and f["cause"] != "memlock_limit"
        )
        closes = (
            [] if self.withheld else [finding["id"] for finding in seen if _is_corrected(finding, chosen)]
        )
        return NodePlan(chosen, list(dict.fromkeys(self.withheld)), closes)

    def _right_values(self, port: Port, *causes: str) -> dict[str, Any]:
        """By the aspect of the rail's findings."""
        theirs = (f for f in self.findings if f["device"] == port["name"] and f["cause"] in causes)
        return {f["id"].rpartition(":")[2]: f["expected"] for f in theirs if _has_its_value(f)}

    def _dcqcn(self) -> Iterator[dict[str, Any]]:
        for port, _ in self._rails_with(*_OF_DCQCN):
            parameters = self._right_values(port, *_OF_DCQCN)
            if parameters and (why := _why_by_hand([port])):
                self.withheld += [f"DCQCN is not set: {why}"] * ("nic_dcqcn" in self.kinds)
            elif parameters and port["interface"]:
                yield {"interface": port["interface"]["name"], "parameters": parameters}

    def _rails_with(self, *causes: str) -> list[tuple[Port, Roce]]:
        devices = {finding["device"] for finding in self.findings if finding["cause"] in causes}
        return [(port, roce) for port, roce in roce_rails(self.node) if port["name"] in devices]

    def _qos_changes(self) -> tuple[list[dict[str, Any]], dict[str, str | None]]:
        """The class is the whole node's, so a new one needs every rail to be ready for it."""
        node, roce_class = self.node, wanted_class(self.node)
        new_class = (
            "nccl_conf" in self.kinds
            and is_ours_to_change(node, "NCCL_IB_TC")
            and any(roce["forced_class"] is None for _, roce in self._rails_with("traffic_class"))
        )
        rails = [
            (port, roce)
            for port, roce in self._rails_with(*_OF_QOS, *_OF_LOSSLESSNESS)
            if self._right_values(port, *_OF_QOS, *_OF_LOSSLESSNESS)
        ]
        if new_class:
            rails = [
                (port, roce)
                for port, roce in roce_rails(node)
                if (port, roce) in rails
                or any(p.status == "fail" for p in nic_breaks(node, roce, roce_class))
            ]
        if not new_class and not (rails and "nic_qos" in self.kinds):
            return [], {}
        if why := self._why_withheld(rails, new_class):
            self.withheld.append(
                f"class {roce_class.traffic_class} on priority {roce_class.priority} is not set: {why}"
            )
            return [], {}
        calls = [
            _qos(node, port, roce, self._right_values(port, *_OF_LOSSLESSNESS))
            for port, roce in rails
            if port["interface"]
        ]
        return calls, {"NCCL_IB_TC": str(roce_class.traffic_class)} if new_class else {}

    def _why_withheld(self, rails: list[tuple[Port, Roce]], new_class: bool) -> str | None:
        node, roce_class = self.node, wanted_class(self.node)
        if why := _why_by_hand([port for port, _ in rails]):
            return why
        if class_is_guessed(node):
            return "railcheck only guessed these values. Declare fabric_roce_priority, or fabric_roce_lossy"
        if any(tagged_priority(node, port, roce) not in (None, roce_class.priority) for port, roce in rails):
            return f"the priority comes from a VLAN tag, so set NCCL_IB_SL={roce_class.priority} first"
        if rails and "nic_qos" not in self.kinds:
            return "it needs nic_qos, which fabric_configure_kinds leaves out"
        unready = self.at_uplinks - {"switch_mtu"} or any(
            problem.status == "fail"
            for far in node.far_ends.values()
            for problem in switch_breaks(far.port, roce_class, "dscp", node.declared.roce_lossy)
        )
        moves = new_class or self._rails_with("nic_trust", "nic_dscp_map")
        return _SWITCHES_FIRST if moves and unready else None

    def _mtus(self) -> Iterator[dict[str, Any]]:
        wanted, narrow = wanted_mtu(self.node) or 0, self._rails_with("switch_mtu")
        for port, roce in self._rails_with("nic_mtu"):
            if not (interface := port["interface"]):
                continue
            lowering = wanted < (interface["mtu"] or 0)
            if lowering and not self.node.declared.mtu:
                self.withheld.append(f"the MTU is not lowered to {wanted} unless you set fabric_mtu")
            elif not lowering and ((port, roce) in narrow or "switch_mtu" in self.at_uplinks):
                self.withheld.append(f"an MTU of {wanted} is not set: {_SWITCHES_FIRST}")
            else:
                yield {"interface": interface["name"], "mtu": wanted}

    def _nccl_settings(self) -> dict[str, str | None]:
        settings = {
            name: None if finding["expected"] is None else str(finding["expected"])
            for finding in self.findings
            if check_of(finding["check"]).about == "nccl_settings"
            if is_ours_to_change(self.node, name := finding["id"].rpartition(":")[2])
        }
        # The filter may be what keeps jobs off a bad rail, and values from a broken node would outlive it.
        if any(map(_is_of_a_bad_rail, self.findings)):
            for name in sorted(settings.keys() & {"NCCL_IB_HCA", "NCCL_IB_GID_INDEX"}):
                self.withheld.append(f"{name} is not changed until the node's rails are fixed")
                del settings[name]
        return settings


def _why_by_hand(ports: Sequence[Port]) -> str | None:
    """Other makers' tools change the card's firmware, and what it takes to put a value back is not known."""
    for port in ports:
        if (maker := vendor_of(port)) and not maker.is_configured:
            return (
                f"railcheck does not change {maker.name}'s NICs, and validate_fabric names the tool that does"
            )
    return None


def _is_of_a_bad_rail(finding: Finding) -> bool:
    of_link = check_of(finding["check"]).about == "link"
    return finding["cause"] in ("rail_missing", "roce_gid") or (of_link and finding["status"] == "fail")


def _qos(node: Node, port: Port, roce: Roce, right: Mapping[str, Any]) -> dict[str, Any]:
    """All of the QoS settings, since they must all come back after a reboot. Other lossless priorities
    stay, unless they are the fault."""
    roce_class, pfc = wanted_class(node), roce["qos"]["pfc_priorities"] if roce["qos"] else []
    pfc, common = right.get("pfc", pfc), usual(node, "pfc") or ()
    if roce_class.priority not in pfc:
        pfc = list(common) if roce_class.priority in common else [*pfc, roce_class.priority]
    buffers = peers_buffers(node, roce_class.priority) if "buffer" in right else None
    return {
        "interface": port["interface"] and port["interface"]["name"],
        "priority": roce_class.priority,
        **({"dscp": roce_class.dscp} if tagged_priority(node, port, roce) is None else {}),
        **({} if node.declared.roce_lossy and "pfc" not in right else {"pfc": pfc}),
        **({"priority_buffers": [*buffers[0]], "buffer_bytes": [*buffers[1]]} if buffers else {}),
        **({"ecn": True} if roce["ecn"] else {}),
    }
