"""The procedures that a role can name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._model.run_folder import RunFolder
from .._node.declared import Declared
from .._node.wording import printable
from .._planning.waves import Procedure
from .._repair.after_validation import PHASES
from . import acceptance, configure, drain_failed, fabric, load, node_work, triage
from .actions import FleetAction, Variables, declared_for, validated_for
from .values import plain


class Traits(NamedTuple):
    """How the role `_waves` makes a procedure's calls."""

    for_the_play: bool  # Otherwise it may be included for one host only, whatever the play has.
    least_turns: int  # In one loop. A turn that is not needed costs a little, and another loop much more.


_TRAITS = {
    **dict.fromkeys(("acceptance", "benchmarks", "configure", "job_nodes"), Traits(True, least_turns=3)),
    **dict.fromkeys(("sweep", "job"), Traits(False, least_turns=3)),
}
_OF_A_REPAIR = Traits(for_the_play=False, least_turns=6)


def traits_of(name: str) -> Traits:
    return _TRAITS.get(name, _OF_A_REPAIR)


def named(
    name: str, run: RunFolder, settings: Mapping[str, Any], action: FleetAction, variables: Variables
) -> Procedure | None:
    """None if this run has no use for it."""
    forks, groups, check_mode = variables["ansible_forks"], variables["groups"], action._task.check_mode
    inventory = plain(groups.get("gpu_nodes", groups["all"]))
    if name == "benchmarks":
        return load.benchmarking(run, settings, forks, check_mode, inventory)
    if name == "acceptance":
        return acceptance.procedure(
            run, settings, forks, inventory, lambda line: action._display.display(printable(line))
        )
    if name == "configure":
        return configure.procedure(run, settings, forks, check_mode, inventory)
    if name == "sweep":
        return fabric.sweeping(run, settings, action._display.warning)
    if name == "job_nodes":
        return triage.AskingItsNodes(run, settings)
    if name == "job":
        everyone = plain(groups["all"])

        def scheduler_names() -> dict[str, str | None]:
            given = action.given_settings(everyone, variables)
            return {host: theirs.get("fabric_scheduler_name") for host, theirs in given.items()}

        switches = fabric.switches_among(everyone, groups)
        return triage.FindingTheJob(run, settings, everyone, switches, scheduler_names)

    def declared(host: str) -> Declared:
        return declared_for(action.given_settings([host], variables))[host]

    if name in PHASES:
        # This task falls to localhost, which lacks the groups' variables, if the nodes cannot be reached.
        first = drain_failed.first_candidate(run) or variables["inventory_hostname"]
        theirs = validated_for(action.given_settings([first], variables))[first]
        return drain_failed.procedure(name, run, theirs, declared, forks)
    return node_work.procedure(name, run, settings, declared, forks)
