"""The copy of an output folder on the host that `fabric_history_host` names."""

from __future__ import annotations

import base64
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._machine import Machine
from . import ledgers
from .folder import contents, files_in, link, pack, write_file
from .pruning import prune

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "folder": {"type": "path", "required": True},
    "get": {"type": "list", "elements": "str"},
    "of_latest": {"type": "list", "elements": "str", "default": []},
    "put": {"type": "path"},
    "run": {"type": "str"},
    "link": {"type": "str"},
    "keep_days": {"type": "int", "default": 0},
}


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    folder = Path(options["folder"])
    try:
        return _put(folder, options) if options["put"] else _get(folder, options)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        return {"failed": True, "msg": f"{folder} cannot be used: {error}"}


def _get(folder: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    if folder.exists():
        os.listdir(folder)  # A glob would take a folder that it may not read for an empty one.
    latest = (folder / "latest").resolve().name if (folder / "latest").is_dir() else None
    patterns = [*options["get"], *(f"{latest}/{pattern}" for pattern in options["of_latest"] if latest)]
    archive = base64.b64encode(pack(files_in(folder, patterns))).decode()
    return {"changed": False, "archive": archive, "latest": latest}


def _put(folder: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    is_new = not (folder / options["run"]).exists()
    found = {}
    for name, content in contents(Path(options["put"]).read_bytes()):
        if name.startswith(ledgers.AS_FOUND):
            found[name.removeprefix(ledgers.AS_FOUND)] = content
        elif name in found:
            ledgers.merge_into(folder / name, found[name], content)
        else:
            write_file(folder / name, content)
    if options["link"] and is_new:  # Judging a run again must not take the link from a later one.
        link(folder / options["run"], options["link"])
    prune(folder, options["run"], options["keep_days"])
    return {"changed": False}
