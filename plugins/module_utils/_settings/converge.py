"""Bring settings to their wanted values: all of them and read back, or none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .._load import gpu_jobs
from .._machine import Machine
from .._probe import NotRead, Probe
from .._processes import other_hostname

Options = Mapping[str, Any]
Result = dict[str, Any]
COMMON_OPTIONS: dict[str, dict[str, Any]] = {"command_timeout": {"type": "float", "default": 60.0}}


class Setting(NamedTuple):
    """`read` and `write` raise NotRead or OSError. `write` also takes what `read` gave, to restore it."""

    name: str
    wanted: Any
    read: Callable[[], Any]
    write: Callable[[Any], object]
    disruptive: bool = False
    undone_first: bool = False


Settings = Callable[[Probe, Options], Iterable[Setting]]
Changes = Sequence[tuple[Setting, Any]]  # Each with its old value.


def module_of(
    settings_of: Settings, keep: Callable[[Machine, Options, Changes], None] = lambda *_: None
) -> Callable[[Machine, Options], Result]:
    """`settings_of` raises ValueError for options that make no sense. `keep` is called before a change."""

    def run_module(machine: Machine, options: Options) -> Result:
        if wrong_machine := other_hostname(machine, options.get("hostname")):
            return _untouched(wrong_machine)
        probe = Probe(machine, options["command_timeout"])
        try:
            changes = [(s, old) for s in settings_of(probe, options) if (old := s.read()) != s.wanted]
        except (NotRead, OSError, ValueError) as problem:
            return _untouched(problem)
        result: Result = {"changed": bool(changes), "diff": _diff(changes)}
        result["disruptive"] = any(setting.disruptive for setting, _ in changes)
        only_asking = options.get("dry_run") and options.get("undo")
        if result["disruptive"] and not only_asking and (work := _work(machine, options)):
            return _untouched(f"it would interrupt traffic, and {work}")
        if not changes or options["check_mode"] or options.get("dry_run"):
            return result
        try:
            keep(machine, options, changes)
        except (OSError, ValueError) as problem:
            return _untouched(f"the old values could not be kept: {problem}")
        return result | _apply(changes)

    return run_module


def _untouched(why: object) -> Result:
    return {"failed": True, "changed": False, "msg": f"nothing was changed: {why}"}


def _work(machine: Machine, options: Options) -> str | None:
    gpus = gpu_jobs.run_module(machine, options)
    return None if gpus["busy"] is False else str(gpus["detail"])


def _diff(changes: Changes) -> list[dict[str, str]]:
    def text(value: Any) -> str:
        return "" if value is None else str(value).removesuffix("\n") + "\n"

    return [
        {"before_header": s.name, "after_header": s.name, "before": text(old), "after": text(s.wanted)}
        for s, old in changes
    ]


def _apply(changes: Changes) -> Result:
    for done, (setting, _) in enumerate(changes, start=1):
        if trouble := _set(setting, setting.wanted):
            for each, old in reversed(changes[:done]):
                _set(each, old)
            # One can move another, as trust does the DSCP map and PFC the buffers, so all get a second pass.
            left = [why for each, old in changes if (why := _set(each, old))]
            after = (
                f"These could not be restored: {'; '.join(left)}" if left else "The old values are restored"
            )
            return {"failed": True, "changed": bool(left), "msg": f"{trouble}. {after}."}
    return {}


def _set(setting: Setting, value: Any) -> str | None:
    """Returns what went wrong. An earlier change may have brought the value along."""
    try:
        if setting.read() != value:
            setting.write(value)
            if (found := setting.read()) != value:
                return f"{setting.name} reads {found} after it was set to {value}"
    except (NotRead, OSError) as problem:
        return f"{setting.name}: {problem}"
    return None
