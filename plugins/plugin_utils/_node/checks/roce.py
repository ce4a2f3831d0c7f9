"""A RoCE rail's address, MTU and queue pairs, and who owns its settings."""

from __future__ import annotations

from ....module_utils._tools.nic_ecn import CNP_DSCP, DEFAULTS
from ....module_utils._tools.rdma_sysfs import Port, address_of, leaves_addresses_to_slices, routable_gid
from ..lldp import heard_on
from ..node import Node
from ..registry import PASS, Results, check, fail, left_out, unread, warn
from ..roce import carries, nic_priority, rdma_mtu, roce_rails, wanted_mtu
from ..wording import counted
from .roce_tuning import cnp_dscp, priority_of

FULL_MTU = 4200  # Room for RDMA's largest packets.


@check("roce.gid", on="rail", about="roce", needs=["ports"], covers="GIDs", in_lines=r"\sv[12]\s")
def gid(node: Node, port: Port) -> Results:
    """An active rail has a RoCE v2 GID with an address that can be routed. No such GID fails. A link-local
    one fails if the node's other rails have addresses, and else warns, since it works on one subnet.
    Under SR-IOV a rail needs no address, and warns without one only if most such rails have one."""
    if not port["roce"] or port["state"] != "active":
        return
    best = routable_gid(port["gids"])
    if best and address_of(best):
        yield PASS
    elif not any(each["type"] for each in port["gids"]):
        yield unread("GIDs", "ports", None, "their types could not be read")
    elif best is None:
        yield fail("roce_gid", "it has no RoCE v2 GID, expected one", "RoCE v2", "RoCE v1")
    elif (sliced := leaves_addresses_to_slices(port)) and not _sliced_rails_have_addresses(node):
        yield PASS
    else:
        report = fail if not sliced and any(roce["addresses"] for _, roce in roce_rails(node)) else warn
        summary = "it has no IP address, so its only RoCE v2 GID is link-local"
        yield report("roce_gid", summary, "an address", best["gid"])


def _sliced_rails_have_addresses(node: Node) -> bool:
    have = [bool(roce["addresses"]) for port, roce in roce_rails(node) if port.get("virtual_functions")]
    return 2 * sum(have) > len(have)


@check("roce.mtu", on="rail", about="roce", needs=["settings"])
def mtu(node: Node, port: Port) -> Results:
    """The MTU is `fabric_mtu`, or else that of its peers. One that gives RDMA another packet size fails, and
    any other difference warns. So does a whole fleet of GPU nodes with packets under 4,096 bytes."""
    found, wanted = port["interface"]["mtu"] if port["interface"] else None, wanted_mtu(node)
    if not port["roce"] or not found or not wanted:
        return
    if carries(found, FULL_MTU) and not carries(wanted, FULL_MTU) and not node.declared.mtu:
        yield PASS  # It is its peers that are behind.
    elif found != wanted:
        basis = "as declared" if node.declared.mtu else "as on its peers"
        # A rail with a larger MTU than its peers still works, at their size.
        report = warn if carries(found, wanted) else fail
        yield report("nic_mtu", f"its MTU is {found}, expected {wanted} {basis}", wanted, found)
    elif node.gpu_addresses and not node.declared.mtu and not carries(found, FULL_MTU):
        summary = f"its MTU of {found} gives RDMA packets of {rdma_mtu(found)} bytes, expected 4096"
        yield warn("small_mtu", summary, FULL_MTU, found)
    else:
        yield PASS


@check("roce.switch_mtu", on="rail", about="roce", needs=["lldp", "switches"])
def switch_mtu(node: Node, port: Port) -> Results:
    """The switch port's MTU, as read from the switch or over LLDP, is at least the rail's. It fails if RDMA
    packets would be dropped, and warns if only larger packets would."""
    far, heard, wanted = node.far_ends.get(port["name"]), heard_on(node, port), wanted_mtu(node)
    found = far.port["mtu"] if far else heard["frame_bytes"] if heard else None
    if found and wanted:
        place = f"{far.host} {far.port['name']}" if far else "its switch port"
        summary = f"{place} has an MTU of {found}, expected at least {wanted} like the rails"
        report = warn if carries(found, wanted) else fail
        yield PASS if found >= wanted else report("switch_mtu", summary, wanted, found)


@check("roce.queue_pairs", on="rail", about="roce", needs=["queue_pairs"], seen="over_time")
def queue_pairs(node: Node, port: Port) -> Results:
    """No queue pair is in error. One that is warns: a dead peer or any hop can have caused it."""
    broken = port["roce"]["queue_pairs_in_error"] if port["roce"] else None
    if port["roce"] and (gap := node.gap("queue_pairs")):
        yield unread("queue pairs", "queue_pairs", gap)
    elif broken is not None:
        summary = f"{counted(broken, 'queue pair')} in error, expected none"
        yield warn("transport_retries", summary, 0, broken) if broken else PASS


@check("roce.nic_limits", on="rail", about="roce", needs=["qos"], in_lines=r"ratelimit: \d|lldpad")
def nic_limits(node: Node, port: Port) -> Results:
    """No class with PFC has a rate limit below the link's, and lldpad, which overwrites settings, is not
    running. Either warns. The class of CNPs may have a limit. Through `dcb`, the limits are not checked."""
    roce = port["roce"]
    if not roce or not (qos := roce["qos"]):
        return
    own = priority_of(node, port, roce)
    of_cnps = nic_priority(roce, cnp_dscp(node, port) or DEFAULTS[CNP_DSCP])
    carrying = {priority for priority in qos["pfc_priorities"] if priority == own or priority != of_cnps}
    lossless = [tc for tc in qos["ets"] if not carrying.isdisjoint(tc["priorities"])]
    gap, topic = None, "the NIC's rate limits"
    if qos.get("without_limits"):
        gap = left_out(topic, "qos", "they are not read through dcb", aspect="limits")
    elif own in carrying and not any(own in tc["priorities"] for tc in lossless):
        gap = unread(
            topic, "qos", None, f"the tool did not show the class of priority {own}", aspect="limits"
        )
    yield from [gap] if gap else ()
    limited = [tc for tc in lossless if 0 < (tc["limit_gbps"] or 0) < (port["rate_gbps"] or 0)]
    by_share = [tc for tc in lossless if "limit_percent" in tc]
    for tc in by_share:
        summary = (
            f"its class {tc['number']} is limited to {tc['limit_percent']}% of the link, expected no limit"
        )
        yield warn("nic_rate_limit", summary, None, tc["limit_percent"], aspect=str(tc["number"]))
    for tc in limited:
        summary = f"its class {tc['number']} is limited to {tc['limit_gbps']:g} Gb/s, expected no limit"
        yield warn("nic_rate_limit", summary, None, tc["limit_gbps"], aspect=str(tc["number"]))
    if qos["lldpad"]:
        yield warn("lldpad_running", "lldpad runs, and may overwrite its QoS settings", "stopped", "running")
    elif not limited and not by_share and not gap:
        yield PASS
