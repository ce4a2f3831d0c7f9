"""Mishaps during a run. Each gives a clear message and a true verdict, and spoils nothing earlier."""

import json
import subprocess

import pytest
from support import lab
from support.ansible import ROOT, playbook
from support.drill import Drill, planted
from support.playbooks import inventory, said
from support.runs import Site
from support.simulation import blamed, fault

SLOW = fault("slow_link", rail=3)
FOUND = ("fail", "degraded_link", "su1-n2", "mlx5_3")
GATHERING, JUDGING = "Gather each node's evidence", "Judge the evidence and write"


def meddling(before, command):
    plugins = str(ROOT / "tests/support/meddling")
    return {"ANSIBLE_CALLBACK_PLUGINS": plugins, "MEDDLE_BEFORE": before, "MEDDLE": command}


def lived_in(folder):
    """With an earlier run that found the slow link, and a journal. Both must stay as they are."""
    site = Site(folder / "fabric-runs")
    site.validate(SLOW)
    Drill(folder, planted("slow_link", rail=1), benchmarks=["perftest"]).run(stages=["drain"])
    files = [*site.run.path.rglob("*.*"), *folder.glob("fabric-repairs/*/*.jsonl")]
    before = {file: file.read_bytes() for file in files}
    assert {".json", ".jsonl"} <= {file.suffix for file in files}
    yield folder
    assert {file: file.read_bytes() for file in files} == before


@pytest.fixture
def home(tmp_path):
    yield from lived_in(tmp_path)


@pytest.fixture
def small_disk(tmp_path):
    lab.require("mount")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    try:
        yield from lived_in(disk)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def validate(folder, *faults, env=None, nodes="su1-n[1-3]", **variables):
    hosts = inventory(folder, *faults, nodes=nodes)
    return playbook(folder, "validate_fabric", hosts, env=env, fabric_keep_days=0, **variables)


def test_a_tenth_of_the_hosts_are_lost(home):
    run = validate(home, fault("unreachable", "su1-n[2,17]"), nodes="su1-n[1-20]")
    assert (run.code, "FAIL: 18 of 20 nodes" in run.output) == (2, True)
    assert blamed(run.report) == [FOUND, ("unknown", "management_path", "su1-n2,su1-n17", None)]
    assert [each["measured"] for each in run.report["history"]["open"]] == [False]


def test_a_tool_hangs(home):
    run = validate(home, fault("broken_tool", tool="nvidia-smi", how="hung"))
    assert (run.code, run.report["verdict"]) == (2, "incomplete")
    assert "nvidia-smi did not answer within" in said(run)


def test_an_evidence_file_is_cut_short(home):
    run = validate(
        home, SLOW, env=meddling(JUDGING, "truncate -s 900 fabric-runs/latest/evidence/su1-n2.json")
    )
    assert (run.code, run.report["verdict"], run.report["history"]["fixed"]) == (2, "fail", [])
    assert "su1-n2.json cannot be read" in said(run)


def test_the_sweep_is_cut_short_and_takes_a_fault_with_it(home):
    uplink = fault("narrow_uplink", switch="su1-l1", port=33)
    run = validate(home, uplink, env=meddling(JUDGING, "truncate -s 900 fabric-runs/latest/fabric.json"))
    assert (run.code, run.report["verdict"]) == (2, "incomplete")
    assert "fabric.json cannot be read" in said(run)


@pytest.mark.parametrize("before", ["Check the settings", GATHERING, JUDGING])
def test_the_disk_fills(tmp_path, small_disk, before):
    runs, fill = small_disk / "fabric-runs", f"cat /dev/zero >{small_disk}/filler 2>/dev/null"
    run = validate(tmp_path, env=meddling(before, fill), fabric_output_dir=runs, fabric_fail_on="never")
    assert run.code == 2
    assert f"{runs}" in said(run)
    assert "No space left on device" in said(run)
    assert "PASS" not in run.output
    assert not list(runs.rglob("*.partial"))
    for file in runs.rglob("*.json"):
        json.loads(file.read_text())
    assert len(json.loads((runs / "history-simulated.json").read_text())["open"]) == 1


def test_the_clock_steps_back(home):
    back = {"MEDDLE_CLOCK": "-10800"}
    first = validate(home, SLOW, env=meddling(JUDGING, "") | back).report
    a_few = {"kind": "switch_counter", "switch": "su1-l0", "port": 33, "name": "symbol_error", "total": 15}
    second = validate(home, a_few, env=meddling("", "") | back).report
    assert second["started"] < first["started"]
    assert blamed(first) == [FOUND]
    assert (second["verdict"], len(second["history"]["fixed"])) == ("pass", len(first["findings"]))


def test_a_second_run_starts_and_ends_during_the_first(home):
    other = f"ansible-playbook {ROOT}/validate_fabric.yml -i inventory --limit=su1-n1 -e fabric_keep_days=0"
    run = validate(home, SLOW, env=meddling(JUDGING, f"{other} >other.log 2>&1"))
    assert (run.code, "FAIL: 3 nodes" in run.output) == (2, True)
    assert "WARN: 1 node," in (home / "other.log").read_text()
    reports = [json.loads(file.read_text()) for file in home.glob("fabric-runs/2*/report.json")]
    assert sorted((len(each["hosts"]), FOUND in blamed(each)) for each in reports) == [
        (1, False),
        (3, True),
        (3, True),
    ]
    still_open = json.loads((home / "fabric-runs/history-simulated.json").read_text())["open"]
    assert "link.rate:su1-n2:mlx5_3" in {entry["finding"]["id"] for entry in still_open}
