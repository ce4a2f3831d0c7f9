"""Cables against the plan or, without one, against the neighbours' rails."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._text import short_host
from .._model.fabric.cabling import Cabling, PlannedCable, PlannedEnd
from .._model.fabric.evidence import port_id, split_key
from .._model.fabric.graph import Fabric
from .._node.ends import known, short_name
from .._node.registry import PASS, Problem, Results, check, fail, good, left_out, unknown, warn
from .._node.wording import counted, listed


class _Stray(NamedTuple):
    key: str
    rail: int
    host: str
    leaf: str
    wanted: str


def _swap(fabric: Fabric, one: str, other: str, crosses: bool, basis: str) -> Iterator[Problem]:
    """Two ports, each of which is where the other belongs."""
    first, second = sorted((one, other))
    places = {key: fabric.end(fabric.peer(key) or "") for key in (first, second)}
    ports = " and ".join(map(short_name, places.values()))
    step = f"Once the nodes on them are idle, swap the cables in {ports}."
    for key, partner in ((first, second), (second, first)):
        found, wanted = short_name(places[key]), short_name(places[partner])
        details = {"ends": [fabric.end(key), places[key]], "group": f"{first}+{second}", "next_step": step}
        yield (fail if crosses else warn)(
            "swapped_cables", f"it is on {found}, expected {wanted} {basis}", wanted, found, **details
        )


@check("topology.rail_alignment", on="fabric", about="cabling", needs=["sweep", "lldp"], by_part=True)
def rail_alignment(fabric: Fabric, cabling: Cabling) -> Results:
    """Where no plan covers it, each rail lands on the same leaf as that rail of its neighbours. Two cables
    that are swapped fail, and so does one on another rail's leaf. Any other leaf warns, as do
    neighbours that disagree with no majority."""
    strays = []
    for name, norm in cabling.norms.items():
        node = fabric.nodes[name]
        leaves = fabric.leaves_of(node)
        keys = {rail: fabric.key_for(port) or "" for rail, port in node.rails if rail in leaves}
        yield from (good(key, counted=False) for key in keys.values() if key in cabling.partners)
        keys = {rail: key for rail, key in keys.items() if key not in cabling.partners}
        if norm.alone:
            if keys and sum(fabric.adapters_on[leaf] for leaf in {*leaves.values()}) > len(leaves) > 1:
                why = "no peer in this run shares its leaves"
                yield left_out("rail alignment", None, why, ends=[known(node=name)])
            continue
        for rail, key in keys.items():
            if rail in norm.undecided:
                why = "its leaf differs from its neighbours', and they are too few to tell which is right"
                step = "Validate the whole fleet, or give fabric_cable_plan."
                yield unknown("rail alignment", why, required=True, ends=[fabric.end(key)], next_step=step)
            elif leaves[rail] != norm.leaves[rail]:
                strays.append(_Stray(key, rail, name, leaves[rail], norm.leaves[rail]))
            elif rail in norm.disputed:
                here, there = fabric.names[leaves[rail]], fabric.names[norm.disputed[rail]]
                summary = f"rail {rail} is on {here}, and as many neighbours have it on {there}"
                yield warn("rails_disagree", summary, there, here, ends=[fabric.end(key)])
            else:
                yield good(key)
    serves = {(leaf, rail) for norm in cabling.norms.values() for rail, leaf in norm.leaves.items()}
    yield from _misplaced(fabric, strays, serves)


def _misplaced(fabric: Fabric, strays: list[_Stray], serves: set[tuple[str, int]]) -> Results:
    while strays:
        stray = strays.pop(0)
        partners = [other for other in strays if (other.leaf, other.wanted) == (stray.wanted, stray.leaf)]
        if partners:
            partner = min(partners, key=lambda other: other.host != stray.host)
            strays.remove(partner)
            yield from _swap(fabric, stray.key, partner.key, True, "like its neighbours")
            continue
        crosses = (stray.leaf, stray.rail) not in serves and any(leaf == stray.leaf for leaf, _ in serves)
        ends = [fabric.end(stray.key), fabric.end(fabric.peer(stray.key) or "")]
        wanted = fabric.names[stray.wanted]
        summary = (
            f"it is on {short_name(ends[1])}, expected {wanted} like rail {stray.rail} of its neighbours"
        )
        yield (fail if crosses else warn)("moved_cable", summary, wanted, short_name(ends[1]), ends=ends)


def _bad_row(why: str, aspect: str) -> Problem:
    return unknown("the cable plan", why, "cable_plan_unusable", required=True, aspect=aspect)


@check("topology.plan", on="fabric", about="plan", needs=["cable_plan"])
def plan(fabric: Fabric, cabling: Cabling) -> Results:
    """The cable plan can be compared with the fabric. A port that its device does not have, two rows for one
    port, or a name that no switch has makes the run incomplete. Rows about other fabrics are counted."""
    if not cabling.planned or not fabric.subnets:
        if cabling.planned and not fabric.rails:
            yield _bad_row("no fabric was seen to compare it with", "")
        return
    first_use: dict[str, PlannedCable] = {}
    misnamed: dict[str, str] = {}
    for planned in cabling.planned:
        row, keys = planned.cable["row"], {end.key for end in planned.ends}
        for end, other in (planned.ends, planned.ends[::-1]):
            first = first_use.setdefault(end.key, planned) if end.key else planned
            if end.error and not end.lost:
                yield _bad_row(f"{row}: {end.error}", f"{row} {end.device}")
            elif {each.key for each in first.ends} != keys:
                why = f"{row} contradicts {first.cable['row']} about {end.device} {end.port}"
                yield _bad_row(why, f"{row} {end.device}")
            elif not end.key and not end.host and fabric.on_switch(fabric.peer(other.key)):
                misnamed.setdefault(end.device, f"{row} names {end.device}, but no switch has that name")
    for device, why in misnamed.items():
        yield _bad_row(f"{why}: correct it, or give fabric_node_name_map", device)
    unseen = [planned.cable["row"] for planned in cabling.planned if not any(end.key for end in planned.ends)]
    if len(unseen) == len(cabling.planned):
        yield _bad_row("none of its devices is in this fabric", "")
    elif unseen:
        why = f"neither end is in this fabric: {listed(unseen, 3)}"
        yield left_out(f"{counted(len(unseen), 'row')} of the cable plan", None, why)
    else:
        yield PASS


def _lower_first(fabric: Fabric, planned: PlannedCable) -> list[PlannedEnd]:
    def height(end: PlannedEnd) -> tuple[bool, bool, int]:
        guid = split_key(end.key)[0] if end.key else ""
        return not end.key, fabric.is_switch(guid), -fabric.adapters_on[guid]

    return sorted(planned.ends, key=height)


@check("topology.cable", on="fabric", about="plan", needs=["cable_plan"], by_part=True)
def cable(fabric: Fabric, cabling: Cabling) -> Results:
    """Each planned cable is where the plan says. One that is missing, or moved or swapped to another switch,
    fails. On another port of the same switch it warns, as it does when its adapter is outside the run."""
    if not fabric.subnets:
        return
    done, exist = set[str](), _known_to_exist(fabric, cabling) if cabling.planned else set[str]()
    for planned in cabling.planned:
        near, far = _lower_first(fabric, planned)
        if near.key and far.lost and fabric.is_dark(near.key):
            yield _towards_lost_nic(fabric, near.key, far, planned)
        if not near.key or near.key in done or near.error or far.error or cabling.partners[near.key] != far:
            continue
        if {*cabling.link_states.get(near.host or far.host or "", ())} == {"down"}:
            continue  # The node is off, and took its links with it.
        done.add(near.key)
        actual, basis = fabric.peer(near.key), f"as in {planned.cable['row']} of the plan"
        ours = near.key in fabric.rails or all(fabric.on_switch(end.key) for end in (near, far))
        if not far.key:
            yield from _towards_unseen_device(fabric, near.key, far, basis, exist)
        elif actual == far.key:
            yield good(near.key, far.key)
        elif (
            actual
            and (intruder := fabric.peer(far.key)) in cabling.partners
            and cabling.partners[intruder].key == actual
        ):
            done |= {intruder, actual}
            crosses = ours and not _same_device(actual, far.key)
            yield from _swap(fabric, near.key, intruder, crosses, "as planned")
        else:
            yield from _moved_or_missing(fabric, near.key, far.key, ours, basis)


def _towards_lost_nic(fabric: Fabric, near: str, far: PlannedEnd, planned: PlannedCable) -> Problem:
    """A run without that node sees only the dark port, and this one can say what explains it."""
    wanted, ends = f"{far.device} {far.port}", [fabric.end(near), known(node=far.host, device=far.port)]
    summary = f"its cable to {wanted}, as in {planned.cable['row']} of the plan, leads to a NIC that is gone"
    return warn("link_down", summary, wanted, None, ends=ends)


def _same_device(one: str, other: str) -> bool:
    return split_key(one)[0] == split_key(other)[0]


def _moved_or_missing(fabric: Fabric, near: str, far: str, ours: bool, basis: str) -> Results:
    if not fabric.peer(near) and fabric.on_switch(near) and fabric.peer(far):
        near, far = far, near  # It is the other end that moved.
    actual, wanted = fabric.peer(near), short_name(fabric.end(far))
    if actual:
        found = fabric.end(actual)
        report = fail if ours and not _same_device(actual, far) else warn
        summary = f"it is on {short_name(found)}, expected {wanted} {basis}"
        yield report("moved_cable", summary, wanted, short_name(found), ends=[fabric.end(near), found])
    elif fabric.is_dark(near) or fabric.is_dark(far):
        cause = "uplink_missing" if fabric.on_switch(near) else "link_down"
        summary = f"its cable to {wanted} is missing or down, expected {basis}"
        yield (fail if ours else warn)(cause, summary, wanted, None, ends=[fabric.end(near), fabric.end(far)])


def _known_to_exist(fabric: Fabric, cabling: Cabling) -> set[str]:
    """The inventory's hosts outside the run, and the plan's devices of which some cable has a link."""
    up = {key for key, port in fabric.ports.items() if port["state"] == "active" or fabric.peer(key)}
    linked = (end.device for key, end in cabling.partners.items() if key in up and not end.key)
    return {*map(short_host, (*fabric.left_out, *linked))}


def _towards_unseen_device(
    fabric: Fabric, near: str, far: PlannedEnd, basis: str, exist: set[str]
) -> Results:
    """The plan's other end is a host outside the run, or a switch that is gone."""
    wanted, end, actual = f"{far.device} {far.port}", fabric.end(near), fabric.peer(near)
    if actual in fabric.owners and not far.host:
        summary = f"this cable is where {wanted} is expected, {basis}"
        yield warn("unexpected_cable", summary, wanted, "a cable", ends=[fabric.end(actual), end])
    if not fabric.is_dark(near):
        yield from [good(near, far.host or far.device, counted=False)] if actual else []
        return
    summary = f"its cable to {wanted} is missing or down, expected {basis}"
    if near in fabric.rails:
        ends = [end, known(switch=far.device, port=port_id(far.port))]
        yield fail("link_down", summary, wanted, None, ends=ends)
    elif far.host:
        yield warn("link_down", summary, wanted, None, ends=[known(node=far.host, device=far.port), end])
    elif near not in fabric.owners:
        ends = [end, known(description=far.device)]
        if short_host(far.device) in exist:
            yield warn("link_down", summary, wanted, None, ends=ends)
        else:
            yield warn("planned_device_absent", summary, wanted, None, ends=ends, group=far.device)


@check("topology.unexpected_cable", on="fabric", about="cabling", needs=["cable_plan"], by_part=True)
def unexpected_cable(fabric: Fabric, cabling: Cabling) -> Results:
    """Every cable is in the plan, at the switches and for the kinds of link that the plan covers. One that
    is not warns."""
    covered = {(split_key(key)[0], fabric.on_switch(other.key)) for key, other in cabling.partners.items()}
    if not covered:
        return
    for link in fabric.links:
        if any((split_key(key)[0], link.kind == "switches") in covered for key in link.keys):
            if any(key in cabling.partners for key in link.keys):
                yield good(*link.keys)
            else:
                summary = "this cable is not in the plan"
                yield warn("unexpected_cable", summary, None, "a cable", ends=fabric.ends(link))
