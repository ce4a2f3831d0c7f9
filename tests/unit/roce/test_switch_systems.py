"""What all four switch systems show of their ports, and what only EOS and Onyx need. On the simulator."""

import io
import re
import time
from dataclasses import replace

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._switches import facts
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible import network_switch
from ansible_collections.railcheck.fabric.plugins.plugin_utils._checks.runner import run_checks
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.ethernet import switches_of
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.evidence import (
    no_intent,
    no_memory,
)
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.registry import CHECKS
from ansible_collections.railcheck.fabric.plugins.plugin_utils._planning.switch_commands import for_switches
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import network, switch_faults
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.ethernet_switch import (
    SimulatedSwitch,
)
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.machine import SimulatedMachine
from ansible_collections.railcheck.fabric.plugins.plugin_utils._workflows.explain.answer import explain
from support.drill import Drill, planted
from support.simulation import cluster, collect, fault, places, report_on, sweep_fabric, validate_fabric

SYSTEMS = ["cumulus", "sonic", "eos", "onyx"]
SHAPE = {"nodes": "su1-n[1-2]", "link_layer": "Ethernet", "hardware": "gb200"}


def validate(system, *faults, **given):
    return validate_fabric(*faults, switch_system=system, **SHAPE, **given)


def judged(simulated):
    evidence = collect(simulated)
    return report_on(evidence, sweep_fabric(simulated, evidence)[0])


def causes(report):
    return [(each["status"], each["cause"], *each["hosts"]) for each in report["diagnoses"]]


def at_leaf(kind, port=2, **arguments):
    return fault(kind, switch="su1-l1", port=port, **arguments)


@pytest.mark.parametrize("system", SYSTEMS)
def test_flaps_are_dated_and_are_one_finding_for_both_ends(system):
    report = validate(system, at_leaf("port_flaps"), at_leaf("port_flaps", 33, minutes_ago=300))
    status = "warn" if system == "onyx" else "fail"
    assert causes(report) == [(status, "flapping_link"), (status, "flapping_link", "su1-n2")]
    assert [round((time.time() - each["time"]) / 600) for each in report["findings"]] == [3, 30]


@pytest.mark.parametrize("system", ["sonic", "onyx"])
def test_flaps_of_yesterday_or_of_a_start_pass(system):
    simulated = cluster(
        at_leaf("port_flaps"), at_leaf("port_flaps", 1, minutes_ago=1500), switch_system=system, **SHAPE
    )
    simulated.node("su1-n2").uptime = 29 * 60
    assert causes(judged(simulated)) == []


@pytest.mark.parametrize("system", ["sonic", "eos"])
def test_a_wrong_clock_on_the_switch_moves_nothing(system, monkeypatch):
    monkeypatch.setattr(SimulatedSwitch, "now", lambda self: time.time() - 3 * 86400)
    [finding] = validate(system, at_leaf("port_flaps"))["findings"]
    assert round((time.time() - finding["time"]) / 600) == 3


@pytest.mark.parametrize(
    ("system", "reason"), [("cumulus", "for linkflap, since"), ("eos", "for link-flap, since")]
)
def test_a_disabled_port_is_the_cause_of_its_dead_link(system, reason):
    report = validate(system, at_leaf("port_disabled"), fault("port_disabled", switch="su1-l2", port=33))
    assert causes(report) == [("fail", "port_disabled"), ("fail", "port_disabled", "su1-n2")]
    assert all(reason in each["summary"] for each in report["findings"] if each["cause"] == "port_disabled")


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_switchs_optic_is_named_with_its_serial(system):
    report = validate(system, fault("weak_switch_optic", rail=1), fault("hot_switch_optic", "su1-n1", rail=2))
    assert causes(report) == [
        ("fail", "weak_switch_optic", "su1-n2"),
        ("fail", "switch_optic_range", "su1-n1"),
    ]
    assert [each["ends"][1]["serial"] for each in report["diagnoses"]] == ["MT2640SW00002", "MT2640SW00001"]
    aspects = [
        each["id"].rpartition(":")[2] for each in report["findings"] if each["check"] == "switch.optics"
    ]
    assert [CHECKS["switch.optics"].points_to[each] for each in aspects] == ["switch_optic"] * 2


