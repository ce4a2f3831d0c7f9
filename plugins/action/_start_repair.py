"""Check the settings of a repair, and make a folder for this run of it. No node is touched."""

from __future__ import annotations

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..plugin_utils._ansible import (
    fabric,
    fleet_state,
    hooks,
    lock_holder,
    node_work,
    repair_settings,
    unused_settings,
)
from ..plugin_utils._ansible.actions import FleetAction, Variables, answer, output_dir
from ..plugin_utils._ansible.node_work import Start
from ..plugin_utils._ansible.values import plain
from ..plugin_utils._model.errors import InputError
from ..plugin_utils._model.fabric.evidence import no_intent
from ..plugin_utils._model.run_folder import RunFolder
from ..plugin_utils._repair.next_step import STAGES
from ..plugin_utils._repair.progress import Progress
from ..plugin_utils._reports.repair import conclude


class ActionModule(FleetAction):
    def act(self, arguments: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        try:
            return self._start(arguments, variables)
        except InputError as error:
            return self._refuse(str(error), variables)

    def _refuse(self, why: str, variables: Variables) -> dict[str, Any]:
        """The settings may be what is wrong, so the two that this needs are read by themselves."""
        folder, node = (
            str(self._templar.template(variables.get(name)) or "")
            for name in ("fabric_output_dir", "fabric_node")
        )
        run = RunFolder.for_repair(Path(folder.strip() or "fabric-runs").expanduser().absolute())
        stop = {"outcome": "refused", "summary": why, "waiting_for": None}
        outcome, text = conclude(run, plain(node), "drain", Progress(stop=stop), simulated=False)
        return {
            "refusal": why,
            **answer(text, f"REFUSED: {why}", [outcome["node"]]),
            **node_work.stats(outcome),
        }

    def _start(self, arguments: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        ours, known = self.run_settings(variables), variables["groups"]["all"]
        unused_settings.warn_of(self, ours)
        node, spares = (ours["fabric_node"] or "").strip(), ours["fabric_spares"] or []
        if node not in known:
            raise InputError(f"fabric_node must name one host of the inventory, and is '{node}'")
        if "ansible_limit" in variables and node not in variables["ansible_play_hosts_all"]:
            raise InputError(f"--limit leaves out {node}")
        if unknown := next((spare for spare in spares if spare not in known), None):
            raise InputError(f"fabric_spares names {unknown}, which is not in the inventory")
        simulated = fleet_state.is_simulated(node, variables)
        repair_settings.refuse_mistakes(ours, repair_settings.is_under_awx(variables), simulated)
        host, theirs = variables["inventory_hostname"], self.given_settings([node], variables)[node]
        if host != node and (name := next((n for n in hooks.NAMES if ours[n] or theirs.get(n)), None)):
            raise InputError(
                f"{name} has to run for {node}, and not for {host}. Apply the role in a play for {node}."
            )
        hooks.refuse_mistakes(ours, self._loader)
        intent, switches = fabric.intent(ours, no_intent()), fabric.switches_among(known, variables["groups"])
        run = RunFolder.for_repair(output_dir(ours))
        run.save("intent", intent)
        start = Start(
            hosts=[host for host in plain(arguments["hosts"]) if host not in switches],
            switches=switches,
            spares=spares,
            simulated=simulated,
            stages=[plain(arguments["stage"])] if "stage" in arguments else _selected_by_tags(variables),
            by_itself="stage" in arguments,
            acting=ours["fabric_confirm"] and not self._task.check_mode,
            check_mode=self._task.check_mode,
            holder=lock_holder.this_run(run, os.getppid()),
        )
        run.save("start", start)
        return {"path": str(run.path)}


def _selected_by_tags(variables: Variables) -> list[str]:
    """Tags that name no stage are meant for other plays, and select all."""
    for tag in {*variables["ansible_run_tags"], *variables["ansible_skip_tags"]} - {*STAGES}:
        for meant in get_close_matches(tag.lower(), STAGES, 1, 0.8):
            raise InputError(f"{tag} is no tag of a repair. Did you mean {meant}?")
    named = [stage for stage in STAGES if stage in variables["ansible_run_tags"]] or STAGES
    if stages := [stage for stage in named if stage not in variables["ansible_skip_tags"]]:
        return stages
    raise InputError("--skip-tags leaves no stage of the repair")
