"""The values that a run replaced. They are kept on the node, where they outlast a run that is cut off."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from .._formats import too_new
from .._machine import Machine
from .._probe import Probe
from . import at_boot
from .converge import Changes, Options, Setting, Settings

FORMAT = 1
FOLDER = "/var/lib/railcheck/previous"
NO_RECORD = "that run did not change this node"


def _path(run: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", run, re.A):
        raise ValueError(f"{run!r} is not the name of a run")
    return f"{FOLDER}/{run}.json"


def keep(machine: Machine, run: str, options: Options, changes: Changes) -> None:
    values = {setting.name: {"before": old, "after": setting.wanted} for setting, old in changes}
    machine.store(_path(run), json.dumps({"format": FORMAT, "options": options, "values": values}), 0o600)


def to_put_back(probe: Probe, run: str, settings_of: Settings) -> Iterator[Setting]:
    """Nothing is put back over a value that somebody has set since."""
    text = probe.machine.load(_path(run))
    if text is None:
        raise ValueError(NO_RECORD)
    try:
        record = json.loads(text)
        is_newer = record["format"] > FORMAT
        options, values = ({}, {}) if is_newer else (record["options"], record["values"])
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{_path(run)} is damaged") from error
    if is_newer:
        raise ValueError(too_new(_path(run), record["format"]))
    changed = [each for each in settings_of(probe, options) if each.name in values]
    # A daemon that has stopped since no longer brings up the file that was written for it.
    files = {name for name in values if name.startswith(at_boot.UNITS)} - {each.name for each in changed}
    changed += [at_boot.file(probe, path, None) for path in sorted(files)]
    for setting in sorted(changed, key=lambda each: not each.undone_first):
        if setting.read() not in values[setting.name].values():
            raise ValueError(f"{setting.name} has been changed again since {run}")
        yield setting._replace(wanted=values[setting.name]["before"])
