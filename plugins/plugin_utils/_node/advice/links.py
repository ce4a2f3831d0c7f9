"""Links, cables and switches."""

from __future__ import annotations

from ..cause import Cause, FleetCause

_SWAP_PARTS = (
    "If that does not help, change one part at a time: the optic at this end, the switch's optic, the fibre, "
    "the switch port, the NIC."
)
_WITHOUT_A_NODE = (
    "No node of this run is on this link. Disable it if it drops or has errors, so that traffic avoids "
    "it. Then clean and reseat both ends, and change one part at a time: each optic, the fibre, each "
    "port."
)

CAUSES = [
    Cause(
        "wrong_link_layer", "Port set to the wrong link layer", "config",
        "Set the port's LINK_TYPE with mlxconfig to match the other rails, then reboot the node.",
        stops_work=True, part="link",
    ),
    Cause(
        "nic_fault", "Adapter fault", "host",
        "Drain the node and reboot it. If the error returns, update the firmware or replace the NIC.",
        stops_work=True, part="link", repair="nic", of_fabric=True,
    ),
    Cause(
        "silent_adapter", "No answer from behind a live port", "host",
        "The cable carries a signal, so look at the device: reload its driver or restart it, and then "
        "suspect its firmware.",
        stops_work=True, part="link", confidence="medium", repair="nic", may_come_from="switch",
        of_fabric=True,
    ),
    Cause(
        "port_disabled", "The switch has disabled the port", "network",
        "Deal with the reason that the switch gives: after flaps, clean and reseat both ends of the cable. "
        "Then enable the port again, on EOS with shutdown and no shutdown, and on Cumulus Linux by "
        "clearing its protodown.",
        stops_work=True, part="link", may_come_from="switch",
    ),
    Cause(
        "weak_switch_optic", "The switch's optic sends little light", "network",
        "Drain the node, and replace the optic at the switch. A twin-port module also carries the other "
        "port of its cage, so that link goes down too.",
        part="link",
        next_step_without_node="No node of this run is on this link. Replace the optic at the port that is "
        "named. A twin-port module also carries the other port of its cage.",
        repair="link",
    ),
    Cause(
        "degraded_optical_path", "Degraded optical path", "network",
        f"Drain the node, then clean and reseat both ends of the cable. {_SWAP_PARTS}",
        part="link", repair="link",
    ),
    Cause(
        "link_down", "Link down", "network",
        "Check that the switch port is powered and enabled. Then drain the node and clean and reseat both "
        f"ends of the cable. {_SWAP_PARTS}",
        stops_work=True, part="link", next_step_without_node=_WITHOUT_A_NODE, repair="link",
        may_come_from="switch",
    ),
    Cause(
        "uplink_missing", "Uplink missing", "network",
        "Check that both ports are enabled, then reseat or replace the cable. No node needs draining. If "
        "it was removed on purpose, update the plan or delete last-seen/@fabric.json, on any history host "
        "too.",
        part="link", shared=True, may_come_from="switch",
    ),
    Cause(
        "port_configured_slow", "Port configured to be slow", "config",
        "Enable the full speed and width on the port that is named (ibportstate, or the switch's own "
        "settings), and reset the link while it is idle. The cable is not at fault.",
        part="link",
    ),
    Cause(
        "optic_decay", "An optic's light is fading", "network",
        "The link still works. In the next repair window, clean both ends, and if the power does not come "
        "back, replace the optic at the far end, which sends this light.",
        part="link",
    ),
    Cause(
        "module_environment", "Optic outside its operating range", "network",
        "Check the airflow at the cage, and reseat the optic. Replace it if its neighbours are normal.",
        part="link", repair="link",
    ),
    Cause(
        "switch_optic_range", "The switch's optic is outside its operating range", "network",
        "Check the switch's fans and the airflow at the cage. If the optics beside it are normal, replace "
        "it while the link is idle. A twin-port module also carries the other port of its cage.",
        part="link", repair="link", may_come_from="switch",
    ),
    Cause(
        "flapping_link", "Link drops", "network",
        "Unless maintenance explains the drops, drain the node and clean and reseat both ends of the "
        f"cable. {_SWAP_PARTS}",
        part="link", next_step_without_node=_WITHOUT_A_NODE, repair="link", may_come_from="switch",
    ),
    Cause(
        "fec_setting", "Wrong error correction", "config",
        "Set FEC to automatic at both ends of the link while the node is idle.",
        part="link",
    ),
    Cause(
        "degraded_link", "Slow link", "network",
        "Check the speed and width that the switch port allows. If they are right, drain the node and "
        f"clean and reseat both ends of the cable. {_SWAP_PARTS}",
        part="link", confidence="medium", next_step_without_node=_WITHOUT_A_NODE, repair="link",
        may_come_from="switch",
    ),
    Cause(
        "link_errors", "Physical errors on a link", "network",
        "Run again to see whether the errors go on. If they do, drain the node and clean and reseat both "
        f"ends of the cable. {_SWAP_PARTS}",
        part="link", confidence="medium", next_step_without_node=_WITHOUT_A_NODE, repair="link",
        may_come_from="switch",
    ),
    Cause(
        "no_traffic", "Link is up but carries no traffic", "network",
        "Compare the port's partition keys and, on RoCE, its GID, route and MTU with a neighbour's. If "
        "they agree, treat it as a dead link: drain the node and reseat the cable.",
        stops_work=True, part="link", confidence="medium", repair="link", may_come_from="switch",
    ),
    Cause(
        "bond_degraded", "A bond has lost a link or speed", "network",
        "Check that the switch port of the member that is named is enabled, at full speed and in the LACP "
        "group. If it is, clean and reseat that member's cable. The other member carries the rail "
        "meanwhile, so leave it plugged in.",
        explains=["degraded_link", "slow_rail", "slow_collective"],
    ),
    FleetCause(
        "bond_missing", "A rail is not bonded like the others", "config",
        "Compare the node's network configuration with a neighbour's, and bring its bond up, unless this "
        "is intended.",
    ),
    Cause(
        "slow_rail", "Rail slow under load", "network",
        f"Drain the node and clean and reseat both ends of the cable. {_SWAP_PARTS}",
        part="link", confidence="medium", repair="link", may_come_from="switch",
    ),
    Cause(
        "slow_rail_or_route", "A rail or its leaf's uplinks are slow", "network",
        "It could be either, so do not drain yet. Run isolate_fault again with another idle node of the "
        "same leaf, which tells them apart. If all its partners are on one other leaf, it can also be that "
        "leaf's uplinks.",
        part="link", confidence="low", shared=True,
    ),
    Cause(
        "adapter_errors", "The adapter counts errors of its own", "host",
        "Do not drain for this alone: a job that is killed, or frees memory that is in use, can cause it. If "
        "they rise under a healthy job, read the kernel log, and check ACS, the IOMMU and the NIC's "
        "firmware.",
        confidence="low",
    ),
    FleetCause(
        "transport_retries", "Packets lost somewhere on the path", "network",
        "Do not drain for this alone: any hop, a dead peer or congestion can cause it. Look for a faulty "
        "link or node in the same job.",
        part="link", confidence="low",
    ),
    FleetCause(
        "saturated_counter", "Counters are saturated", "unknown",
        "Note the values, clear them (perfquery -R) so that new errors can be seen, and run again.",
        part="link", confidence="low",
    ),
    FleetCause(
        "old_errors", "Errors of unknown age", "unknown",
        "Run again later with the same fabric_output_dir: totals that no longer rise will pass.",
        part="link", confidence="low",
    ),
    Cause("swapped_cables", "Two cables are swapped", "network", "Swap the two cables back."),
    Cause(
        "moved_cable", "Cable in the wrong place", "network",
        "Move the cable while its node is idle or, if it is meant to be there, put that into "
        "fabric_cable_plan.",
    ),
    FleetCause(
        "rails_disagree", "Neighbours have their rails on different leaves", "network",
        "Cables are crossed on some of these nodes. To find out which, set fabric_cable_plan or validate "
        "more of their neighbours.",
        confidence="low",
    ),
    FleetCause(
        "fabric_split", "The fabric is in several parts", "network",
        "Check the spines. If these are separate clusters, validate each by itself.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "topology_file_stale", "The saved topology is out of date", "config",
        "Save the output of ibnetdiscover again.",
    ),
    FleetCause(
        "unexpected_cable", "Cables that are not in the plan", "config",
        "Add them to the plan, or remove them.",
    ),
    Cause(
        "planned_device_absent", "A planned device is not in the fabric", "network",
        "Check its power and cables, or take it out of the plan.",
        confidence="medium",
    ),
    Cause(
        "links_changing", "Links keep changing at a switch", "network",
        "Run again to see on which port link_downed rises. Hosts outside the run that restart look the same.",
        confidence="low", shared=True,
    ),
    FleetCause(
        "uneven_load", "Uneven load on uplinks", "config",
        "Check that adaptive routing is on, and that the routing engine suits the topology. With ECMP, "
        "more queue pairs per connection spread the flows. No part is faulty.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "competing_traffic", "Other traffic fills the job's uplinks", "network",
        "Place the job on fewer leaves or away from that traffic, or add uplinks. No part is faulty, so do "
        "not drain any node.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "congestion", "Congestion", "network",
        "Look downstream of these ports for a slow link or an oversubscribed path. Their own cables are "
        "not at fault.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "slow_uplinks", "Uplinks slower than the rails", "config",
        "If the fabric was not designed that way, check the speed that the switches allow.",
        confidence="medium", shared=True,
    ),
    FleetCause(
        "static_routing", "Adaptive routing is off", "config",
        "Without it, flows that share an uplink halve each other's speed. Use one of the subnet manager's "
        "adaptive engines, such as ar_ftree, or waive this if static routes are meant.",
        shared=True,
    ),
    FleetCause(
        "ibdiagnet_errors", "ibdiagnet reports errors", "network",
        "Run ibdiagnet yourself and read ibdiagnet2.log for these stages.",
        confidence="low", shared=True,
    ),
    Cause(
        "rail_missing", "Rail missing", "host",
        "Look for the NIC in lspci and the kernel log. Drain the node and power-cycle it; if the NIC is "
        "still missing, reseat or replace it. If the node is built that way, declare fabric_rails.",
        stops_work=True, spread="host", confidence="medium", repair="nic", of_fabric=True,
    ),
    FleetCause(
        "port_not_configured", "No subnet manager has set up these ports", "network",
        "Check the subnet manager (sminfo) and its log. The cables work, so do not drain.",
        stops_work=True, shared=True,
    ),
    FleetCause(
        "partition_mismatch", "Partition keys differ", "config",
        "Compare the ports' GUIDs with the subnet manager's partitions.conf.",
        stops_work=True, explains=["no_traffic"],
    ),
    FleetCause(
        "slow_everywhere", "Rails are slower than is usual for this hardware", "config",
        "If the fabric is built for this rate, set fabric_link_rate_gbps. Otherwise check the speed that "
        "the switches allow.",
        confidence="medium",
    ),
]  # fmt: skip
