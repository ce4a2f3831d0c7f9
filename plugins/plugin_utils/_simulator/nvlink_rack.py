"""NVLink across a simulated rack: what IMEX says, and what can be wrong with a node's place in it."""

from __future__ import annotations

from .faults import fault
from .model import Cluster, Node

_LEGEND = """Connectivity Table Legend:
N - Never Connected
!V! - Version mismatch, communication disabled.
C - Connected - Ready for operation
"""


def _in_a_rack(node: Node) -> None:
    if node.imex is None:
        raise ValueError(f"{node.name} is in no NVLink domain")


@fault
def imex_stopped(node: Node) -> None:
    """The IMEX daemon is not running."""
    _in_a_rack(node)
    node.imex = "stopped"


@fault
def imex_outdated(node: Node) -> None:
    """The IMEX daemon is of another version than its rack's."""
    _in_a_rack(node)
    node.imex = "outdated"


@fault
def no_imex_channel(node: Node) -> None:
    """The node has no IMEX channel."""
    _in_a_rack(node)
    node.imex_channel = False


@fault
def other_clique(node: Node) -> None:
    """The node is in an NVLink partition of its own."""
    _in_a_rack(node)
    node.clique = 7


def can_share_memory(nodes: list[Node]) -> bool:
    return len({node.imex for node in nodes}) == 1 and all(
        node.imex != "stopped" and node.imex_channel for node in nodes
    )


def imex_ctl(cluster: Cluster, local: Node) -> str:
    rack = [node for node in cluster.nodes.values() if node.cluster_uuid == local.cluster_uuid]

    def is_up(node: Node) -> bool:
        return node.imex != "stopped" and any(nic.state != "down" for nic in node.nics)

    def cell(one: Node, other: Node) -> str:
        if not is_up(one) or not is_up(other):
            return "N" if is_up(one) else "I"
        return "C" if one.imex == other.imex else "!V!"

    lines = [_LEGEND, "Nodes:"]
    for index, node in enumerate(rack):
        address = f"* 192.0.2.{index + 1} *" if node is local else f"- 192.0.2.{index + 1}"
        version = ("570.172" if node.imex == "outdated" else node.driver) * is_up(node)
        state = "READY" if is_up(node) else "UNAVAILABLE"
        lines.append(
            f"Node #{index:<3} {address:<18} - {state:<20} - Version: {version} - Hostname: {node.name}"
        )
    lines += ["", " Nodes From\\To " + "".join(f"{index:<4}" for index in range(len(rack)))]
    lines += [
        f"{index:>8}       " + "".join(f"{cell(one, to):<4}" for to in rack) for index, one in enumerate(rack)
    ]
    return "\n".join([*lines, f"Domain State: {'UP' if all(map(is_up, rack)) else 'DEGRADED'}", ""])
