"""RoCE through Ansible, on the simulator."""

import json

from support.ansible import ROOT, playbook
from support.playbooks import inventory, own_playbook, recap, said
from support.simulation import blamed, fault

DEMO = f"--inventory={ROOT / 'inventories/demo-roce.yml'}"
SMALL = [{"nodes": "su1-n[1-3]", "hardware": "gb200", "link_layer": "Ethernet", "switch_system": "sonic"}]


def test_the_demo_shows_its_faults_and_the_plan_for_them(tmp_path):
    run = playbook(tmp_path, "configure_fabric", DEMO, "--check", fabric_confirm=True, fabric_level="full")
    assert [answer[1:3] for answer in blamed(run.report)] == [
        ("nic_pfc", "su1-n2"),
        ("switch_ecn", "su1-n1"),
        ("nic_mtu", "su1-n3"),
        ("gid_index", "su1-n4"),
    ]
    assert (run.code, json.loads((run.latest / "configure.json").read_text())["outcome"]) == (0, "planned")
    for line in (
        "PFC priorities: [4] -> [3]",
        "+ NCCL_IB_GID_INDEX=3",
        "nv unset interface swp1 qos congestion-control",
    ):
        assert line in run.output
    assert not (tmp_path / "fabric-runs/simulator").exists()


def test_switches_are_no_nodes_and_a_limit_leaves_them_out(tmp_path):
    cluster = inventory(tmp_path, fault("switch_tool", switch="spine2", tool="ssh"), cluster=SMALL)
    report = playbook(tmp_path, "validate_fabric", cluster, fabric_hosts="all").report
    assert (report["hosts"], report["verdict"]) == (["su1-n1", "su1-n2", "su1-n3"], "incomplete")
    assert "a switch (spine2: ssh: connect" in report["headline"]
    assert playbook(tmp_path, "judge_evidence").report["findings"] == report["findings"]
    limited = playbook(tmp_path, "validate_fabric", cluster, "--limit=su1-n*").report
    assert (limited["verdict"], "QoS at the switch on 3 nodes" in limited["headline"]) == ("warn", True)


def test_a_busy_node_is_refused(tmp_path):
    cluster = inventory(tmp_path, fault("nic_mtu", rail=1), cluster=SMALL)
    run = playbook(tmp_path, "configure_fabric", cluster, "--limit=su1-n*", fabric_confirm=True)
    assert (run.code, "nic_mtu would interrupt traffic, and it is busy" in said(run)) == (2, True)


def test_the_modules_work_in_a_play_of_ones_own(tmp_path):
    tasks = [{"railcheck.fabric.nccl_conf": {"settings": {"NCCL_DEBUG": "WARN"}}}] * 2
    plays = [{"hosts": "su1-n1", "gather_facts": False, "tasks": tasks}]
    run = own_playbook(tmp_path, plays, inventory(tmp_path, cluster=SMALL), "--diff")
    assert (recap(run)["su1-n1"]["changed"], "+NCCL_DEBUG=WARN" in run.output) == (1, True)
