"""Trials of several runs in one output folder. Each run is scored, and then the fleet's open findings."""

import random
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ansible_collections.railcheck.fabric.plugins.plugin_utils._checks.runner import run_checks
from ansible_collections.railcheck.fabric.plugins.plugin_utils._compliance.summary import diagnoses_of, worst
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.causes import CAUSES
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.finding import verdict
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.scenario import build_cluster
from support.runs import Site

from accuracy.scoring import exits_0, score
from accuracy.trial import benchmark, cable_plan
from accuracy.truth import Spot, hides, traits

_UPTIME_MINUTES = 1200  # The healthy run was a day before.


class Step(NamedTuple):
    """A run of the whole faulty fleet is made at the trial's level, and any other is passive."""

    faulty: bool = True
    only: frozenset = frozenset()  # Its --limit.
    rebooted: frozenset = frozenset()


class Sequence(NamedTuple):
    name: str
    steps: list
    finishing_order: list | None = None  # If all start before any ends.


def draw_sequence(seed, number, trial):
    """The trial, which may have one more fault, and its runs."""
    chance, nodes = random.Random(f"{seed}/{number}/runs"), list(trial.scene.missing)
    name = chance.choice(("limited, then whole", "after a reboot", "whole, then limited", "overlapping"))
    if name in ("limited, then whole", "after a reboot"):
        trial = trial._replace(truths=trial.truths + _errors_between_runs(chance, trial))
    owners = frozenset().union(*(truth.owners for truth in trial.truths))
    suspects = Step(only=owners | {chance.choice(nodes)})
    others = Step(only=frozenset(chance.sample([n for n in nodes if n not in owners] or nodes, 1)))
    healthy, whole = Step(faulty=False), Step()
    # A reboot would take an older event out of the kernel's log.
    old = {f["node"] for f in trial.scenario["faults"] if f.get("minutes_ago", 0) > _UPTIME_MINUTES}
    steps = {
        "limited, then whole": [healthy, suspects, whole],
        "after a reboot": [healthy, Step(rebooted=(suspects.only | others.only) - old)],
        "whole, then limited": [whole, others, suspects],
        "overlapping": [healthy, whole, others],
    }
    return trial, Sequence(name, steps[name], chance.sample(range(3), 3) if name == "overlapping" else None)


def _errors_between_runs(chance, trial):
    """They have stopped, so only the run before can show them. None where they could not be seen."""
    scene, cluster = trial.scene, build_cluster(trial.scene.scenario)
    at = Spot(chance, scene, cluster, chance.choice(list(cluster.nodes)))
    seen = traits(scene, cluster, at.node.name, working=True)
    if "cabled" not in seen:  # EFA counts no errors of a link.
        return []
    counter, total = ("rx_crc_errors_phy", 100_000) if "roce" in seen else ("symbol_error", 9000)
    truth = at.on_link("network", "counter", name=counter, total=total)
    if seen.isdisjoint({"infiniband", "ethtool"}) or any(
        hides(truth, t) or hides(t, truth) for t in trial.truths
    ):
        return []
    return [replace(truth, kind="errors_between_runs", causes={"link_errors"}, fails_at_rest=True)]


def play_sequence(trial, sequence):
    """The fleet's open findings in the form of a report, and the score."""
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        if sequence.finishing_order:
            runs = [_start(site, trial, step) for step in sequence.steps]
            reports = {number: site.finish(runs[number]) for number in sequence.finishing_order}
        else:
            reports = {n: site.finish(_start(site, trial, step)) for n, step in enumerate(sequence.steps)}
        still_open = list(worst(site.state()["open"]).values())
    findings = [each["finding"] for each in still_open]
    state = {
        "hosts": list(trial.scene.missing),
        "findings": findings,
        "diagnoses": diagnoses_of(still_open),
        "verdict": verdict(findings),
        "headline": f"Open after the runs ({sequence.name}): {sequence.steps}",
    }
    truths = list(map(_from_outside, trial.truths))
    total, seen_whole = score(state, truths), False
    for number, report in reports.items():
        step = sequence.steps[number]
        seen_whole |= step.faulty and not step.only
        own = score(report, [_as_seen_by(step, truth) for truth in truths])
        total = total._replace(
            wrong=sorted({*total.wrong, *own.wrong}),
            false_drains=sorted({*total.false_drains, *own.false_drains}),
            false_pass=total.false_pass or (exits_0(report) and _must_fail(step, trial.truths, seen_whole)),
        )
    return state, total


def _from_outside(truth):
    """A run that leaves a storm's node out is right to say so, though that does not locate it."""
    return (
        replace(truth, causes=truth.causes | {"pause_storm_elsewhere"})
        if truth.kind == "pause_storm"
        else truth
    )


def _as_seen_by(step, truth):
    """Of a node that it leaves out, a run sees only the switch's side, so the place alone is scored."""
    if not step.only or truth.owners <= step.only:
        return truth
    return replace(truth, causes=set(CAUSES), place=[names | truth.far_ends for names in truth.place])


def _must_fail(step, truths, seen_whole):
    """A limited run answers for its own hosts: for what it can see there, and for what is open."""
    own = [truth for truth in truths if not step.only or (truth.owners and truth.owners <= step.only)]
    if not seen_whole:
        return step.faulty and any(truth.fails_at_rest for truth in own)
    return step.faulty and any(truth.fails and not (step.only and truth.blind) for truth in own)


def _start(site, trial, step):
    scene = trial.scene
    cluster = build_cluster(_after_reboot(trial, step.rebooted) if step.faulty else scene.scenario)
    run = site.start(
        days_later=1 if site.day <= 1 else 1 / 24,
        simulated=cluster,
        only=step.only,
        sweep=True,
        cables=cable_plan(scene),
        read_switches=scene.reads_switches,
    )
    if step.faulty and not step.only:
        evidence = list(map(run.evidence, cluster.nodes))
        campaign = benchmark(
            cluster,
            scene.level,
            lambda: run_checks(evidence, {}, run.fabric(), run.intent(), None, run.norms()),
        )
        if campaign:
            run.save("benchmarks", campaign.as_json())
    return run


def _after_reboot(trial, nodes):
    """A reboot clears the totals that a node had collected."""
    old = [f for f in trial.scene.scenario["faults"] if "total" in f and f["node"] in nodes]
    kept = [fault for fault in trial.scenario["faults"] if fault not in old]
    reboots = [{"kind": "restarted", "node": node, "minutes_ago": _UPTIME_MINUTES} for node in sorted(nodes)]
    return {**trial.scenario, "faults": [*reboots, *kept]}
