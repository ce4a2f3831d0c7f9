"""The folder `acceptance`: a file for each step, and the two files that are made from them."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote

from ...module_utils._history.acceptance import FOLDER as FOLDER
from ...module_utils._history.acceptance import WITHDRAWN
from ...module_utils._lock import locked
from .._model.errors import InputError
from .._model.files import NewerFormat, read_record, write_file, write_record
from .._model.host_lists import expand
from .._reports.files import as_json
from . import page
from .document import Record, blocks, document
from .entries import Entry, entry_of
from .fold import Fold
from .record import STAGES, Run, Step


def merge(output_dir: Path, run: Run, step: Step | None = None) -> Record:
    """Adds a step, and writes the record. Without one, what is on record is held to the run's criteria."""
    folder, simulated = output_dir / FOLDER, run.simulated or bool(step and step.report["simulated"])
    file = _steps(folder, simulated) / _file_name(run, step)
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder / ".lock"):
        files = _files(folder, simulated)
        fold = _folded(files)
        if file not in files:
            entry = entry_of(run, step, {host: node.parts for host, node in fold.nodes.items()})
            # After a kill from here on, the next merge finds the step.
            write_record(file, entry)
            if files and file < files[-1]:
                fold = _folded(_files(folder, simulated))
            else:
                fold.add(entry)
        return _write(folder, fold, simulated)


def rewrite(output_dir: Path) -> None:
    """After steps have come from the history host."""
    folder = output_dir / FOLDER
    with locked(folder / ".lock"):
        for simulated in (False, True):
            if files := _files(folder, simulated):
                _write(folder, _folded(files), simulated)


def open_nodes(record: Record) -> list[str]:
    """Those that are not accepted, and those whose traffic it takes to retest a fault between switches."""
    needed = {host for item in record["punch_list"] if blocks(item) for host in item["retest"]}
    return [node["host"] for node in record["nodes"] if not node["accepted"] or node["host"] in needed]


def page_of(output_dir: Path, simulated: bool) -> Path:
    """A rehearsal has the usual names only while no real node is on record."""
    folder = output_dir / FOLDER
    return folder / ("simulated.html" if simulated and _files(folder, simulated=False) else "acceptance.html")


def _steps(folder: Path, simulated: bool) -> Path:
    return folder / ("steps-simulated" if simulated else "steps")


def _files(folder: Path, simulated: bool) -> list[Path]:
    return sorted(_steps(folder, simulated).glob("[0-9]*.json.gz"))


def _file_name(run: Run, step: Step | None) -> str:
    """Names sort by when the step ended, so that of two overlapping runs the later reading counts."""
    time = datetime.fromtimestamp(step.ended if step else run.started, timezone.utc)
    what = f"{list(STAGES).index(step.stage) + 1}-{step.stage}" if step else "0-criteria"
    return f"{time:%Y%m%dT%H%M%S.%fZ}-{quote(run.name, safe='')}-{what}.json.gz"


def _folded(files: Iterable[Path]) -> Fold:
    fold = Fold()
    for file in files:
        try:
            entry = read_record(file, Entry)
        except NewerFormat:
            raise
        except InputError as error:
            raise InputError(
                f"The acceptance record cannot be used: in {file.parent}, {error}. It may hold a "
                "failure, so it is not skipped. Restore it, or delete it and test its nodes again"
            ) from error
        if entry:
            fold.add(entry)
    return fold


def _withdrawn(folder: Path) -> list[str]:
    file = folder / WITHDRAWN
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.exists() else []
    return [host for line in lines for host in expand(line.partition("#")[0].strip(), str(file))]


def _write(folder: Path, fold: Fold, simulated: bool) -> Record:
    record, file = document(fold, simulated, _withdrawn(folder)), page_of(folder.parent, simulated)
    content = as_json(record).encode()
    write_file(file.with_suffix(".json"), content)
    write_file(file, page.render(record, file.with_suffix(".json").name, content).encode())
    return record