def test_a_weak_laser_at_the_node_does_not_blame_the_switchs_optic():
    [diagnosis] = validate("eos", fault("weak_host_optic", rail=1))["diagnoses"]
    assert "weak light from the switch's optic" in diagnosis["ruled_out"]


@pytest.mark.parametrize("system", SYSTEMS)
def test_copper_passes_and_uneven_spines_warn(system):
    report = judged(
        cluster(fault("uneven_spines", switch="su1-l1"), cables="copper", switch_system=system, **SHAPE)
    )
    assert places(report) == [("warn", "uneven_load", "su1-l1")]


@pytest.mark.parametrize("above", ["cores", "leaves without hosts"])
def test_a_spine_spreads_its_load_over_the_cores(above):
    simulated = cluster(switch_system="eos", **SHAPE)
    if above == "cores":  # Each spine then has two leaves of its own.
        for leaf in range(4):
            port = simulated.switch(f"su1-l{leaf}").ports.pop(33 + leaf // 2)
            del port.far.switch.ports[port.far.number]
    for number in (1, 2):
        top = network._add_switch(simulated, f"a{number}")
        top.system = "eos"
        for spine in (1, 2):
            network._join(simulated.switch(f"spine{spine}").port(40 + number), top.port(spine), 100)
    switch_faults._load(simulated.switch("spine1").port(41), 0.9)
    assert places(judged(simulated)) == [("warn", "uneven_load", "spine1")] * (above == "cores")


OF_EOS = (
    "hostname",
    "lldp",
    "show interfaces | json",
    "running-config",
    "flow-control",
    "queue",
    "dom",
    "clock",
    "logging",
)
OF_ONYX = (
    "hosts",
    "lldp",
    "ethernet | json",
    "qos",
    "dcb",
    "pfc-wd",
    "congestion",
    "pfc prio",
    " tc ",
    "transceiver",
)


@pytest.mark.parametrize("how", ["missing", "unexpected"])
@pytest.mark.parametrize(
    ("system", "command"), [*(("eos", c) for c in OF_EOS), *(("onyx", c) for c in OF_ONYX)]
)
def test_no_command_can_fail_and_leave_a_pass(system, command, how):
    report = validate(system, fault("switch_tool", switch="su1-l1", tool=command, how=how))
    assert report["verdict"] == "incomplete"
    assert {each["status"] for each in report["findings"]} == {"unknown"}


def test_sonics_pauses_in_one_direction_are_not_enough(monkeypatch):
    def first_table(switch, argv, seconds, plain=SimulatedSwitch.run):
        command = plain(switch, argv, seconds)
        return replace(command, stdout=re.split(r"(?m)^ *Port Tx", command.stdout)[0])

    monkeypatch.setattr(SimulatedSwitch, "run", first_table)
    report = validate("sonic")
    assert report["verdict"] == "incomplete" and "left out" in str(report["findings"])


def test_optics_and_the_log_can_be_skipped():
    broken = (fault("switch_tool", switch="su1-l1", tool=command) for command in ("dom", "logging"))
    assert validate("eos", *broken, declared={"skip": ["optics", "switch_log"]})["verdict"] == "pass"


EOS_COMMANDS = """configure session
interface Ethernet1/1
   priority-flow-control on
   priority-flow-control priority 3 no-drop
exit
interface Ethernet2/1
   priority-flow-control on
   priority-flow-control priority 3 no-drop
exit
interface Ethernet33/1
   uc-tx-queue 3
      random-detect ecn minimum-threshold 150000 bytes maximum-threshold 1500000 bytes
      exit
exit
interface Ethernet2/1
   no qos map dscp to traffic-class
exit
show session-config diffs
commit
write memory"""
ONYX_COMMANDS = """enable
configure terminal
# With force, a port goes down for a moment.
interface ethernet 1/1 dcb priority-flow-control mode on force
interface ethernet 1/2 dcb priority-flow-control mode on force
interface ethernet 1/33 traffic-class 3 congestion-control ecn minimum-absolute 146 maximum-absolute 1465
interface ethernet 1/2 qos map dscp 48 to switch-priority 6
exit
write memory"""


@pytest.mark.parametrize(
    ("system", "expected"), [("eos", EOS_COMMANDS), ("onyx", ONYX_COMMANDS)], ids=SYSTEMS[2:]
)
def test_the_commands_can_be_pasted_as_they_are(system, expected):
    faults = [at_leaf("switch_qos", port, what="pfc") for port in (1, 2)]
    simulated = cluster(
        *faults, at_leaf("ecn_thresholds", 33), at_leaf("cnp_map"), switch_system=system, **SHAPE
    )
    evidence = collect(simulated)
    commands = for_switches(run_checks(evidence, {}, sweep_fabric(simulated, evidence)[0]))
    assert commands == {"su1-l1": expected.split("\n")}


def test_a_port_that_should_trust_the_vlan_tag_is_not_told_to_trust_dscp(monkeypatch):
    def tagged(machine, path, plain=SimulatedMachine.read):
        return (text := plain(machine, path)) and text + ".100" * path.endswith("/ndevs/3")

    monkeypatch.setattr(SimulatedMachine, "read", tagged)
    level = fault("nccl_setting", SHAPE["nodes"], name="NCCL_IB_SL", value="3")
    simulated = cluster(level, switch_system="eos", **SHAPE)
    for nic in (nic for node in simulated.nodes.values() for nic in node.nics if nic.far):
        nic.qos.trust = "pcp"
    evidence = collect(simulated)
    commands = for_switches(run_checks(evidence, {}, sweep_fabric(simulated, evidence)[0]))
    assert {line for line in commands["su1-l1"] if "trust" in line} == {"   qos trust cos"}


@pytest.mark.parametrize("spines_are_read", [True, False])
def test_a_link_to_a_border_router_needs_no_pfc_and_no_load(spines_are_read):
    simulated = cluster(switch_system="eos", **SHAPE)
    leaf = simulated.switch("su1-l1")
    network._join(leaf.port(60), network._add_switch(simulated, "border").port(1), 100)
    leaf.port(60).qos.pfc = ()
    for number in (1, 2):
        switch_faults._load(leaf.port(32 + number), 0.9)
        simulated.switch(f"spine{number}").system = "eos" if spines_are_read else None
    found = {each["cause"] for each in judged(simulated)["diagnoses"]}
    assert found == (set() if spines_are_read else {"switch_pfc", "uneven_load"})


def test_one_dead_link_is_no_lost_switch():
    shape = {**SHAPE, "nodes": "su1-n2"}
    report = validate_fabric(fault("link_down", rail=1), seen_before=True, read_switches=False, **shape)
    assert causes(report) == [("fail", "link_down", "su1-n2")]


@pytest.mark.parametrize(("rails", "cause"), [([1], "link_down"), (range(4), "planned_device_absent")])
def test_a_host_outside_the_run_is_absent_only_with_all_its_links(rails, cause):
    simulated = cluster(*(fault("link_down", rail=rail) for rail in rails), **SHAPE)
    blank = dict.fromkeys(("rack", "label", "cage"), "")
    plan = [
        {"from_device": host, "from_port": f"mlx5_{rail}", "row": f"row {host} {rail}", **blank}
        | {"to_device": f"su1-l{rail}", "to_port": f"swp{host[-1]}"}
        for host in simulated.nodes
        for rail in range(4)
    ]
    evidence = collect(simulated)[:1]
    report = report_on(evidence, sweep_fabric(simulated, evidence)[0], no_intent() | {"cables": plan})
    assert {each["cause"] for each in report["findings"] if each["check"] == "topology.cable"} == {cause}


def test_what_a_network_connection_lacks_is_named():
    lacking = network_switch.what_is_lacking
    assert lacking("ssh", None) is None
    assert "ansible_network_os" in lacking("ansible.netcommon.network_cli", "cisco.nxos.nxos")
    assert "network_cli" in facts.explained({"failed": True, "msg": "% Invalid input at line 1"})["msg"]


def test_evidence_without_the_newer_keys_is_judged_as_before():
    simulated = cluster(**SHAPE)
    evidence = collect(simulated)
    fabric = sweep_fabric(simulated, evidence)[0]
    for switch in fabric["switches"]:
        del switch["answered"], switch["facts"]["time"]
        for port in switch["facts"]["ports"]:
            del port["optics"], port["changes"]
    report = report_on(evidence, fabric)
    assert report["verdict"] == "pass" and not {"switch.optics", "switch.flaps"} & {*report["passed"]}


@pytest.mark.parametrize(
    ("system", "command", "trouble", "expected"),
    [
        ("eos", "show interfaces | json", at_leaf("port_disabled"), "fail port_disabled"),
        ("eos", "show interfaces status errdisabled | json", at_leaf("port_disabled"), "fail port_disabled"),
        ("eos", "show logging", at_leaf("port_disabled"), "fail port_disabled"),
        ("eos", "show logging", at_leaf("port_flaps"), "fail flapping_link"),
        ("cumulus", "grep", at_leaf("port_flaps", drops=1), "warn flapping_link"),
        ("sonic", "grep", at_leaf("port_flaps"), "fail flapping_link"),
        (
            "eos",
            "show interfaces transceiver dom thresholds | json",
            fault("weak_switch_optic", rail=1),
            "fail weak_switch_optic",
        ),
        (
            "sonic",
            "show interfaces transceiver",
            fault("hot_switch_optic", rail=1),
            "fail switch_optic_range",
        ),
        (
            "onyx",
            "show interfaces ethernet transceiver diagnostics",
            fault("weak_switch_optic", rail=1),
            "fail weak_switch_optic",
        ),
        (
            "onyx",
            "show interfaces ethernet | json-print",
            at_leaf("switch_counter", name="rx_errors", total=50_000),
            "warn link_errors",
        ),
        (
            "eos",
            "show running-config sanitized | json",
            at_leaf("ecn_thresholds", least=9, most=8),
            "fail switch_ecn_thresholds",
        ),
        (
            "onyx",
            "show interfaces ethernet 1/2 congestion-control | json-print",
            at_leaf("ecn_thresholds", least=90_000, most=50_000),
            "fail switch_ecn_thresholds",
        ),
        ("eos", "show lldp neighbors detail | json", at_leaf("cnp_map"), None),
        ("eos", "show priority-flow-control counters | json", at_leaf("cnp_map"), None),
        ("eos", "show interfaces counters queue detail | json", at_leaf("cnp_map"), None),
        ("onyx", "show qos | json-print", at_leaf("cnp_map"), None),
        ("onyx", "show dcb priority-flow-control | json-print", at_leaf("cnp_map"), None),
        ("onyx", "show lldp interfaces ethernet remote | json-print", at_leaf("cnp_map"), None),
        ("onyx", "show interfaces ethernet counters pfc prio 3", at_leaf("cnp_map"), None),
    ],
)
def test_explain_reads_a_paste_from_a_switch(system, command, trouble, expected):
    simulated = cluster(trouble, switch_system=system, **SHAPE)
    switch = simulated.switch("su1-l1")
    text = (
        SimulatedSwitch(simulated, switch)
        .run([command] if system in SYSTEMS[2:] else command.split(), 1)
        .stdout
    )
    prompt = {"eos": "su1-l1#", "onyx": "su1-l1 [standalone: master] # "}.get(system, "admin@su1-l1:~$ ")
    report = explain([("paste", io.BytesIO(f"{prompt}{command}\n{text}{prompt}\n".encode()))])
    assert [each["host"] for each in report["explained"]["inputs"]] == ["su1-l1"]
    if expected:
        assert places(report) == [(*expected.split(), f"su1-l1 port {switch.port(2).name}")]
    else:  # It takes the nodes to judge these.
        assert report["verdict"] == "incomplete" and "only validate_fabric" in str(report["findings"])


def test_the_leaf_of_a_dead_rail_is_still_read_in_a_repair():
    healthy = cluster(**SHAPE)
    memory = sweep_fabric(healthy, collect(healthy))[1]
    node = run_checks(collect(cluster(at_leaf("port_disabled"), **SHAPE)), {}).fabric.nodes["su1-n2"]
    assert switches_of(node, memory) - switches_of(node, no_memory()) == {"su1-l1"}


def test_a_repair_replaces_the_switchs_optic_first(tmp_path):
    shape = [{**SHAPE, "nodes": "su3-n[17-20]", "busy": False, "switch_system": "eos"}]
    drill = Drill(tmp_path, planted("weak_switch_optic", rail=1, part="switch_optic"), shape=shape)
    order = drill.run(accept=["shared_module"])["order"]
    assert order["action"] == "replace_switch_optic" and "MT2640SW00017" in drill.text, drill.text
