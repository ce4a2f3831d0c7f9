"""Every command in the README and the guides."""

import json

import pytest
from support import lab
from support.ansible import ROOT
from support.http import serving
from support.jobs import causes, timeouts
from support.manual import PAGES, as_a_clone, blocks, paste
from support.playbooks import said, write_yaml
from support.simulation import blamed, fault

# test_awx.py, test_awx_modules.py and test_window.py run those of the last two pages.
BLOCKS = {
    "README.md": 2,
    "validating.md": 2,
    "first-hour.md": 1,
    "gate.md": 1,
    "simulator.md": 1,
    "benchmarks.md": 1,
    "configure.md": 2,
    "acceptance.md": 2,
    "work-orders.md": 2,
    "bundles.md": 1,
    "switches.md": 1,  # .ci/run installs the same for tests/labs.
    "triage.md": 1,
    "repair.md": 2,
    "kubernetes.md": 1,  # tests/labs/test_pods.py runs it.
    "awx.md": 2,
    "windows.md": 1,
}
IDLE = {"nodes": "su3-n[17-18]", "hardware": "gb200", "busy": False}


@pytest.fixture
def clone(tmp_path):
    return as_a_clone(tmp_path)


def yours(folder, *faults, nodes=IDLE, **variables):
    scenario = {"plugin": "railcheck.fabric.simulator", "cluster": [nodes], "faults": list(faults)}
    write_yaml(folder / "your-inventory/cluster.yml", scenario)
    write_yaml(folder / "your-inventory/group_vars/all.yml", variables)


def outcome(run, runs="fabric-runs"):
    assert run.code == 0, run.output
    return json.loads((run.folder / runs / "latest-repair/outcome.json").read_text())


def test_no_block_is_left_out():
    assert {page.name: len(blocks(page)) for page in PAGES if blocks(page)} == BLOCKS


def test_the_demo_says_what_the_readme_shows(clone):
    if not (ROOT / ".venv/.runtime").exists():
        lab.unavailable("make has not made its virtual environment")
    demo, own = blocks("README.md")
    [run] = paste(clone, demo)
    assert run.code == 0, run.output
    for line in blocks("README.md", "text")[0].splitlines():
        assert " ".join(line.removesuffix("...").split()) in said(run)
    yours(clone)
    [run] = paste(clone, own, {"--forks 64": "--forks 64 -e fabric_output_dir=mine"})
    assert (run.code, (clone / "mine/latest/report.html").exists()) == (0, True), run.output
    assert blocks("docs/validating.md")[0] == blocks("docs/first-hour.md")[0] in own


def test_the_simulator(clone):
    (clone / "scenario.yml").write_text(blocks("docs/reference/simulator.md", "yaml")[0])
    [run] = paste(clone, blocks("docs/reference/simulator.md")[0])
    assert "Degraded optical path: su3-n17 mlx5_5" in run.output


@pytest.mark.long
def test_benchmarks(clone):
    yours(clone, fabric_benchmarks=["nccl"])
    for run in paste(clone, blocks("docs/benchmarks.md")[0], {"login1": "su3-n17"}):
        assert (run.code, run.report["benchmarks"]["tested"]) == (0, ["su3-n17", "su3-n18"]), run.output


@pytest.mark.long
def test_configure(clone):
    yours(clone, fault("low_memlock", "su3-n17"))
    correcting, undoing = blocks("docs/configure.md")
    planned, done = (
        json.loads((run.latest / "configure.json").read_text()) for run in paste(clone, correcting)
    )
    [run] = paste(clone, undoing, {"20270114T021500Z-9f3a": done["run"]})
    assert (planned["outcome"], done["outcome"]) == ("planned", "done")
    assert "PLANNED: 1 node planned" in said(run) and "- * - memlock unlimited" in said(run)


