"""The railcheck command on ansible-runner, as docs/windows.md has it."""

import dataclasses
import json
import re
import shutil
import subprocess
import sys

import pytest
from support.ansible import QUICK_START, ROOT, command, environment
from support.manual import ACTIVATED
from support.ssh_lab import wait_for

from railcheck import NodeResult, Window, _cli
from railcheck._runbook import Runbook

PAGE = "".join((ROOT / "docs" / page).read_text() for page in ("windows.md", "reference/command.md"))


def block(language):
    [text] = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    return text


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".*"))
    for name in ("bin", "collections"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


def test_the_drill_goes_from_the_plan_to_a_work_order_and_back_into_service(clone):
    order, note, outputs = "", " --note '{{ 6 * 7 }} {% x'", []
    for line in block("sh").replace("\\\n", "").splitlines():
        run = command(clone, "sh", "-c", line.replace("ORDER", order + note), env=ACTIVATED)
        assert run.code == (3 if "# 3:" in line else 0), run.output
        order = order or next(iter(re.findall(r"WORK ORDER (\S+):", run.output)), "")
        outputs.append(run.output)
        assert (clone / "drill/repairs").exists() == (len(outputs) > 1)
    plan, waiting, _, _, _, done, status, bundle = outputs
    assert bundle.endswith(f"Bundle: {clone}/drill/bundle.tar.gz\n")
    assert "To go ahead, add --confirm." in plan
    assert re.search(r"^[\d:]{8} su3-n17: Draining", waiting, re.M)
    assert "SIMULATED WAITING for a technician: Work order" in waiting
    assert waiting.endswith("Unfinished repairs (their nodes stay drained): su3-n17\n")
    assert "SIMULATED DONE: su3-n17 is verified and back in service." in done
    assert order in (clone / "drill/work-orders.html").read_text()
    [journal] = clone.glob("drill/repairs/*/*.jsonl")
    assert '"by": "Ana Ruiz", "note": "{{ 6 * 7 }} {% x"' in journal.read_text()
    document = json.loads(status[status.index("{") :])
    assert (document["nodes"][0]["parts"], document["nodes"][0]["open"]) == (["the host-side optic"], False)
    assert {*document} <= {*re.findall(r"`(\w+)`", PAGE)}

    env = {"PYTHONPATH": f"collections:{QUICK_START}"}
    script = command(clone, sys.executable, "-c", block("python"), env=env)
    assert script.output == "su3-n17 done ('the host-side optic',)\n"
    arguments = ("-i", "examples/drill-cluster.yml", "-e", "fabric_output_dir=drill")
    command(clone, "ansible-playbook", ROOT / "validate_fabric.yml", *arguments)
    report = json.loads((clone / "drill/latest/report.json").read_text())
    assert (report["verdict"], report["drained"]) == ("pass", {})


def test_the_partners_are_released_when_the_command_is_killed(clone):
    def holds():
        done = "".join(file.read_text() for file in clone.glob("drill/simulator/*.jsonl"))
        return re.findall(r'"(create|delete)"[^\n]*"ReservationName=railcheck-repair', done)

    argv = ["bin/railcheck", "run", "examples/drill-window.yml", "--confirm"]
    with subprocess.Popen(argv, cwd=clone, env=environment(clone)) as window:
        wait_for(lambda: holds() or window.poll() is not None, "the hold", 300)
        window.kill()
    wait_for(lambda: holds() == ["create", "delete"], "the release")


def test_one_wrong_name_stops_it_before_any_node_is_changed(clone):
    runbook = clone / "examples/drill-window.yml"
    runbook.write_text(runbook.read_text().replace("su3-n17", "su3-n17, su3-n71"))
    run = command(clone, "bin/railcheck", "run", runbook, "--confirm")
    assert (run.code, "su3-n71: fabric_node must name one host" in run.output) == (2, True), run.output
    assert not (clone / "drill/repairs").exists()


def test_the_pages_runbook_is_read_and_every_key_is_there(tmp_path):
    (tmp_path / "window.yml").write_text(block("yaml"))
    (tmp_path / "your-inventory").touch()
    assert Window(tmp_path / "window.yml").ends.isoformat() == "2026-01-14T06:00:00+01:00"
    keys = {field.name for record in (Runbook, NodeResult) for field in dataclasses.fields(record)}
    assert keys - {*re.findall(r"`(\w+)`", PAGE)} == {"path"}
    assert re.findall(r"^\| (\d+) \|", PAGE, re.M) == re.findall(r"^  (\d+) ", _cli._EXIT_CODES, re.M)
