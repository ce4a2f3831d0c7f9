"""Settings from each place where Ansible lets a user put them."""

import pytest
from support.ansible import playbook
from support.playbooks import assert_stopped_before_any_node, group, inventory, own_playbook
from support.simulation import fault

ROLES = [{"role": f"railcheck.fabric.{name}", "run_once": True} for name in ("collect", "judge")]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("fabric_fail_on=sometimes", "fabric_fail_on must be one of"),
        ("fabric_level=ful", "fabric_level must be one of"),
        ("fabric_link_rate=400", "Did you mean fabric_link_rate_gbps?"),
        ("fabric_output_dir=/dev/null/runs", "fabric_output_dir cannot be written"),
    ],
)
def test_a_wrong_extra_variable_stops_the_run(tmp_path, setting, message):
    run = playbook(tmp_path, "validate_fabric", inventory(tmp_path), "-e", setting)
    assert_stopped_before_any_node(run, message)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"fabric_gpu_count": -1}, "fabric_gpu_count must be from 0 to 128, and is -1 (for su1-n3)"),
        ({"fabric_rials": ["mlx5_0"]}, "Did you mean fabric_rails? (for su1-n3)"),
        ({"fabric_fail_on": "never"}, "fabric_fail_on applies to the whole run, but su1-n3"),
        ({"fabric_versions": {"kernel": "{{ nowhere }}"}}, "fabric_versions cannot be evaluated for su1-n3"),
    ],
)
def test_a_wrong_variable_on_the_last_host_stops_the_run(tmp_path, variables, message):
    hosts = inventory(tmp_path, files={"host_vars/su1-n3.yml": variables})
    assert_stopped_before_any_node(playbook(tmp_path, "validate_fabric", hosts), message)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"fabric_link_rate_gbps": "fast"}, "fabric_link_rate_gbps"),
        ({"fabric_requires": ["optics"]}, "Did you mean fabric_require?"),
    ],
)
def test_a_wrong_play_variable_stops_the_run(tmp_path, variables, message):
    plays = [{"import_playbook": "railcheck.fabric.validate_fabric", "vars": variables}]
    assert_stopped_before_any_node(own_playbook(tmp_path, plays, inventory(tmp_path)), message)


def test_each_group_has_its_own_values_and_other_roles_keep_theirs(tmp_path):
    cluster = [{"nodes": "new[1-2]"}, {"nodes": "old[1-2]", "hardware": "a100"}]
    groups = {
        "new": group("new1", "new2", fabric_link_rate_gbps="{{ 2 * 200 }}"),
        "old": group("old1", "old2", fabric_link_rate_gbps=200),
        "all": {"vars": {"fabric_name": "dc1", "fabric_config": "{{ defined_by_another_role }}"}},
    }
    slow_everywhere = fault("slow_link", "new[1-2]", rail=0)
    hosts = inventory(tmp_path, slow_everywhere, cluster=cluster, files={"groups.yml": groups})
    report = playbook(tmp_path, "validate_fabric", hosts).report
    assert [(f["host"], f["check"], f["expected"], f["observed"]) for f in report["findings"][2:]] == [
        ("new1", "link.rate", 400, 200),
        ("new2", "link.rate", 400, 200),
    ]
    assert [kind["declared"] for kind in report["inferred"]] == [["link_rate_gbps"]] * 2


def test_play_variables_follow_ansibles_precedence_on_every_host(tmp_path):
    files = {
        "host_vars/su1-n1.yml": {"rate": 400, "fabric_gpu_count": 8},
        "host_vars/su1-n2.yml": {"rate": 800, "fabric_gpu_count": 9},
        "host_vars/su1-n3.yml": {"rate": 400, "fabric_gpu_pcie_width": "{{ width }}"},
    }
    variables = {"fabric_link_rate_gbps": "{{ rate }}", "fabric_gpu_count": 8, "width": 16}
    plays = [{"hosts": "all", "gather_facts": False, "vars": variables, "roles": ROLES}]
    report = own_playbook(tmp_path, plays, inventory(tmp_path, files=files)).report
    assert {(f["host"], f["check"], f["expected"]) for f in report["findings"]} == {
        ("su1-n2", check, 800) for check in ("link.rate", "switch.link_rate", "pcie.capacity")
    }


def test_a_rolling_play_is_refused(tmp_path):
    plays = [{"hosts": "all", "gather_facts": False, "serial": 2, "roles": ROLES}]
    run = own_playbook(tmp_path, plays, inventory(tmp_path))
    assert (run.code, "serial" in run.output, "PASS" in run.output) == (2, True, False)
