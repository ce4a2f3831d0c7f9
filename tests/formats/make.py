"""Makes an archive of what this version stores, on the simulator. docs/development/testing.md says when.

Usage: PYTHONPATH=collections:tests python tests/formats/make.py NAME
"""

import gzip
import json
import shutil
import socket
import sys
import tarfile
from pathlib import Path

from ansible_collections.railcheck.fabric.plugins.module_utils._gate_files import lock_file
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import history, modules, scenario
from support import gate
from support.ansible import ROOT, command
from support.drill import NODE, Drill, planted
from support.http import serving
from support.jobs import start_up, timeouts, write_files
from support.playbooks import INSTALLED, inventory, write_yaml
from support.runs import waiver
from support.simulation import fault

# Stored files name their own folder, so it is the same wherever the archive is made.
SITE = Path("/tmp/railcheck-site")
NODES = {"nodes": "su1-n[1-3]", "hardware": "gb200", "busy": False}
SLURM = {"scheduler": "slurm", "scheduler_host": "su1-n1"}
DRILL = [{"nodes": "su3-n[17-19]", "hardware": "gb200", "busy": False}]
# Nothing reads these again: renderings, and what a run needs only while it lasts.
LEFT_OUT = (
    *("*.html", "*.md", "findings.csv", "rails.csv", "*.xml", "*.prom", ".ansible", "waves"),
    *("*/repair-*/start.json", "*/repair-*/progress.json"),
)


def run(folder, name, *arguments, **given):
    variables = json.dumps({f"fabric_{key}": value for key, value in {"fail_on": "never", **given}.items()})
    argv = [f"railcheck.fabric.{name}", *arguments, "-e", variables]
    done = command(folder, "ansible-playbook", *argv, env=INSTALLED)
    assert done.code == 0, done.output


def keep_files_of(node, folder):
    for path, text in node.written.items():
        if not path.endswith("/railcheck-node"):
            gate.write(folder / path[1:], text)


def infiniband(folder):
    """A fleet is discovered. Of its later faults, one is fixed, one waived and one drained."""
    run(folder, "discover_fabric", inventory(folder, cluster=[NODES]), level="quick", **SLURM)
    found = shutil.move(folder / "fabric-runs/latest/discovered", folder)
    given = {"baseline": f"{found}/baseline.txt", "cable_plan": f"{found}/cable_plan.csv", **SLURM}
    given["waivers"] = [waiver("link.firmware", hosts="su1-n3", device="mlx5_0", expires="2099-01-01")]
    faults = [fault("slow_link", rail=1), fault("old_firmware", "su1-n3", rail=0)]
    hosts = inventory(folder, *faults, fault("link_down", "su1-n1", rail=2), cluster=[NODES])
    run(folder, "validate_fabric", hosts, **given)
    given |= {"level": "quick", "drain_failed": True, "confirm": True, "max_drained_percent": 50}
    run(folder, "validate_fabric", inventory(folder, *faults, cluster=[NODES]), **given)


def roce(folder):
    """One run that finds a wrong MTU and corrects it."""
    cluster = [{**NODES, "link_layer": "Ethernet", "switch_system": "sonic"}]
    hosts = inventory(folder, fault("nic_mtu", rail=1), cluster=cluster)
    run(folder, "configure_fabric", hosts, confirm=True, **SLURM)
    simulated = history.current(str(folder / "inventory/cluster.yml"), str(folder / "fabric-runs"))
    keep_files_of(simulated.node("su1-n2"), folder / "node")


def triage(folder):
    hosts = inventory(folder, fault("link_down", rail=0), cluster=[NODES])
    logs = write_files(folder / "logs", {"job.out": start_up(["su1-n1", "su1-n2"]) + timeouts(range(16))})
    run(folder, "triage_job", hosts, job_logs=str(logs))
    shutil.rmtree(folder / "logs")


def acceptance(folder):
    late = fault("wrong_results_when_hot", gpu=1, after_minutes=120)
    given = {"burn_in_minutes": 240, "burn_in_slice_minutes": 60, "burn_in_gpu_load": "gpu_burn"}
    run(folder, "accept_fabric", inventory(folder, late, cluster=[NODES]), **given, **SLURM)


def repair(folder):
    """A node with a gate gets a new optic. The webhook refuses the last notice."""
    drill = Drill(
        folder, planted("hot_optic", rail=1, part="host_optic"), shape=DRILL, benchmarks=["perftest"]
    )
    healthy = scenario.build_cluster({"cluster": DRILL})
    options = gate.learn(healthy, gate_drain=True)[NODE]
    modules.call(drill.cluster, NODE, "_gate", {**options, "sources": gate.program_sources()})
    state_dir = folder / "node/var/lib/railcheck"
    gate.Gates(state_dir, healthy).call(drill.cluster, NODE, drains=False)
    Path(lock_file(str(state_dir), NODE)).unlink()
    with serving(lambda request: (503 if json.loads(request.body)["event"] == "resumed" else 200, {})) as (
        url,
        _,
    ):
        assert drill.finish(webhook_url=url)["outcome"] == "done"
    keep_files_of(drill.cluster.node(NODE), folder / "node")


def window(folder):
    """A work order is given, and is reported as done. No run has taken that up."""
    inventory(folder, planted("hot_optic", rail=1, part="host_optic"), cluster=DRILL)
    given = {"fabric_scheduler": "slurm", "fabric_scheduler_host": NODE, "fabric_benchmarks": ["perftest"]}
    given["fabric_max_drained_percent"] = 50
    runbook = {"nodes": NODE, "ends": "2099-01-01T06:00:00Z", "inventory": "inventory", "vars": given}
    write_yaml(folder / "window.yml", runbook)
    waiting = command(folder, ROOT / "bin/railcheck", "run", "window.yml", "--confirm", "--no-wait", "--json")
    order = json.loads(waiting.output[waiting.output.index("{\n") :])["nodes"][0]["order"]["short_id"]
    done = command(folder, ROOT / "bin/railcheck", "done", "window.yml", order, "--by", "Ana Ruiz")
    assert done.code == 0, done.output


def kept(member):
    if any(map(Path(member.name).match, LEFT_OUT)):
        return None
    if member.isfile():
        content = (SITE / member.name).read_bytes()
        content = gzip.decompress(content) if member.name.endswith(".gz") else content
        for word in (ROOT, Path.home(), sys.prefix, socket.gethostname()):
            assert f'"{word}'.encode() not in content and f" {word}/".encode() not in content, (
                member.name,
                word,
            )
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(name):
    parts = (infiniband, roce, triage, acceptance, repair, window)
    SITE.mkdir()
    try:
        for part in parts:
            (SITE / part.__name__).mkdir()
            part(SITE / part.__name__)
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "x:xz") as archive:
            for part in parts:
                archive.add(SITE / part.__name__, part.__name__, filter=kept)
    finally:
        shutil.rmtree(SITE)


if __name__ == "__main__":
    main(*sys.argv[1:])
