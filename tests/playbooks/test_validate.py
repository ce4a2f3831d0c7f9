"""validate_fabric from the command line to its exit code."""

import gzip
import json
import os
import sys
from pathlib import Path

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils import _holder
from support.ansible import command, playbook
from support.playbooks import INSTALLED, assert_ends_with, inventory, recap, said, write_yaml
from support.simulation import blamed, fault

DEAD_RAIL = fault("link_down", rail=3)
OLD_FIRMWARE = fault("old_firmware", rail=3)


def test_a_healthy_fleet_passes_with_one_task_per_node_even_in_check_mode(tmp_path):
    run = playbook(
        tmp_path, "validate_fabric", inventory(tmp_path), "--check", "--diff", fabric_fail_on="warn"
    )
    assert (run.code, run.report["verdict"]) == (0, "pass"), run.output
    assert run.report["measured"] == {"nodes": 3, "rails": 24, "gpus": 24, "switches": 10, "links": 40}
    assert run.output.count("SIMULATED PASS: 3 nodes") == 1
    assert "WARNING]" not in said(run)
    tasks = {host: sum(counts.values()) for host, counts in recap(run).items()}
    assert (tasks["su1-n2"], tasks["su1-n3"]) == (1, 1)
    assert not any(counts["changed"] for counts in recap(run).values())
    assert "SIMULATED" in (run.latest / "report.md").read_text()
    assert b"nvidia-smi" in gzip.decompress((run.latest / "evidence/su1-n2.raw.json.gz").read_bytes())
    assert b"ibnetdiscover" in gzip.decompress((run.latest / "sweep-2.raw.json.gz").read_bytes())


def test_a_passive_run_does_not_even_release_the_hold_of_a_dead_run(tmp_path):
    note = tmp_path / f"fabric-runs/.holds-{os.getuid()}/railcheck-dead"
    note.parent.mkdir(parents=True)
    dead = _holder.of_process(os.getpid()) | {"started": "1"}
    held = {"keeper": "k", "holder": dead, "scheduler": ["slurm", "su1-n1"], "minutes": 9, "asked": 0}
    note.write_text(json.dumps(held))
    run = playbook(tmp_path, "collect_evidence", inventory(tmp_path, nodes="su1-n1"))
    assert "Asking the scheduler" in run.output
    assert note.exists()


@pytest.mark.parametrize(
    ("trouble", "settings", "verdict", "code"),
    [
        (DEAD_RAIL, {}, "fail", 2),
        (DEAD_RAIL, {"fabric_fail_on": "never"}, "fail", 0),
        (OLD_FIRMWARE, {}, "warn", 0),
        (OLD_FIRMWARE, {"fabric_fail_on": "warn"}, "warn", 2),
    ],
)
def test_the_exit_code_follows_fabric_fail_on(tmp_path, trouble, settings, verdict, code):
    run = playbook(tmp_path, "validate_fabric", inventory(tmp_path, trouble), **settings)
    assert (run.report["verdict"], run.code) == (verdict, code), run.output
    assert [diagnosis["hosts"] for diagnosis in run.report["diagnoses"]] == [["su1-n2"]]
    assert [host for host, counts in recap(run).items() if counts["failed"]] == ["su1-n2"] * (code == 2)
    assert_ends_with(run, f"SIMULATED {verdict.upper()}: 3 nodes")


def test_the_fleet_is_judged_without_its_first_node(tmp_path):
    hosts = inventory(tmp_path, fault("unreachable", "su1-n1"), DEAD_RAIL)
    run = playbook(tmp_path, "validate_fabric", hosts)
    assert run.code == 2, run.output
    assert [(status, where) for status, _, where, _ in blamed(run.report)] == [
        ("fail", "su1-n2"),
        ("unknown", "su1-n1"),
    ]
    assert "No route to host" in (run.latest / "report.md").read_text()


def test_a_fleet_that_is_all_unreachable_is_incomplete(tmp_path):
    run = playbook(tmp_path, "validate_fabric", inventory(tmp_path, fault("unreachable", "su1-n[1-3]")))
    assert (run.report["verdict"], run.code) == ("incomplete", 2), run.output
    assert "INCOMPLETE: 0 of 3 nodes" in run.output


@pytest.mark.parametrize(
    ("name", "option", "why"),
    [
        ("validate_fabric", "--skip-tags=always", "--skip-tags always would skip every task."),
        ("validate_fabric", "--start-at-task=No such task", "Run the playbook from its start."),
        ("repair_node", "--start-at-task=No such task", "Run the playbook from its start."),
    ],
)
def test_skipping_the_tasks_is_no_pass(tmp_path, name, option, why):
    run = playbook(tmp_path, name, inventory(tmp_path), option, fabric_node="su1-n2")
    assert (run.code, said(run).endswith(why)) == (2, True), run.output


def test_a_single_node_needs_no_peers_and_tags_skip_nothing(tmp_path):
    hosts = inventory(tmp_path, DEAD_RAIL, nodes="su1-n2")
    run = playbook(tmp_path, "validate_fabric", hosts, "--tags=other")
    assert run.code == 2, run.output
    assert [(where, device) for _, _, where, device in blamed(run.report)] == [("su1-n2", "mlx5_3")]


