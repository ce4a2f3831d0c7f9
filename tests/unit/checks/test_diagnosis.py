"""One cause hides no other, the worst comes first, and a bad leaf drains none of its nodes."""

import pytest
from support.simulation import (
    blamed,
    cluster,
    collect,
    fault,
    places,
    report_on,
    sweep_fabric,
    validate_fabric,
)

ROCE = {"nodes": "su[1-2]-n[1-4]", "link_layer": "Ethernet", "hardware": "h200"}
STORM = fault("pause_storm", rail=6)


def causes(report):
    return [(diagnosis["status"], diagnosis["cause"]) for diagnosis in report["diagnoses"]]


@pytest.mark.parametrize("without_lldp", [[], [fault("broken_tool", ROCE["nodes"], tool="lldpctl")]])
def test_a_storm_does_not_hide_congestion_on_another_leaf(without_lldp):
    report = validate_fabric(STORM, fault("incast", "su2-n3", rail=3), *without_lldp, **ROCE)
    assert blamed(report) == [
        ("fail", "pause_storm", "su1-n2", "mlx5_6"),
        ("warn", "congestion", "su2-n3", "mlx5_3"),
    ]
    assert report["findings"][0]["summary"].endswith("of the time; 3 other rails held up")


def test_a_storm_that_has_crossed_the_spines_is_still_one_fault():
    stalled = fault("counter", "su2-n[1-2]", rail=6, name="rx_prio3_pause_duration", per_second=950_000)
    report = validate_fabric(STORM, stalled, **ROCE)
    assert causes(report) == [("fail", "pause_storm")]
    assert report["findings"][0]["summary"].endswith("3 other rails held up; 2 rails stalled on other leaves")


@pytest.mark.parametrize(("leaf", "more"), [("su2-l3", [("fail", "drops_despite_pfc")]), ("su1-l6", [])])
def test_a_storm_explains_only_the_drops_on_its_own_uplinks(leaf, more):
    drops = fault("switch_counter", switch=leaf, port=33, name="discards", per_second=500)
    assert causes(validate_fabric(STORM, drops, **ROCE)) == [("fail", "pause_storm"), *more]


def test_a_storm_does_not_hide_one_from_outside_the_run():
    simulated = cluster(STORM, fault("pause_storm", "su2-n4", rail=3), **ROCE)
    evidence = [item for item in collect(simulated) if item["host"] != "su2-n4"]
    report = report_on(evidence, sweep_fabric(simulated, evidence)[0])
    assert causes(report) == [("fail", "pause_storm"), ("fail", "pause_storm_elsewhere")]


def test_what_stops_work_comes_before_a_faulty_part_and_that_before_a_setting():
    planted = (
        fault("nic_qos", rail=1, what="pfc"),
        fault("slow_link", rail=2),
        fault("gpu_lost", "su2-n4", gpu=3),
    )
    assert causes(validate_fabric(*planted, **ROCE)) == [
        ("fail", "gpu_lost"),
        ("fail", "degraded_link"),
        ("fail", "nic_pfc"),
    ]


def at_the_switch(*ports):
    keys = {"switch": "su1-l2", "name": "symbol_error", "per_second": 20}
    return [fault("switch_counter", port=port, **keys) for port in ports]


AT_THE_NICS = [fault("counter", "su1-n[1-4]", rail=2, name="rx_crc_errors_phy", per_second=20)]


@pytest.mark.parametrize("untraced", ["su1-n2", "su1-n[2-3]"])
@pytest.mark.parametrize("errors", [at_the_switch(1, 2, 3, 4), AT_THE_NICS], ids=["switch", "nics"])
def test_a_bad_leaf_is_named_though_some_rails_cannot_be_traced_to_it(errors, untraced):
    report = validate_fabric(*errors, fault("broken_tool", untraced, tool="lldpctl"), **ROCE)
    assert places(report) == [("fail", "switch_fault", "su1-l2")]


def test_a_bad_leaf_drains_nobody_though_no_leaf_is_known():
    report = validate_fabric(*AT_THE_NICS, fault("broken_tool", ROCE["nodes"], tool="lldpctl"), **ROCE)
    assert [(d["cause"], d["shared"]) for d in report["diagnoses"]] == [("switch_fault", True)]


def test_three_bad_links_beside_a_good_one_are_three_faults():
    assert causes(validate_fabric(*at_the_switch(1, 2, 3), **ROCE)) == [("fail", "link_errors")] * 3


def test_links_that_flap_explain_the_changes_that_the_manager_logs_at_their_leaf():
    report = validate_fabric(fault("flapping_link", "su1-n[1-2]", rail=1))
    assert causes(report) == [("fail", "flapping_link")] * 2


def test_nics_whose_gpus_are_gone_are_not_called_missing():
    report = validate_fabric(*[fault("missing_gpu", "su1-n[1-3]", gpu=4)] * 4, hardware="a100")
    assert causes(report) == [("fail", "gpu_lost")] * 3


def test_a_lost_uplink_of_a_small_unit_fails_beside_a_larger_unit():
    lost = fault("uplink_down", switch="su1-l1", port=35)
    report = validate_fabric(lost, nodes="su1-n[1-4],su2-n[1-6]", hardware="gb200", spines=4)
    assert causes(report) == [("fail", "uplink_missing")]


def test_two_bad_links_are_not_all_of_a_leaf_that_only_the_plan_shows():
    blank = {
        "row": "row 2",
        "rack": "",
        "label": "",
        "cage": "",
        "from_port": "mlx5_2",
        "to_device": "su1-l2",
    }
    cables = [{**blank, "from_device": f"su1-n{n}", "to_port": f"swp{n}"} for n in range(1, 5)]
    planted = (
        fault("flapping_link", "su1-n[1-2]", rail=2),
        fault("broken_tool", ROCE["nodes"], tool="lldpctl"),
    )
    report = validate_fabric(*planted, cables=cables, **ROCE)
    assert [cause for status, cause in causes(report) if status == "fail"] == ["flapping_link"] * 2
