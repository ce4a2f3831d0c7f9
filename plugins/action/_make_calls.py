"""Make one host's module calls of a wave, and leave their results for the planner."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from ..module_utils._schedulers.hold import LASTING
from ..plugin_utils._ansible.actions import NodeAction, Variables
from ..plugin_utils._ansible.hold_keeper import Holds
from ..plugin_utils._ansible.node_work import Start
from ..plugin_utils._model.run_folder import RunFolder
from ..plugin_utils._planning.replay import calls_of, save_results
from ..plugin_utils._planning.waves import Call, Result


class ActionModule(NodeAction):
    def act(self, arguments: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        run, number, host = RunFolder(Path(arguments["run"])), int(arguments["number"]), arguments["host"]
        results = []
        for call in calls_of(run, number, host):
            result = self._make(Call(host, call["module"], call["options"]), run, variables)
            results.append({**result, "simulated": self.simulated})
            save_results(run, number, host, results)
        return {}

    def _make(self, call: Call, run: RunFolder, variables: Variables) -> Result:
        def hold(options: Mapping[str, Any]) -> Result:
            return self.try_module("scheduler_hold", options, variables)

        if call.module in ("scheduler_hold", "scheduler_info") and not self._task.check_mode:
            holds = Holds(run.path.parent, call.options["scheduler"], call.host, hold, _own_temporary_folder)
            if call.module == "scheduler_hold" and not call.options["name"].endswith(LASTING):
                playbook = multiprocessing.parent_process()  # Still known if it has just been killed.
                return holds.change(call.options, (playbook and playbook.pid) or os.getpid())
            repair = run.load("start", Start)
            if not repair or repair["acting"]:
                holds.release_the_dead()
        return self.try_module(call.module, call.options, variables)


@contextlib.contextmanager
def _own_temporary_folder() -> Iterator[None]:
    """Ansible builds a module in a folder that it removes when the playbook ends."""
    parent = os.path.dirname(constants.DEFAULT_LOCAL_TMP)
    with tempfile.TemporaryDirectory(prefix="ansible-local-", dir=parent) as constants.DEFAULT_LOCAL_TMP:
        yield
