"""An acceptance, as the variables describe it, and the note by which the next run knows how it ended."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ...module_utils import _holder
from ...module_utils._lock import locked
from .._acceptance import keeping
from .._acceptance.document import Record
from .._acceptance.session import Session
from .._acceptance.stages import Accepting
from .._benchmarks.burn_in import BurnIn
from .._model.errors import InputError
from .._model.files import NewerFormat, read_record, write_record
from .._model.load.criteria import Criteria, read_criteria
from .._model.load.grading import Standard
from .._model.load.trial import BENCHMARKS
from .._model.run_folder import RunFolder
from . import load
from .actions import declared_for
from .fabric import sweep_options
from .settings import Settings


class _UnderWay(TypedDict):
    holder: dict[str, Any]
    minutes_had: dict[str, float]  # Of the burn-in that is asked for, by the hosts that are in it.


class _Start(TypedDict):
    name: str
    simulated: bool
    was_interrupted: bool
    note: _UnderWay
    criteria: dict[str, Any]


def criteria(settings: Settings) -> Criteria:
    path = settings["fabric_acceptance_criteria"]
    return read_criteria(Path(path)) if path else Criteria()


def _note(run: RunFolder, name: str) -> Path:
    return run.path.parent / keeping.FOLDER / f".{name}.json"


def begin(run: RunFolder, settings: Settings, simulated: bool, playbook: int) -> None:
    """Each run on the same hosts has the same name, so that it takes over the hold and stops the load that
    an interrupted one left. The criteria are read once, since their file may be edited meanwhile."""
    digest = hashlib.sha256(repr((sorted(run.plan()["hosts"]), simulated)).encode()).hexdigest()
    name = f"accept-{digest[:8]}"
    note = _note(run, name)
    note.parent.mkdir(exist_ok=True)
    with locked(note.with_name(".lock")):
        try:
            earlier = read_record(note, _UnderWay)
        except NewerFormat:
            raise
        except InputError:
            earlier = None
        if earlier and earlier["holder"]["pid"] != playbook and _holder.is_alive(earlier["holder"]):
            pid = earlier["holder"]["pid"]
            raise InputError(f"REFUSED: an acceptance of these nodes is still running, as process {pid}")
        ours = _UnderWay(
            holder=_holder.of_process(playbook), minutes_had=earlier["minutes_had"] if earlier else {}
        )
        start = _Start(
            note=ours,
            name=name,
            simulated=simulated,
            was_interrupted=note.exists(),
            criteria=criteria(settings)._asdict(),
        )
        write_record(note, ours)
    run.save("waves/acceptance-start", start)


def procedure(
    run: RunFolder, settings: Settings, forks: int, inventory: Sequence[str], say: Callable[[str], None]
) -> Accepting | None:
    """None in check mode, which begins none."""
    start = run.load("waves/acceptance-start", _Start)
    if start is None:
        return None
    standard = Standard(run.intent()["baselines"], load.least_gap(settings), Criteria(**start["criteria"]))
    benchmarks = settings["fabric_benchmarks"] or list(BENCHMARKS)
    options = load.options(settings, benchmarks, standard, forks, start["name"])
    burn_in = BurnIn(*(settings[f"fabric_{field.name}"] for field in dataclasses.fields(BurnIn)))
    note, required = start["note"], burn_in.burn_in_minutes

    def note_left(left: dict[str, float]) -> None:
        had = {host: required - minutes for host, minutes in left.items()}
        write_record(_note(run, start["name"]), {**note, "minutes_had": had})

    sweeping, unfinished = (
        sweep_options(settings),
        {h: required - had for h, had in note["minutes_had"].items()},
    )
    session = Session(run, declared_for, options, sweeping, burn_in, start["simulated"], say, note_left)
    how = settings["fabric_retest_open"], start["was_interrupted"], unfinished
    return Accepting(session, inventory, *how, settings["fabric_nvbandwidth_path"])


def end(run: RunFolder, settings: Settings) -> Record:
    accepting, start = procedure(run, settings, 1, (), print), run.load("waves/acceptance-start", _Start)
    if not (accepting and start and accepting.session.progress.phase == "done"):
        raise InputError("INCOMPLETE: the acceptance did not come to its end. Run it again to go on")
    _note(run, start["name"]).unlink(missing_ok=True)
    return accepting.session.merge()
