"""The fleet's state does not depend on the order in which overlapping runs finish.

RAILCHECK_SEED draws other runs.
"""

import os
import random
import shutil
from itertools import permutations

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.run_folder import RunFolder
from support.runs import Site
from support.simulation import fault

SEED = os.environ.get("RAILCHECK_SEED", "1")
NODES = ["su1-n1", "su1-n2", "su1-n3"]


def draw_faults(chance, day):
    """Few enough kinds and places for runs to disagree about the same part. Totals only rise."""
    node, rail = chance.choice(NODES[:2]), chance.randrange(2)
    kinds = [
        fault("slow_link", node, rail=rail),
        fault("weak_lane", node, rail=rail, dbm=chance.choice((-6, -14))),
        fault("flapping_link", node, rail=2),
        fault("missing_nic", node, rail=3),
        fault("xid", node, gpu=0, code=119),
        fault("broken_tool", node, tool="dmesg", how="hung"),
        fault("restarted", node),
        fault("unreachable", node),
        fault("uplink_down", switch="su1-l0", port=33),
    ]
    errors = fault("counter", "su1-n3", rail=0, name="port_rcv_errors", total=300 * day)
    return [errors, *chance.sample(kinds, chance.randint(0, 3))]


def facts_about(site):
    """What is open, the norms, the failures in the metrics, and what the next run makes of its baselines."""
    state, gauges = site.state(), ("railcheck_verdict", "railcheck_diagnosis_hosts")
    metrics = sorted(line for line in site.metrics() if line.startswith(gauges) and '="fail"' in line)
    assert metrics
    errors = fault("counter", "su1-n3", rail=0, name="port_rcv_errors", total=3000)
    following = site.validate(errors, sweep=True)
    return (
        state["open"],
        state["looks"],
        metrics,
        sorted((f["id"], f["summary"]) for f in following["findings"]),
    )


@pytest.mark.parametrize("number", range(6))
def test_three_overlapping_runs_in_every_order(tmp_path, number):
    chance, site = random.Random(f"{SEED}/{number}"), Site(tmp_path / "started", hardware="gb200")
    site.validate(*draw_faults(chance, 0), sweep=True)
    runs = [
        site.start(*draw_faults(chance, day), only=chance.sample(NODES, chance.randint(1, 3)), sweep=True)
        for day in (1, 2, 3)
    ]
    outcomes = []
    for count, order in enumerate(permutations(runs)):
        copy = Site(shutil.copytree(site.folder, tmp_path / str(count), symlinks=True), hardware="gb200")
        copy.day = site.day
        for run in order:
            copy.finish(RunFolder(copy.folder / run.path.name))
        outcomes.append(facts_about(copy))
    for outcome in outcomes[1:]:
        for part, first in zip(outcome, outcomes[0], strict=True):
            assert part == first
