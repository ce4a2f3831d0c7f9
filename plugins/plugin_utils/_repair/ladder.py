"""What to try next for a fault: one change at a time, by the evidence and by cost, and none twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from .._node.registry import check_of
from .context import RepairOptions
from .faults import faulty_rail
from .journal import Event, Fault, actions_of, ordered_in


@dataclass(frozen=True)
class Action:
    name: str
    title: str
    part: str
    shows: str | None = None
    order: str | None = None
    commands: Sequence[str] = ()
    commands_for_amd: Sequence[str] = ()
    pulls_switch_module: bool = False
    includes: Sequence[str] = ()
    at: Sequence[str] = ("node",)
    brings: str | None = None


ACTIONS = {
    name: Action(name, **fields)
    for name, fields in yaml.safe_load(Path(__file__).with_name("actions.yml").read_bytes()).items()
}

_RESTART = ("reboot", "power_cycle")
_LADDERS = {
    "nic": ("reset_port", *_RESTART, "reseat_card", "replace_nic"),
    "gpu_path": ("reload_gpudirect", "reboot", "correct_setting"),
    "host_memory": ("reboot", "service_memory"),
    "nvlink": ("restart_fabric_manager", "reset_gpu", *_RESTART, "reseat_card", "replace_gpu"),
    "gpu": ("reset_gpu", *_RESTART, "reseat_card", "replace_gpu"),
    "worn_gpu": ("replace_gpu",),
    "cooling": ("service_cooling", "replace_gpu"),
    "setting": ("correct_setting",),
}


def ladder(fault: Fault, copper: bool) -> list[str]:
    """All that could fix a fault, in railcheck's own order."""
    if fault["family"] == "link":
        return ["reset_port", *_link_ladder(fault, copper), "replace_nic"]
    if fault["family"] == "pcie":
        card = "replace_nic" if "rail" in fault["ends"][0] else "replace_gpu"
        return [*_RESTART, "reseat_card", "replace_riser", card]
    return list(_LADDERS[fault["family"]])


def clues(fault: Fault) -> set[str]:
    return {
        clue
        for name in fault["finding_ids"]
        for aspect, clue in check_of(name).points_to.items()
        if name.rpartition(":")[2].startswith(aspect)
    }


def _link_ladder(fault: Fault, copper: bool) -> list[str]:
    clean, move, host, switch = "clean_and_reseat", "move_port", "replace_host_optic", "replace_switch_optic"
    found = clues(fault)
    if copper:
        steps = [clean, move]
    elif "host_optic" in found:
        steps = [host, clean, move, switch]
    elif "switch_optic" in found:
        steps = [switch, clean, move, host]
    else:  # Errors count at the end that receives them, so they point to the other end's transmitter.
        steps = [clean, move, switch, host] if found == {"errors_at_host"} else [clean, move, host, switch]
    # An optic that sits loose in its cage reports trouble of its own too.
    first = [clean] * (fault["cause"] == "link_down")
    return list(dict.fromkeys([*first, *steps, "replace_cable"]))


def _as_the_site_wants(fault: Fault, copper: bool, options: RepairOptions) -> list[str]:
    """Remedies that its list leaves out still go first, since fabric_remedies decides on those."""
    ours, theirs = ladder(fault, copper), (options.repair_steps or {}).get(fault["family"])
    if not theirs:
        return ours
    remedies = [name for name in ours if not ACTIONS[name].order and name not in theirs]
    return [*remedies, *(name for name in theirs if name in ours)]


def tried(done: Sequence[Event]) -> set[str]:
    """What was really done and left the fault there, with all that it includes."""
    steps = (step for step in done if step["result"] != "not_run" and not step["gone"])
    return with_included(name for step in steps for name in actions_of(step))


def with_included(names: Iterable[str]) -> set[str]:
    return {each for name in names for each in (name, *ACTIONS[name].includes)}


def _needless(done: Sequence[Event]) -> set[str]:
    needless: set[str] = set()
    for step in done:
        needless |= {*actions_of(step), *tried([step]), *[ordered_in(step)] * step.get("declined", False)}
        # A move that was done as ordered has also tried another switch optic.
        if step["action"] == ordered_in(step) == "move_port" and step["result"] == "no_change":
            needless.add("replace_switch_optic")
        # Another fault hid this one, or the connector was disturbed.
        if step["result"] == "came_back":
            needless -= {"clean_and_reseat", "move_port", "replace_switch_optic"}
    return needless


def not_retried(fault: Fault, did_not_last: Sequence[str]) -> set[str]:
    """All that did not last, unless the evidence itself names it: an optic that reports its own trouble, a
    worn GPU, or a wrong setting."""
    if fault["family"] in ("worn_gpu", "setting"):
        return set()
    return with_included(did_not_last) - {f"replace_{clue}" for clue in clues(fault)}


def remaining(
    fault: Fault, copper: bool, done: Sequence[Event], options: RepairOptions, did_not_last: Sequence[str]
) -> list[str]:
    needless = _needless(done) | ({"reset_port"} if faulty_rail(fault) is None else set())
    allowed, technician = options.remedies or (), not options.azure_report
    needless |= not_retried(fault, did_not_last)
    names = (name for name in _as_the_site_wants(fault, copper, options) if name not in needless)
    return [name for name in names if (technician if ACTIONS[name].order else name in allowed)]
