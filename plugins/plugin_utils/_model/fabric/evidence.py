"""What was measured of the fabric as a whole, and what is remembered of it from earlier runs."""

from __future__ import annotations

import re
from typing import Any, TypedDict

from ....module_utils._probe import Gap
from ....module_utils._subnet import FabricEvent, PortId, Subnet, SubnetNode
from ....module_utils._switches.facts import SwitchFacts
from ....module_utils._tools.ibdiagnet import Summary
from ..compliance import Waiver
from ..evidence import Counts
from ..files import FORMAT
from .cable_plan import Cable

# A host's link that has been gone for this long was removed on purpose. One between switches is kept.
MEMORY_SECONDS = 7 * 86400
# Before the name of an Ethernet switch, in place of the GUID that it lacks.
ETHERNET = "ethernet:"


class SeenPort(TypedDict):
    time: float
    peer: str
    counts: Counts | None


class Memory(TypedDict):
    """Linked ports by `GUID/PORT`, their nodes by GUID, and each host's rails by name."""

    ports: dict[str, SeenPort]
    nodes: dict[str, SubnetNode]
    rails: dict[str, dict[str, str]]


class Visit(TypedDict):
    """One module call on one host."""

    module: str
    host: str
    guids: list[str]
    gaps: list[Gap]


class SwitchEvidence(TypedDict):
    host: str
    facts: SwitchFacts | None
    problem: str | None


class _UnderWay(TypedDict, total=False):
    unfinished: bool  # A step is still to come.


class FabricEvidence(_UnderWay):
    format: int
    time: float
    subnets: list[Subnet]
    events: list[FabricEvent] | None
    ibdiagnet: list[Summary]
    switches: list[SwitchEvidence]
    visits: list[Visit]
    gaps: list[Gap]
    drained: dict[str, str]  # By host, the scheduler's reason.
    last_seen: Memory


class Intent(TypedDict):
    """What the user's files say."""

    cables: list[Cable] | None
    node_names: dict[str, str]
    baselines: list[dict[str, Any]]
    waivers: list[Waiver]


def no_intent() -> Intent:
    return Intent(cables=None, node_names={}, baselines=[], waivers=[])


def no_memory() -> Memory:
    return Memory(ports={}, nodes={}, rails={})


def nothing_yet(time: float, last_seen: Memory | None = None) -> FabricEvidence:
    return FabricEvidence(
        format=FORMAT,
        time=time,
        subnets=[],
        events=None,
        ibdiagnet=[],
        switches=[],
        visits=[],
        gaps=[],
        drained={},
        last_seen=last_seen or no_memory(),
    )


def visit_gaps(evidence: FabricEvidence, source: str) -> list[Gap]:
    return [gap for visit in evidence["visits"] for gap in visit["gaps"] if gap["source"] == source]


def port_key(guid: str, port: PortId) -> str:
    return f"{guid}/{port}"


def port_id(text: str) -> PortId:
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,8}", text) else text


def split_key(key: str) -> tuple[str, PortId]:
    guid, _, port = key.partition("/")
    return guid, port_id(port)


def is_ethernet(guid_or_key: str) -> bool:
    """Whether it is of a device that only LLDP has shown. Silence proves nothing there."""
    return guid_or_key.startswith(ETHERNET)


def remember(
    evidence: FabricEvidence,
    rails: dict[str, dict[str, str]],
    earlier: Memory | None = None,
    uplinks: bool = True,
) -> Memory:
    """Today's links, and the earlier ones of which neither end has found another partner. Counters move on
    only where there was a verdict: on these hosts' rails and, with `uplinks`, on all but other hosts'."""
    earlier = earlier or evidence["last_seen"]
    live = [subnet for subnet in evidence["subnets"] if subnet["source"] != "file"]
    linked = {
        port_key(port["node_guid"], port["port"]): SeenPort(
            time=evidence["time"],
            peer=port_key(port["peer_guid"], port["peer_port"]),
            counts=port["counters"]["second"] if port["counters"] else None,
        )
        for subnet in live
        for port in subnet["ports"]
        if port["peer_guid"] and port["peer_port"] is not None
    }
    nodes = earlier["nodes"] | {node["guid"]: node for subnet in live for node in subnet["nodes"]}
    switches = {guid for guid, node in nodes.items() if node["kind"] == "switch"}
    ours = {key for names in rails.values() for key in names.values()}
    theirs = {key for host, names in earlier["rails"].items() if host not in rails for key in names.values()}

    def stands(key: str, seen: SeenPort) -> bool:
        now, ends = linked.get(key), {key, seen["peer"]}
        recent = evidence["time"] - seen["time"] < MEMORY_SECONDS
        if now is None:
            return seen["peer"] not in linked and (
                recent or all(split_key(end)[0] in switches for end in ends)
            )
        judged = not ends.isdisjoint(ours) or (uplinks and ends.isdisjoint(theirs))
        overtaken = seen["time"] > now["time"] and seen != evidence["last_seen"]["ports"].get(key)
        unjudged = (not judged or now["counts"] is None) and seen["counts"] is not None and recent
        return now["peer"] == seen["peer"] and (overtaken or unjudged)

    ports = linked | {key: seen for key, seen in earlier["ports"].items() if stands(key, seen)}
    in_use = {split_key(key)[0] for key in ports}
    return Memory(
        ports=ports,
        nodes={guid: node for guid, node in nodes.items() if guid in in_use},
        rails={
            host: names for host, names in (earlier["rails"] | rails).items() if ports.keys() & names.values()
        },
    )