@pytest.mark.long
def test_acceptance(clone):
    yours(clone, nodes=IDLE | {"nodes": "su3-n[16-18]"}, fabric_burn_in_slice_minutes=60)
    real, rehearsal = blocks("docs/acceptance.md")
    for run in paste(clone, real, {"login1": "su3-n17", "=1440": "=240"}):
        assert (run.code, "3 of 3 nodes accepted" in said(run)) == (0, True), run.output
    (clone / "scenario.yml").write_text(blocks("docs/acceptance.md", "yaml")[-1])
    [run] = paste(clone, rehearsal)
    assert "7 of 8 nodes accepted, 1 rejected" in said(run)


@pytest.mark.long
def test_draining_what_failed(clone):
    yours(clone, fault("slow_link", "su3-n17", rail=1))
    outcomes = [
        [each["outcome"] for each in json.loads((run.latest / "drains.json").read_text())["nodes"]]
        for run in paste(clone, blocks("docs/validating.md")[1])
    ]
    assert outcomes == [["planned"], ["drained"]]


@pytest.mark.long
def test_the_gate(clone):
    yours(clone, fault("slow_link", "su3-n17", rail=1))
    planned, reporting, draining, removed = paste(clone, blocks("docs/gate.md")[0])
    assert "PLANNED: 2 nodes to change" in said(planned) and "+drains: false" in planned.output
    assert "No norms were learnt from the faults of su3-n17" in said(reporting)
    assert all(f"  {line}\n" in reporting.output for line in blocks("docs/gate.md", "text")[0].splitlines())
    assert "1 file written" in said(draining) and "The gate drains su3-n17, su3-n18" in said(draining)
    assert (removed.code, "4 files removed" in said(removed)) == (0, True)


def test_triage(clone):
    yours(clone, fault("slow_link", "su3-n17", rail=1), nodes=IDLE | {"busy": True})
    (clone / "slurm-4711.out").write_text(
        "[rank2]: torch.OutOfMemoryError: CUDA out of memory.\n" + timeouts([0, 1])
    )
    nothing = {"status": "success", "data": {"resultType": "matrix", "result": []}}
    with serving(lambda _: nothing) as (url, asked):
        runs = paste(clone, blocks("docs/triage.md")[0], {"http://metrics:9090": url})
        assert causes(next(runs).report) == ["fail", "out_of_memory"]
        assert ("fail", "degraded_link", "su3-n17", "mlx5_1") in blamed(next(runs).report)
    assert any("train_step_seconds" in f"{request.path}{request.body}" for request in asked)


@pytest.mark.long
def test_a_repair(clone):
    yours(clone, fault("link_down", "su3-n17", rail=1), fabric_benchmarks=["perftest"])
    plan, ordered, reported = map(outcome, paste(clone, blocks("docs/repair.md")[0]))
    assert [each["outcome"] for each in (plan, ordered, reported)] == ["planned", "waiting", "waiting"]
    assert ordered["order"]["node"] == reported["order"]["node"] == "su3-n17"
    assert ordered["order"]["id"] != reported["order"]["id"]

    write_yaml(
        clone / "window.yml", {"nodes": "su3-n17", "ends": "2099-01-01 06:00", "inventory": "your-inventory"}
    )
    sheets, done = blocks("docs/work-orders.md")
    bundle = blocks("docs/bundles.md")[0].splitlines()[-1]
    typed = {"railcheck ": "bin/railcheck ", "482-917": reported["order"]["id"]}
    for run in paste(clone, sheets + done + bundle, typed):
        assert run.code == 0, run.output


@pytest.mark.long
def test_the_drill(clone):
    steps = [outcome(run, "drill") for run in paste(clone, blocks("docs/repair.md")[1])][::2]
    assert [step["waiting_for"] for step in steps] == ["job", "hands", "hands"]
    assert [(step["order"]["action"], step["order"]["to_port"]) for step in steps[1:]] == [
        ("clean_and_reseat", None),
        ("move_port", 3),
    ]
