"""Which end's optic is weak, and what else only the fabric's own tools can say."""

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._tools import ibdiagnet, mlxlink
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import host_tools
from support import texts
from support.drill import Drill, planted
from support.runs import Site
from support.simulation import cluster, collect, fault, places, report_on, sweep_fabric, validate_fabric

RAIL = ("su1-n2 mlx5_5", "su1-l5 port 2")
SWITCH_OPTIC = "weak light from the switch's optic"


def test_a_faded_laser_at_the_switch_is_named():
    report = validate_fabric(fault("weak_switch_optic", rail=5))
    assert places(report) == [("fail", "weak_switch_optic", *RAIL)]
    assert SWITCH_OPTIC not in report["diagnoses"][0]["ruled_out"]


def test_a_faded_laser_at_the_node_is_named():
    report = validate_fabric(fault("weak_host_optic", rail=5))
    assert places(report) == [("fail", "degraded_optical_path", *RAIL)]
    assert report["diagnoses"][0]["next_step"].startswith("The node's own optic sends this light")


def test_light_that_leaves_the_switch_whole_clears_its_optic():
    [diagnosis] = validate_fabric(fault("weak_lane", rail=5))["diagnoses"]
    assert SWITCH_OPTIC in diagnosis["ruled_out"]
    assert "the optic at the switch" not in diagnosis["not_tested"]


def test_a_switch_that_refuses_leaves_its_optic_untested(monkeypatch):
    monkeypatch.setattr(host_tools, "switch_mlxlink", lambda port: "-E- Failed to send a register")
    report = validate_fabric(fault("weak_lane", rail=5))
    [diagnosis] = report["diagnoses"]
    assert (report["verdict"], SWITCH_OPTIC in diagnosis["ruled_out"]) == ("warn", False)
    assert "the optic at the switch" in diagnosis["not_tested"]


def test_only_suspect_links_are_read():
    simulated = cluster(fault("weak_lane", rail=5), fault("narrow_uplink", switch="su1-l1", port=33))
    fabric, _ = sweep_fabric(simulated, collect(simulated))
    assert sorted(port["port"] for port in fabric["subnets"][0]["ports"] if "optics" in port) == [2, 2, 33]


def test_the_finding_closes_when_the_light_is_back(tmp_path):
    site = Site(tmp_path)
    site.validate(fault("weak_switch_optic", rail=5), sweep=True)
    assert any(name.startswith("switch.optics") for name in site.open_findings())
    site.validate(sweep=True)
    assert site.open_findings() == {}


def test_a_repair_starts_with_the_optic_that_is_weak(tmp_path):
    drill = Drill(tmp_path, planted("weak_switch_optic", rail=5, part="switch_optic"))
    assert (drill.finish()["outcome"], drill.orders) == ("done", ["replace_switch_optic"]), drill.text


@pytest.mark.parametrize(
    ("device_id", "ports", "port", "label"),
    [
        (0xCF08, 37, 17, "17"),
        (0xD2F0, 41, 17, "17"),
        (0xD2F0, 81, 4, "2/2"),
        (0xD2F2, 65, 17, "9/1"),
        (0xD2F2, 65, 64, "32/2"),
        (0xD2F2, 129, 3, "1/2"),
        (0xD2F2, 129, 4, "1/2/2"),
        (0xD2F4, 149, 144, "72/2"),
    ],
)
def test_mlxlink_is_given_the_name_on_the_front_panel(device_id, ports, port, label):
    assert mlxlink.panel_label(device_id, ports, port) == label


@pytest.mark.parametrize(
    ("enabled_on", "causes"), [(3, []), (1, ["static_routing"]), (0, ["static_routing"])]
)
def test_adaptive_routing_is_reported_where_ibdiagnet_says(enabled_on, causes):
    said = f"IB Switches             : 3\n\nAdaptive Routing is enabled on {enabled_on} switches\n\n"
    summary = ibdiagnet.parse(said + texts.IBDIAGNET)
    assert summary["adaptive_routing"] == {"switches": 3, "enabled_on": enabled_on}
    simulated = cluster()
    evidence = collect(simulated)
    fabric = sweep_fabric(simulated, evidence)[0] | {"ibdiagnet": [summary | {"stages": []}]}
    assert [found[1] for found in places(report_on(evidence, fabric))] == causes
    assert "adaptive_routing" not in ibdiagnet.parse(texts.IBDIAGNET)


@pytest.mark.parametrize(
    ("after_fec", "left", "verdict"), [(3e-11, 0, "pass"), (2e-9, 0, "warn"), (2e-9, 5e-12, "warn")]
)
def test_errors_that_retransmission_mends_do_not_fail(after_fec, left, verdict):
    evidence = collect(cluster())
    port = evidence[0]["facts"]["ports"][0]
    fec = "Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)"
    port["optics"] |= {"fec": fec, "effective_ber": after_fec, "symbol_ber": left}
    assert report_on(evidence)["verdict"] == verdict


def test_errors_that_get_past_retransmission_fail_while_they_rise():
    evidence = collect(cluster(fault("counter", "su1-n1", rail=0, name="port_rcv_errors", per_second=1)))
    evidence[0]["facts"]["ports"][0]["optics"] |= {
        "fec": "RS_FEC_PLR",
        "effective_ber": 1e-7,
        "symbol_ber": 2e-9,
    }
    [finding] = [each for each in report_on(evidence)["findings"] if each["check"] == "optics.ber"]
    assert (finding["status"], finding["observed"]) == ("fail", 2e-9)
