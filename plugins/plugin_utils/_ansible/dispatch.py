"""Which hosts the role `_waves` calls next. The role reads that from waves/next.json."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from .._model.errors import InputError
from .._model.run_folder import RunFolder
from .._node.wording import printable
from .._planning.replay import Replay
from . import controller_calls, procedures
from .actions import TASK_OVERHEAD_SECONDS, FleetAction, Variables

# Each is a result for every host, which Ansible keeps until all have come.
_MOST_INCLUDES = 400


class Next(TypedDict):
    work: list[Any]  # The procedure, and whether this is its clean-up.
    more: bool
    wave: int
    label: str
    task_timeout: int
    together: bool  # The play's hosts have calls, which one task makes on all of them.
    collecting: bool  # They have started them, and that task now fetches the results.
    in_turn: list[str]  # The other hosts with calls, which take turns in a loop.
    waves: int  # So far, of those that were made together.
    foreseen: int  # How many of those there will be at least, if a wave has said so.
    turns: int  # Since the last of those.
    plans: int  # How often a task has only planned.
    untried: bool  # No turn was taken since the last task that only planned.


def next_of(run: RunFolder) -> Next | None:
    return run.load("waves/next", Next)


def save(run: RunFolder, pending: Next) -> None:
    """The role's loops grow with the work, since Ansible slows down with the depth of its includes."""
    waves, least_turns = pending["waves"], procedures.traits_of(pending["work"][0]).least_turns
    includes = max(5 + waves // 8, min(pending["foreseen"] - waves, waves, _MOST_INCLUDES))
    ahead = {
        "includes_ahead": includes if pending["together"] else int(pending["more"]),
        "turns_ahead": least_turns + pending["turns"] // 2 if pending["in_turn"] else 0,
    }
    run.save("waves/next", {**pending, **ahead})


def started_mark(run: RunFolder, wave: int) -> Path:
    """It is there if a call of that wave goes on in the background."""
    return run.path / f"waves/{wave}/started"


def take_turn(pending: Next) -> Next:
    return {**pending, "in_turn": pending["in_turn"][1:], "turns": pending["turns"] + 1, "untried": False}


class Planner(FleetAction):
    def run_folder(self) -> RunFolder:
        if not self._task.args["run"]:
            raise InputError("There is no run to work in: apply the role railcheck.fabric.collect first")
        return RunFolder(Path(self._task.args["run"]))

    def plan(self, pending: Next | None, variables: Variables) -> Next:
        """The next wave, once all calls of the pending one have been made. Without one, the first."""
        if pending and (pending["together"] or pending["in_turn"] or not pending["more"]):
            return pending
        (name, clean_up), run, ours = self.work, self.run_folder(), self.run_settings(variables)
        replay = Replay(run, lambda call: controller_calls.make(call, run, ours))
        if not pending:
            replay.start_step()
        planned = None
        if procedure := procedures.named(name, run, ours, self, variables):
            planned = (
                replay.advance_one(procedure.clean_up()) if clean_up else replay.advance(procedure.next_step)
            )
        number, wave = planned or (0, None)
        if wave and wave.progress:
            self._display.display(printable(wave.progress()))
        hosts = list(dict.fromkeys(call.host for call in wave.calls)) if wave else []
        is_for_the_play = procedures.traits_of(name).for_the_play and len(hosts) > 1
        play = {*variables["ansible_play_batch"]} if is_for_the_play else set()
        together = not play.isdisjoint(hosts)
        waves, foreseen = (pending["waves"], pending["foreseen"]) if pending else (0, 0)
        return Next(
            work=self.work,
            more=wave is not None,
            wave=number,
            label=printable(wave.label) if wave else "",
            task_timeout=int(wave.seconds if wave else 0) + TASK_OVERHEAD_SECONDS,
            together=together,
            collecting=False,
            in_turn=[host for host in hosts if host not in play],
            waves=waves + together,
            foreseen=waves + wave.to_come if wave and wave.to_come else foreseen,
            turns=pending["turns"] if pending and not together else 0,
            plans=pending["plans"] if pending else 0,
            untried=False,
        )

    @property
    def work(self) -> list[Any]:
        arguments: Mapping[str, Any] = self._task.args
        return [str(arguments["procedure"]), bool(arguments["clean_up"])]
