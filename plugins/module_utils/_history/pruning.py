"""Removing old runs from an output folder."""

from __future__ import annotations

import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

ALWAYS_KEPT = 10
_RUN = re.compile(r"(?:slice-.+-)?(\d{8}T\d{6}Z)-[0-9a-f]{4}")


def prune(folder: Path, current: str, keep_days: int) -> None:
    """Remove the runs that started more than `keep_days` before the current one, but for the last ten."""
    stamps = {path: match[1] for path in folder.iterdir() if (match := _RUN.fullmatch(path.name))}
    if not keep_days or folder / current not in stamps:
        return
    now = datetime.strptime(stamps[folder / current], "%Y%m%dT%H%M%SZ")
    limit = f"{now - timedelta(days=keep_days):%Y%m%dT%H%M%SZ}"
    whole = sorted((path for path in stamps if not path.name.startswith("slice-")), key=stamps.__getitem__)
    for path in stamps.keys() - whole[-ALWAYS_KEPT:]:
        wanted = (path / "keep").exists() or (path / "discovered").exists() or path.is_symlink()
        if stamps[path] < limit and not wanted:
            shutil.rmtree(path, ignore_errors=True)  # Another run may be pruning too.
