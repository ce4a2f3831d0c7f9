"""Measures the figures in docs/speed.md. `make benchmark` runs it; name benchmarks to run only those."""

import gc
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from ansible_collections.railcheck.fabric.plugins.module_utils import _sweep
from ansible_collections.railcheck.fabric.plugins.module_utils._machine import LocalMachine
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.evidence import nothing_yet
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.load.analysis import Analysis
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.run_folder import RunFolder
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.load_faults import slow_rail
from ansible_collections.railcheck.fabric.plugins.plugin_utils._workflows.judge import judge_run
from benchmark_gate import gate
from benchmark_logs import logs, start_ups
from benchmark_scale import infiniband_at_scale, planning, quick, roce_at_scale, through_ansible
from benchmark_ssh import over_ssh
from support.ansible import ROOT
from support.campaign import Fleet
from support.ibsim_lab import End, Fabric
from support.reviews import a_year
from support.simulation import cluster, collect, fault, places, sweep_fabric

REFERENCE = {"nodes": "su[1-8]-n[01-32]", "spines": 32}


def median_seconds(work, clock):
    def once():
        started = clock()
        work()
        return clock() - started

    return statistics.median(once() for _ in range(3))


def saved_run(folder, evidence):
    run = RunFolder.create(folder, {item["host"]: {} for item in evidence})
    for item in evidence:
        run.save_evidence(item)
    return run


def judging(folder):
    """Read, judge and report 256 simulated nodes and their fabric (CPU)"""
    simulated = cluster(fault("degraded_optic", "su3-n17", rail=5), **REFERENCE)
    evidence = collect(simulated)
    run = saved_run(folder, evidence)
    run.save("fabric", sweep_fabric(simulated, evidence)[0])
    del simulated, evidence
    assert places(judge_run(run, {})[0]) == [
        ("fail", "degraded_optical_path", "su3-n17 mlx5_5", "su3-l5 port 17")
    ]
    gc.disable()  # As the action does.
    seconds = median_seconds(lambda: judge_run(run, {}), time.process_time)
    gc.enable()
    return seconds, 2, "s"


def demo(folder):
    """`make demo`, once installed"""
    return (
        median_seconds(
            lambda: subprocess.run(["make", "demo"], cwd=ROOT, check=True, capture_output=True),
            time.monotonic,
        ),
        30,
        "s",
    )


def sweep(folder):
    """Sweep and judge 2,048 adapters in ibsim, with 5 s between the samples"""
    with Fabric(folder / "lab", nodes=256, rails=8, nodes_per_leaf=32, spines=32) as fabric:
        fabric.start_manager()
        fabric.narrow(End("su3-l5", 17), 2)
        fabric.slow(End("su7-l1", 40), 25)
        fabric.keep_rising(End("su4-l2", 9))
        fabric.unlink(End("su5-l3", 4))
        fabric.swap(End("su6-l0", 2), End("su6-l1", 2))
        fabric.silence(End("su8-n30-mlx5_6", 1))
        run = saved_run(folder, _ibsim_evidence(fabric))
        os.environ["PATH"] = f"{fabric.bin('su1-n01')}:{os.environ['PATH']}"
        options = {name: spec.get("default") for name, spec in _sweep.ARGUMENT_SPEC.items()}

        def work():
            result = _sweep.run_module(LocalMachine(), options | {"ports": ["mlx5_0"], "raw_output": True})
            run.save("fabric", nothing_yet(time.time()) | {"subnets": result["subnets"]})
            found = {answer[-1] for answer in places(judge_run(run, {})[0])}
            ports = (
                "su3-l5 port 17",
                "spine8 port 50",
                "su4-l2 port 9",
                "su5-l3 port 4",
                "su6-l0 port 2",
                "su8-l6 port 30",
            )
            assert found == set(ports), found

        return median_seconds(work, time.monotonic), 20, "s"


def _ibsim_evidence(fabric):
    """Simulated nodes whose ports are ibsim's, and look healthy from the host."""
    evidence = collect(cluster(hardware="a100", **REFERENCE))
    for item in evidence:
        for port, adapter in zip(item["facts"]["ports"], fabric.hosts[item["host"]], strict=True):
            port.update(guid=adapter.guid, node_guid=adapter.node_guid, sm_lid=None)
    return evidence


def isolation(folder):
    """Rounds until 5 hidden faults in 232 simulated nodes are at node and rail, median of 21 fleets"""
    fleet, rounds = Fleet(nodes="su[1-8]-n[01-29]", spines=32), []
    for chance in map(random.Random, range(21)):
        planted = {(host, chance.randrange(8)) for host in chance.sample(list(fleet.cluster.nodes), 5)}
        for host, rail in planted:
            slow_rail(
                fleet.cluster.node(host),
                rail,
                chance.uniform(0.3, 0.85),
                chance.choice(["both", "in", "out"]),
            )
        report = fleet.measure().report()
        assert {(h, d["ends"][0]["rail"]) for d in report["diagnoses"] for h in d["hosts"]} == planted
        rounds.append(next(n for n in itertools.count(1) if _located(fleet, n) == planted))
        for host, rail in planted:
            slow_rail(fleet.cluster.node(host), rail, 1)
    return statistics.median(rounds), 4, "rounds"


def _located(fleet, rounds):
    so_far = replace(
        fleet.campaign, trials=[trial for trial in fleet.campaign.trials if trial.round <= rounds]
    )
    return {
        (host, test.case.rail) for test in Analysis(so_far, fleet.standard).tests for host in test.culprits
    }


def healthy(folder):
    """Nodes blamed in 1,000 healthy simulated fleets of 3 to 16 nodes, with 1 to 3% noise"""
    shapes = itertools.product(
        ["a100", "h200", "gb200", "b200"], ["su1-n[1-3]", "su1-n[1-5]", "su[1-2]-n[1-4]"]
    )
    fleets = [
        Fleet(hardware=hardware, nodes=nodes) for hardware, nodes in [*shapes, ("h100", "su[1-4]-n[1-4]")]
    ]
    count = 0
    for number, fleet in zip(range(1000), itertools.cycle(fleets)):
        fleet.cluster.chance.seed(number)
        fleet.cluster.noise = fleet.cluster.chance.uniform(0.01, 0.03)
        count += len(
            {host for diagnosis in fleet.measure().report()["diagnoses"] for host in diagnosis["hosts"]}
        )
    return count, 0, "nodes"


def review(folder):
    """`railcheck review` of a year of daily runs on 1,024 nodes, with 1,852 journals (CPU)"""
    faults, command = a_year(folder), [sys.executable, ROOT / "bin/railcheck", "review", "--json"]

    def work():
        found = json.loads(subprocess.check_output(command, cwd=folder))
        assert (len(found["nodes"]), found["runs"], len(found["incidents"])) == (1024, 365, faults)

    return median_seconds(work, lambda: sum(os.times()[2:4])), 10, "s"


BENCHMARKS = [
    judging,
    infiniband_at_scale,
    roce_at_scale,
    planning,
    through_ansible,
    quick,
    over_ssh,
    demo,
    sweep,
    isolation,
    healthy,
    logs,
    start_ups,
    gate,
    review,
]

if __name__ == "__main__":
    for benchmark in [b for b in BENCHMARKS if b.__name__ in sys.argv[1:]] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            value, target, unit = benchmark(Path(scratch))
        print(
            f"{benchmark.__doc__}: {value:.3g} {unit} ({'within' if value <= target else 'MISSES'} {target})"
        )
