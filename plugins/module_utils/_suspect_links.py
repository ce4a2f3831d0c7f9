"""Which links of a swept subnet are worth the queries that cost too much to make of all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from ._chips import chassis_of, is_built_in
from ._subnet import Subnet, SubnetPort
from ._subnet_counters import errors_rose


def cabled_ports(subnet: Subnet) -> list[SubnetPort]:
    """All but the links inside a switch: to its aggregation node or router, and between its chips."""
    engines = {node["guid"] for node in subnet["nodes"] if is_built_in(node)}
    siblings = {guid: chips.keys() - {guid} for chips in chassis_of(subnet["nodes"]) for guid in chips}
    return [
        port
        for port in subnet["ports"]
        if not engines & {port["node_guid"], port["peer_guid"]}
        and port["peer_guid"] not in siblings.get(port["node_guid"], ())
    ]


def suspect_ends(subnet: Subnet, named: Collection[str | None]) -> list[tuple[int, SubnetPort]]:
    """Both ends of the links with rising errors, a low rate or a `named` port GUID, each with how many links
    are like it. The rarest come first, so that mixed generations do not crowd out the one bad link."""
    ports = {(port["node_guid"], port["port"]): port for port in cabled_ports(subnet)}
    links = [
        (port, ports[far])
        for near, port in ports.items()
        if (far := (port["peer_guid"] or "", port["peer_port"] or 0)) in ports and near < far
    ]
    # Links to hosts and links between switches may differ by design, so each is also held to its own kind.
    shapes = [(bool(a["guid"] or b["guid"]), a["lanes"] or 0, a["lane_gbps"] or 0.0) for a, b in links]
    counts = Counter(shapes)
    ranked = sorted(counts, key=lambda shape: (counts[shape], shape[1:]), reverse=True)
    usual = {to_host: next(shape for shape in ranked if shape[0] == to_host) for to_host, *_ in ranked}
    suspects = []
    for link, shape in zip(links, shapes):
        if any(errors_rose(end["counters"]) or end["guid"] in named for end in link):
            suspects.append((1, link))
        elif any(shape[1] < lanes or shape[2] < gbps for _, lanes, gbps in (ranked[0], usual[shape[0]])):
            suspects.append((counts[shape], link))
    return [(alike, end) for alike, link in sorted(suspects, key=lambda suspect: suspect[0]) for end in link]
