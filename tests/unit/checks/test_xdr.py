"""Quantum-3: four chips are one switch, and four planes are one cable. All of it is simulated."""

import time

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._subnet import empty_port
from ansible_collections.railcheck.fabric.plugins.module_utils._tools import ibnetdiscover
from ansible_collections.railcheck.fabric.plugins.plugin_utils._checks.runner import run_checks
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric import memory
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.cable_plan import read_cable_plan
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.evidence import (
    no_intent,
    nothing_yet,
)
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports import cable_plan
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import infiniband_diags
from ansible_collections.railcheck.fabric.plugins.plugin_utils._sources import ufm
from support.drill import Drill, planted
from support.simulation import cluster, collect, fault, places, report_on, sweep_fabric, validate_fabric

XDR = {"hardware": "gb300"}
RAIL = ("su1-n2 mlx5_1", "su1-l1 port 2")
UPLINK = ("su1-l1 port 33", "spine1 port 2")


def summaries(report):
    return " | ".join(finding["summary"] for finding in report["findings"])


def swept(*faults, memory=None):
    simulated = cluster(*faults, **XDR)
    evidence = collect(simulated)
    return evidence, *sweep_fabric(simulated, evidence, memory)


def without(fabric, unseen):
    [subnet] = fabric["subnets"]
    gone = {node["guid"] for node in subnet["nodes"] if unseen(node["description"])}
    subnet["nodes"] = [node for node in subnet["nodes"] if node["guid"] not in gone]
    subnet["ports"] = [port for port in subnet["ports"] if not gone & {port["node_guid"], port["peer_guid"]}]
    return fabric


@pytest.mark.parametrize("declared", [{}, {"link_rate_gbps": 800}])
def test_a_healthy_fabric_passes_with_each_switch_and_cable_counted_once(declared):
    report = validate_fabric(declared=declared, seen_before=True, **XDR)
    assert (report["verdict"], report["measured"]["switches"], report["measured"]["links"]) == ("pass", 6, 24)


@pytest.mark.parametrize("plane", [1, 2, 3, 4])
def test_errors_on_any_plane_are_charged_to_the_rail(plane):
    report = validate_fabric(fault("plane_errors", rail=1, plane=plane), **XDR)
    assert places(report) == [("fail", "link_errors", *RAIL)]
    assert f"su1-l1 port 2, plane {plane}, rose by" in summaries(report)


@pytest.mark.parametrize(
    ("planted", "answer", "words"),
    [
        (
            fault("narrow_link", rail=1),
            ("degraded_link", *RAIL),
            "400 Gb/s (plane 3 is down, plane 4 is down)",
        ),
        (
            fault("slow_link", rail=1),
            ("degraded_link", *RAIL),
            "400 Gb/s (4X, 100 Gb/s a lane), expected 800",
        ),
        (
            fault("configured_slow", rail=1),
            ("port_configured_slow", *RAIL),
            "su1-l1 port 2 is configured for that rate",
        ),
        (fault("link_down", rail=1), ("link_down", *RAIL), "down"),
        (fault("narrow_uplink", switch="su1-l1", port=33), ("degraded_link", *UPLINK), "plane 4 is down"),
        (fault("uplink_down", switch="su1-l1", port=33), ("uplink_missing", *UPLINK), "the link is gone"),
        (fault("switch_off", switch="spine2"), ("switch_lost", "spine2"), "with 4 links"),
    ],
)
def test_a_fault_is_one_diagnosis_at_one_cable_or_switch(planted, answer, words):
    report = validate_fabric(planted, seen_before=True, **XDR)
    assert places(report) == [("fail", *answer)]
    assert words in summaries(report)


def test_managers_are_asked_by_directed_route():
    assert [found[:2] for found in places(validate_fabric(fault("second_master"), **XDR))] == [
        ("fail", "subnet_managers_disagree")
    ]
    assert places(validate_fabric(fault("no_subnet_manager"), **XDR))[0][:2] == ("fail", "no_subnet_manager")


def test_a_drop_is_not_counted_once_for_each_plane():
    drops = fault("switch_counter", switch="su1-l1", port=33, name="link_downed", total=2)
    xdr, ndr = (validate_fabric(drops, seen_before=True, hardware=each) for each in ("gb300", "gb200"))
    assert places(xdr) == places(ndr) != []
    assert "rose by 2 " in summaries(xdr)


@pytest.mark.parametrize(
    "unseen",
    [lambda name: name == "MF0;su1-l1:Q3400_RA/U1", lambda name: name[-3:] in ("/U2", "/U3", "/U4")],
    ids=["one chip", "three planes"],
)
def test_a_plane_that_was_not_seen_is_neither_good_nor_down(unseen):
    *_, remembered = swept()
    evidence, fabric, _ = swept(memory=remembered)
    report = report_on(evidence, without(fabric, unseen), link_rate_gbps=800)
    assert (report["verdict"], report["measured"]["switches"]) == ("incomplete", 6), summaries(report)
    assert "of the 4 chips of" in report["headline"]


