"""The subnet manager, and the ports that it should have set up."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ...module_utils._subnet import Manager, Subnet
from .._model.fabric.cabling import Cabling
from .._model.fabric.evidence import is_ethernet, visit_gaps
from .._model.fabric.graph import Fabric, key_of
from .._node.ends import known, short_name
from .._node.finding import End
from .._node.registry import PASS, Results, check, fail, good, unread, warn
from .._node.wording import counted, listed
from .topology import unswept


def _subnet_end(fabric: Fabric, subnet: Subnet) -> End:
    """A subnet has no name, so it goes by the first of its switches."""
    names = sorted(fabric.names[node["guid"]] for node in subnet["nodes"] if node["kind"] == "switch")
    return known(description=f"the subnet of {names[0]}" if names else "a subnet without switches")


def _masters(subnet: Subnet) -> list[Manager]:
    return [manager for manager in subnet["managers"] or [] if manager["state"] == "master"]


def _where(fabric: Fabric, manager: Manager) -> str:
    if manager["guid"] in fabric.names:
        return fabric.names[manager["guid"]]
    key = next((key for key, port in fabric.ports.items() if port["guid"] == manager["guid"]), None)
    return short_name(fabric.end(key)) if key else manager["guid"]


@check("subnet.manager", on="fabric", about="subnet", needs=["sweep"], by_part=True)
def manager(fabric: Fabric, cabling: Cabling) -> Results:
    """Each subnet has exactly one master subnet manager. None, or several, fails. Links stay active without
    one, until the next change."""
    for subnet in fabric.infiniband:
        masters, ends = _masters(subnet), [_subnet_end(fabric, subnet)]
        if subnet["managers"] is None:
            gaps = [gap for gap in subnet["gaps"] if gap["source"] == "managers"]
            why = f"the {subnet['source']} does not show it"
            yield unswept(fabric, "the subnet manager", gaps, why, ends=ends)
        elif not masters:
            others = listed(f"{_where(fabric, other)} is {other['state']}" for other in subnet["managers"])
            summary = "no master subnet manager answers, expected one" + (f"; {others}" if others else "")
            yield fail("no_subnet_manager", summary, 1, 0, ends=ends)
        elif len(masters) > 1:
            places = listed(_where(fabric, master) for master in masters)
            summary = f"{len(masters)} subnet managers are master, expected one: {places}"
            yield fail("subnet_managers_disagree", summary, 1, len(masters), ends=ends)
        else:
            # A subnet has no name that lasts, so its pass stands for a cause, once every subnet was seen.
            whole = all(
                fabric.peer(key) for key, (_, port) in fabric.rails.items() if port["state"] != "down"
            )
            asked_all = not any(gap["source"] == "other_managers" for gap in subnet["gaps"])
            yield good(*["no_subnet_manager"] * whole, *["subnet_managers_disagree"] * (whole and asked_all))


@check("subnet.agreement", on="fabric", about="subnet", needs=["sweep"], by_part=True)
def agreement(fabric: Fabric, cabling: Cabling) -> Results:
    """Every active rail names the same subnet manager as the rest of its subnet. One that differs warns,
    since a handover during the run looks the same."""
    for subnet in fabric.infiniband:
        rails = [key for key in map(key_of, subnet["ports"]) if key in fabric.rails]
        named = {
            key: port["sm_lid"]
            for key in rails
            if (port := fabric.rails[key][1])["state"] == "active" and port["sm_lid"]
        }
        votes = Counter(named.values())
        masters = [master["lid"] for master in _masters(subnet) if master["lid"]]
        expected = masters[0] if len(masters) == 1 else max(votes, key=votes.__getitem__, default=None)
        for key, lid in named.items():
            if lid == expected:
                yield good(key)
            else:
                summary = f"it names LID {lid} as its subnet manager, expected {expected}"
                yield warn("subnet_managers_disagree", summary, expected, lid, ends=[fabric.end(key)])


@check(
    "subnet.port_state",
    on="fabric",
    about="subnet",
    needs=["sweep"],
    by_part=True,
    covers="the subnet's link states",
)
def port_state(fabric: Fabric, cabling: Cabling) -> Results:
    """No link is stuck in Init or Armed at either end. That fails, or warns for an adapter outside the
    run."""
    for link in (link for link in fabric.links if not is_ethernet(link.far["node_guid"])):
        states = link.near["state"], link.far["state"]
        stuck = next(filter(("init", "armed").__contains__, states), None)
        owner = fabric.rails.get(link.keys[0])
        if stuck and not (owner and (owner[0].starting or owner[1]["state"] != "active")):
            report = warn if link.kind == "other" else fail
            summary = f"the link is in state {stuck}, expected active"
            yield report("port_not_configured", summary, "active", stuck, ends=fabric.ends(link))
        elif link.near["state"] == "active":
            yield good(*link.keys)


@check("subnet.ibdiagnet", on="fabric", about="subnet", needs=["ibdiagnet"], covers="ibdiagnet's stages")
def ibdiagnet(fabric: Fabric, cabling: Cabling) -> Results:
    """With `fabric_ibdiagnet`, the tool finds no errors. Its errors warn, because many are old totals."""
    for gap in visit_gaps(fabric.evidence, "ibdiagnet"):
        yield replace(unread("ibdiagnet", "ibdiagnet", gap, aspect=gap["device"] or ""), required=True)
    for number, result in enumerate(fabric.evidence["ibdiagnet"]):
        failing = [stage for stage in result["stages"] if stage["errors"]]
        for stage in failing:
            summary = (
                f"ibdiagnet found {counted(stage['errors'] or 0, 'error')} in its stage '{stage['name']}'"
            )
            yield warn("ibdiagnet_errors", summary, 0, stage["errors"], aspect=f"{number}-{stage['name']}")
        if not failing:
            yield PASS


@check("subnet.adaptive_routing", on="fabric", about="subnet", needs=["ibdiagnet"])
def adaptive_routing(fabric: Fabric, cabling: Cabling) -> Results:
    """With `fabric_ibdiagnet`, adaptive routing is on at every switch. If the tool says that it is off, or on
    at only some, that warns."""
    for number, result in enumerate(fabric.evidence["ibdiagnet"]):
        if routing := result.get("adaptive_routing"):
            on, switches = routing["enabled_on"], routing["switches"]
            summary = f"adaptive routing is on at {on} of {switches} switches"
            yield (
                PASS if on >= switches else warn("static_routing", summary, switches, on, aspect=str(number))
            )