def test_the_real_module_says_that_a_machine_has_no_fabric(tmp_path):
    vendors = {path.read_text().strip() for path in Path("/sys/bus/pci/devices").glob("*/vendor")}
    if vendors & {"0x10de", "0x15b3"} or list(Path("/sys/class/infiniband").glob("*")):
        pytest.skip("this machine has a GPU or an RDMA device")
    run = playbook(tmp_path, "validate_fabric", fabric_hosts="localhost", fabric_sample_seconds=0)
    assert (run.report["verdict"], run.report["simulated"], run.code) == ("incomplete", False, 2), run.output
    assert "it has no RDMA device and no GPU" in said(run)
    assert "DEPRECATION" not in said(run)


def test_a_node_without_python_is_reported_with_the_cause(tmp_path):
    local = {"ansible_connection": "local", "ansible_python_interpreter": f"{sys.executable}-absent"}
    hosts = inventory(tmp_path, files={"more.yml": {"gpu_nodes": {"hosts": {"bare": local}}}})
    run = playbook(tmp_path, "validate_fabric", hosts)
    assert (run.report["verdict"], run.report["measured"]["nodes"], run.code) == ("incomplete", 3, 2)
    assert [(cause, where) for _, cause, where, _ in blamed(run.report)] == [("node_not_read", "bare")]
    assert "-absent" in json.dumps(run.report["findings"])


def test_counters_are_compared_with_the_last_run(tmp_path):
    flaps = {"rail": 1, "name": "link_downed"}
    earlier = inventory(tmp_path, fault("just_booted"), fault("counter", total=1, **flaps))
    first = playbook(tmp_path, "validate_fabric", earlier)
    assert not [finding for finding in first.report["findings"] if finding["check"] == "counters.rising"]
    second = playbook(tmp_path, "validate_fabric", inventory(tmp_path, fault("counter", total=201, **flaps)))
    [finding] = second.report["findings"]
    assert (finding["host"], finding["device"], finding["observed"]) == ("su1-n2", "mlx5_1", 200)
    assert "since it was last seen" in finding["summary"]
    assert len(list(tmp_path.glob("fabric-runs/2*/report.json"))) == 2


def test_braces_from_a_node_stay_text(tmp_path):
    braces = "{{ 6 * 7 }}{% if %}"
    run = playbook(
        tmp_path,
        "validate_fabric",
        inventory(tmp_path, fault("old_firmware", rail=3, version=braces)),
        "-v",
        fabric_fail_on="warn",
    )
    assert run.code == 2, run.output
    assert [finding["observed"] for finding in run.report["findings"]] == [braces]
    assert braces in said(run)
    assert braces in run.output.partition("Show the answer")[2]


@pytest.mark.parametrize("enabled", [False, True])
def test_the_summary_is_repeated_once_after_a_long_recap(tmp_path, enabled):
    hosts = inventory(tmp_path, DEAD_RAIL, nodes="su1-n[1-13]")
    env = INSTALLED | ({"ANSIBLE_CALLBACKS_ENABLED": "railcheck.fabric.summary"} if enabled else {})
    run = command(tmp_path, "ansible-playbook", "railcheck.fabric.validate_fabric", hosts, env=env)
    after_recap = run.output.partition("PLAY RECAP")[2].partition("su1-n9 ")[2]
    assert after_recap.count("SIMULATED FAIL: 13 nodes") == 1, run.output
    assert "su1-n2 mlx5_3" in after_recap
    assert "WARNING]" not in said(run)


def test_the_sites_steps_run_for_each_drained_node_and_cannot_change_the_exit_code(tmp_path):
    faults = [fault("slow_link", f"su1-n{n}", rail=n) for n in (1, 2, 3)]
    no_route = {"ansible_connection": "ssh", "ansible_ssh_common_args": "-o ProxyCommand=false"}
    words = "{{ inventory_hostname }} {{ fabric_hook['node'] }} {{ fabric_result['diagnoses'][0]['cause'] }}"
    note = f"echo {words} >>{tmp_path}/notes"
    steps = [
        {"shell": note, "delegate_to": "localhost", "run_once": True},
        {"ping": None, "vars": no_route, "when": "inventory_hostname == 'su1-n1'"},
        {"name": "Open a ticket", "fail": None, "when": "inventory_hostname == 'su1-n2'"},
    ]
    settings = {"drain_failed": True, "confirm": True, "max_drained_percent": 75, "fail_on": "never"}
    settings |= {"before_drain": [str(write_yaml(tmp_path / "steps.yml", steps))]}
    variables = {f"fabric_{name}": value for name, value in settings.items()}
    run = playbook(tmp_path, "validate_fabric", inventory(tmp_path, *faults, nodes="su1-n[1-4]"), **variables)
    assert run.code == 0, run.output
    assert "Drains: 2 nodes COULD NOT BE DRAINED, 1 node drained." in run.output
    assert "NOT DRAINED su1-n2: The task 'Open a ticket' of fabric_before_drain failed" in said(run)
    assert sorted((tmp_path / "notes").read_text().splitlines()) == [
        f"su1-n{n} su1-n{n} degraded_link" for n in (1, 2, 3)
    ]