def test_chips_that_format_1_remembered_as_switches_are_not_lost(monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr(memory, "joined", lambda evidence: evidence)
        *_, remembered = swept()
    assert sum(node["kind"] == "switch" for node in remembered["nodes"].values()) == 24
    evidence, fabric, _ = swept(memory=remembered)
    assert report_on(evidence, fabric)["verdict"] == "pass"


def test_unnamed_switches_go_by_their_system_guids():
    evidence, fabric, _ = swept()
    for node in fabric["subnets"][0]["nodes"]:
        node["description"] = "MF0;nvos:Q3400_RA/U" + node["description"][-1]
    report = report_on(evidence, fabric)
    assert (report["verdict"], report["measured"]["switches"]) == ("pass", 6)


def test_a_cable_plan_has_one_row_for_a_cable_and_names_cages(tmp_path):
    plan = tmp_path / "plan.csv"
    plan.write_text("from_device,from_port,to_device,to_port\nsu1-n2,mlx5_1,su1-l1,sw1p2\n")
    moved = fault("moved_cable", rail=1, to_switch="su1-l1", to_port=9)
    for faults, wrong in (([], []), ([moved], ["su1-n2 mlx5_1"])):
        report = validate_fabric(*faults, cables=read_cable_plan(plan), **XDR)
        assert [found[2] for found in places(report) if found[1] == "moved_cable"] == wrong


def test_a_saved_topology_is_joined_too():
    simulated = cluster(fault("narrow_uplink", switch="su1-l1", port=33), **XDR)
    _, text = infiniband_diags.run(simulated, simulated.node("su1-n1").rail(0), ["ibnetdiscover"], 0)
    fabric = nothing_yet(time.time()) | {"subnets": [ibnetdiscover.parse(text)]}
    assert places(report_on(collect(simulated), fabric)) == [("fail", "degraded_link", *UPLINK)]


def test_ufm_rows_for_each_plane_do_not_collide():
    evidence, fabric, _ = swept(fault("narrow_link", rail=1))
    [subnet] = fabric["subnets"]
    nodes = {node["guid"]: node for node in subnet["nodes"]}
    linked = [port for port in subnet["ports"] if port["peer_guid"] and port["lanes"] == 1]
    rows = [
        {
            "name": f"{port['node_guid']}_{port['port']}",
            "guid": port["node_guid"],
            "number": port["port"],
            "description": "Computer IB Port" if port["guid"] else "Switch IB Port",
            "system_name": nodes[port["node_guid"]]["description"].removeprefix("MF0;").partition(":")[0],
            "logical_state": "Active",
            "active_width": "1x",
            "active_speed": "XDR",
        }
        for port in linked
    ]
    links = [
        {"source_port_name": row["name"], "destination_port_name": f"{port['peer_guid']}_{port['peer_port']}"}
        for row, port in zip(rows, linked, strict=True)
    ]
    fabric = nothing_yet(time.time()) | {"subnets": ufm.subnets(rows, links)}
    assert len(run_checks(evidence, {}, fabric).fabric.links) == 24
    assert places(report_on(evidence, fabric, link_rate_gbps=800)) == [("fail", "degraded_link", *RAIL)]


@pytest.mark.parametrize(
    ("broken", "part"),
    [
        (planted("plane_errors", rail=1, plane=3, part="cable"), "the cable"),
        (planted("weak_switch_optic", rail=1, part="switch_optic"), "the switch-side optic"),
    ],
)
def test_a_repair_ends_at_the_right_part(tmp_path, broken, part):
    shape = [{"nodes": nodes, "busy": False, **XDR} for nodes in ("su3-n[17-18]", "su3-s[01-02]")]
    drill = Drill(tmp_path, broken, shape=shape)
    order = drill.run()["order"]
    assert [order[key] for key in ("switch", "switch_port", "cage")] == ["su3-l1", 17, "9/1"]
    assert (drill.finish()["outcome"], drill.outcome["parts"]) == ("done", [part]), drill.text


def test_a_tool_that_shows_whole_cables_lacks_no_chip():
    simulated = cluster(hardware="gb200")
    evidence = collect(simulated)
    fabric, _ = sweep_fabric(simulated, evidence)
    for node in fabric["subnets"][0]["nodes"]:
        node["description"] = node["description"].replace("MQM9700", "Q3400_RA")
    assert report_on(evidence, fabric)["verdict"] == "pass"


def test_planes_at_a_switch_of_another_layout_neither_fail_nor_pass():
    evidence, fabric, _ = swept()
    for node in fabric["subnets"][0]["nodes"]:
        node["description"] = node["description"].replace("Q3400_RA", "Q3200_RA")
    report = report_on(evidence, fabric, link_rate_gbps=800)
    assert (report["verdict"], "cannot be joined" in report["headline"]) == ("incomplete", True)
    assert [found for found in places(report) if found[0] == "fail"] == []


def test_the_discovered_plan_has_a_row_for_each_cable_and_none_for_a_chips_router(tmp_path):
    evidence, fabric, _ = swept()
    [subnet] = fabric["subnets"]
    for chip in [node for node in subnet["nodes"] if "su1-l1:" in node["description"]]:
        guid = chip["guid"].replace("0xf", "0xe")
        subnet["nodes"].append(
            chip | {"guid": guid, "kind": "router", "description": f"{chip['description']}/RT"}
        )
        up = {"state": "active", "lanes": 1, "lane_gbps": 200.0}
        subnet["ports"] += [
            empty_port(guid, 2, 9) | up | {"guid": guid, "peer_guid": chip["guid"], "peer_port": 149},
            empty_port(chip["guid"], 149, 8) | up | {"peer_guid": guid, "peer_port": 2},
        ]
    plan = tmp_path / "plan.csv"
    plan.write_text(cable_plan.render(run_checks(evidence, {}, fabric).fabric, {}))
    cables = read_cable_plan(plan)
    report = report_on(evidence, fabric, no_intent() | {"cables": cables})
    assert (len(cables), report["verdict"]) == (24, "pass")
    assert {rail["rate_gbps"] for node in report["nodes"] for rail in node["rails"]} == {800}
