"""Each simulated fault gives one diagnosis, at the right place."""

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.build import HARDWARE
from support.node_faults import NEEDS_PEERS, ONE_FAULT, name
from support.simulation import blamed, cluster, collect, fault, report_on, sweep_fabric, validate


@pytest.mark.parametrize(("planted", "status", "cause", "device"), ONE_FAULT + NEEDS_PEERS, ids=name)
def test_in_a_fleet(planted, status, cause, device):
    report = validate(planted, storage_cards=2)
    assert (report["verdict"], blamed(report)) == (status, [(status, cause, "su1-n2", device)])
    assert len({finding["id"] for finding in report["findings"]}) == len(report["findings"])


@pytest.mark.parametrize(("planted", "status", "cause", "device"), ONE_FAULT, ids=name)
def test_on_a_single_node(planted, status, cause, device):
    assert blamed(validate(planted, nodes="su1-n2", storage_cards=2)) == [(status, cause, "su1-n2", device)]


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"storage_cards": 2, "device_names": "pci_order", "busy": False},
        {"storage_cards": 1, "device_names": "renamed", "link_layer": "Ethernet", "cables": "copper"},
    ],
)
def test_healthy_hardware_passes_with_everything_checked(hardware, shape):
    simulated = cluster(hardware=hardware, nodes="n[1-2]", **shape)
    evidence = collect(simulated)
    report = report_on(evidence, sweep_fabric(simulated, evidence)[0] if "link_layer" in shape else None)
    assert (report["verdict"], report["findings"]) == ("pass", [])
    assert report["measured"]["rails"] == report["measured"]["gpus"] == 2 * HARDWARE[hardware].gpus
    assert report["inferred"][0]["profile"] == (None if hardware == "l40s" else hardware.upper())


@pytest.mark.parametrize(
    "harmless",
    [
        fault("xid", gpu=0, code=43),
        fault("xid", gpu=0, code=63),
        fault("xid", gpu=0, code=13, minutes_ago=3000),
        fault("xid", gpu=0, code=154, text="GPU recovery action changed from 0x1 (GPU Reset) to 0x0 (None)"),
        fault("counter", rail=0, name="symbol_error", total=7, per_second=0.2),
        fault("counter", rail=0, name="link_downed", total=2),
        fault("counter", rail=0, name="port_xmit_wait", total=2**32),
        fault("weak_lane", rail=0, dbm=-3.5),
    ],
    ids=name,
)
def test_harmless_events_pass(harmless):
    assert validate(harmless)["verdict"] == "pass"


def test_unknown_hardware_gets_the_generic_checks():
    report = validate(fault("slow_link", rail=1), fault("gpu_pcie", gpu=2, width=8), hardware="l40s")
    assert [cause for _, cause, _, _ in blamed(report)] == ["degraded_link", "pcie_link_degraded"]


def test_a_fleet_that_is_slow_everywhere_warns_until_its_rate_is_declared():
    slow = [fault("slow_link", "su1-n[1-4]", rail=rail) for rail in range(8)]
    assert blamed(validate(*slow)) == [("warn", "slow_everywhere", "su1-n1,su1-n2,su1-n3,su1-n4", None)]
    assert validate(*slow, declared={"link_rate_gbps": 200})["verdict"] == "pass"
    assert validate(*slow, declared={"link_rate_gbps": 400})["verdict"] == "fail"


def test_most_rails_being_slow_does_not_make_them_right():
    report = validate(*(fault("slow_link", rail=rail) for rail in range(7)), nodes="su1-n2")
    assert [finding["device"] for finding in report["findings"]] == [f"mlx5_{rail}" for rail in range(7)]
    assert blamed(report) == [("fail", "node_wide_links", "su1-n2", None)]


def test_independent_faults_stay_apart():
    report = validate(
        fault("slow_link", rail=2), fault("nic_pcie", rail=2, width=8), fault("nvlink_down", gpu=2)
    )
    assert {cause for _, cause, _, _ in blamed(report)} == {
        "degraded_link",
        "pcie_link_degraded",
        "nvlink_down",
    }


def test_one_setting_on_many_nodes_is_one_diagnosis():
    assert blamed(validate(fault("acs_on", "su1-n[2-3]"))) == [("fail", "acs_enabled", "su1-n2,su1-n3", None)]


def test_link_drops_in_the_kernel_log():
    def drops(count):
        line = "mlx5_core 0000:16:00.0 ibp22s0f0: Link down"
        return [fault("kernel_message", text=line, minutes_ago=10 * n + 5) for n in range(count)]

    assert blamed(validate(*drops(1))) == [("warn", "flapping_link", "su1-n2", "mlx5_0")]
    assert blamed(validate(*drops(5))) == [("fail", "flapping_link", "su1-n2", "mlx5_0")]


def test_a_warning_does_not_tell_the_operator_to_drain():
    [diagnosis] = validate(fault("weak_lane", rail=1))["diagnoses"]
    assert diagnosis["next_step"].startswith("Nothing fails now")
