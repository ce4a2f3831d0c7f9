"""configure_fabric, as the variables describe it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from .._model.errors import InputError
from .._model.load.grading import Standard
from .._model.run_folder import RunFolder
from .._node.norms import Norms, no_norms
from .._planning import corrections, switch_commands
from .._planning.batches import Changes, InBatches
from .._planning.benchmark_nodes import benchmark_nodes_of
from .._planning.configuring import Configuring
from .._planning.rechecking import Rechecking
from .._planning.undoing import Undoing
from .._workflows.judge import judge_run
from . import load
from .actions import declared_for
from .fabric import sweep_options


class _Saved(TypedDict):
    changes: dict[str, Any]


def changes_in(run: RunFolder, settings: Mapping[str, Any], check_mode: bool) -> Changes:
    """The first call judges the run, and plans them."""
    if saved := run.load("waves/changes", _Saved):
        return Changes(**saved["changes"])
    report, outcome = judge_run(run, declared_for(run.plan()["hosts"]))
    waived = {finding["id"] for waiver in report["waivers"] for finding in waiver["findings"]}
    wanted = corrections.for_nodes(outcome, settings["fabric_configure_kinds"], waived)
    nodes = benchmark_nodes_of(outcome, report["simulated"])
    undo = _run_to_undo(settings)
    changes = Changes(
        run=run.path.name,
        headline=report["headline"],
        simulated=report["simulated"],
        unread=corrections.unread(outcome, settings["fabric_configure_kinds"]),
        wanted={host: plan.calls for host, plan in wanted.items()},
        withheld={host: plan.withheld for host, plan in wanted.items()},
        benchmark_nodes={node["host"]: node for node in nodes if node["host"] in wanted},
        switches=switch_commands.for_switches(outcome),
        acting=settings["fabric_confirm"] and not check_mode,
        left=corrections.faults_left(report["diagnoses"], outcome, wanted),
        batch_size=settings["fabric_batch_size"],
        closes={host: plan.closes for host, plan in wanted.items()},
    )
    if undo:
        everyone = {node["host"]: node for node in nodes}
        unread = [host for host in outcome.fabric.hosts if host not in everyone]
        changes = replace(
            changes, undo=undo, benchmark_nodes=everyone, unread=unread, wanted={}, switches={}, left=[]
        )
    absent = [shape for group in outcome.groups for shape in group.absent]
    shapes = [*absent, *(shape for group in outcome.groups for shape in group.shapes())]
    run.save("waves/peers", Norms(inventory=run.norms()["inventory"], fleet=[], shapes=shapes))
    _save(run, changes)
    return changes


def _run_to_undo(settings: Mapping[str, Any]) -> str | None:
    """The path of a run's folder does too."""
    name = Path((settings["fabric_configure_undo"] or "").strip()).name
    if name and not re.fullmatch(r"[\w.-]{0,72}\d{8}T\d{6}Z-\w{4}", name, re.A):
        raise InputError(f"fabric_configure_undo needs the name that the run printed, and is {name}")
    return name or None


def _save(run: RunFolder, changes: Changes) -> None:
    run.save("waves/changes", _Saved(changes=vars(changes)))


def procedure(
    run: RunFolder, settings: Mapping[str, Any], forks: int, check_mode: bool, inventory: Sequence[str] = ()
) -> InBatches:
    changes = changes_in(run, settings, check_mode)
    options = load.options(settings, [], Standard(), forks, run.path.name)
    hosts, save = run.plan()["hosts"], partial(_save, run, changes)
    if changes.undo:
        return Undoing(changes, options, save, [*inventory, *hosts])
    declared = declared_for({host: hosts[host] for host in changes.wanted})
    rechecking = Rechecking(
        run.evidence, declared, lambda: run.load("waves/peers", Norms) or no_norms(), sweep_options(settings)
    )
    return Configuring(changes, options, save, [*inventory, *hosts], rechecking)
