"""Where the runs' summaries and their fold are, on the controller and on the history host."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

SUFFIX = ".json.gz"


def fold_file(folder: Path, simulated: bool) -> Path:
    return folder / ("history-simulated.json" if simulated else "history.json")


def summaries_folder(folder: Path, simulated: bool) -> Path:
    return folder / ("summaries-simulated" if simulated else "summaries")


def unfolded(folder: Path, simulated: bool, folded: Iterable[str]) -> list[Path]:
    done = {f"{name}{SUFFIX}" for name in folded}
    return sorted(
        file for file in summaries_folder(folder, simulated).glob(f"*{SUFFIX}") if file.name not in done
    )
