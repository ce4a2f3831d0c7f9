"""Write the outcome and the report of a run of a repair."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..plugin_utils._ansible import node_work
from ..plugin_utils._ansible.actions import FleetAction, Variables, answer
from ..plugin_utils._model.run_folder import RunFolder
from ..plugin_utils._reports import repair as repair_report


class ActionModule(FleetAction):
    def act(self, arguments: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        run = RunFolder(Path(arguments["run"]))
        start, progress = node_work.start_of(run), node_work.progress_of(run)
        if hook := arguments.get("during"):
            progress.stop_unfinished(hook)
        ours = self.run_settings(variables)
        node = ours["fabric_node"].strip()
        outcome, text = repair_report.conclude(run, node, start["stages"][-1], progress, start["simulated"])
        lasting = outcome["bundle"]  # An AWX job's own folder is soon gone.
        if lasting and (host := ours["fabric_history_host"]):
            lasting = f"{host}:{ours['fabric_history_dir']}/{run.path.name}/bundle.tar.gz"
            text += f"\nIts copy: {lasting}"
        failure = f"{outcome['outcome'].upper()}: {outcome['summary']}" * (
            outcome["outcome"] in ("refused", "failed")
        )
        changed = bool(progress.written)
        return {
            "result": {**outcome, "changed": changed, "run_dir": str(run.path)},
            **answer(text, failure, failed=[node], changed=[node] * changed),
            **node_work.stats({**outcome, "bundle": lasting}),
        }
