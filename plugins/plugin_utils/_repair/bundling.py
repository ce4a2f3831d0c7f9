"""Gathering what goes into a vendor bundle. What cannot be had is named, and holds nothing up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._facts import Facts
from .._model.errors import InputError
from .._node.wording import listed
from .._planning.survey import gather_facts
from .._planning.waves import CONTROLLER, Call, Plan, Result, ask
from . import guards, keeping
from .context import Context, Stop, journal_call
from .journal import Repair
from .keeping import Log

_RECENT_SECONDS = 30 * 86400


@dataclass
class Material:
    """Raw output, logs and files are in base64."""

    node: str
    simulated: bool
    repair: Repair | None
    other_nodes: Sequence[str]
    files: dict[str, str] = field(default_factory=dict)  # Those beside the journal.
    facts: Facts | None = None  # This and the next two are of now.
    raw_output: str | None = None
    logs: dict[str, Log] = field(default_factory=dict)
    lacks: list[str] = field(default_factory=list)
    failure: str | None = None  # How the repair's run ended, if that is why there is a bundle.


def chosen(node: str, repairs: Sequence[Repair], name: str | None, now: float) -> Repair | None:
    """By default the latest, unless it ended so long ago that the bundle is about something else."""
    if name is None:
        last = repairs[-1] if repairs else None
        return None if last and last.closed and now - last.closed["time"] > _RECENT_SECONDS else last
    if name.lower() == "none":
        return None
    for repair in repairs:
        if name == repair.id or name.lstrip("0") == repair.id.partition("-")[0].lstrip("0"):
            return repair
    has = (
        f"Its repairs are {listed([each.id for each in reversed(repairs)])}" if repairs else "It has had none"
    )
    raise InputError(f"{node} has no repair {name}. {has}.")


def material_for(context: Context, repair: Repair | None) -> Material:
    site = context.site
    return Material(context.node, site.simulated, repair, [*site.hosts, *site.spares])


def write(context: Context, material: Material) -> Plan[Result]:
    """Adds the journal's files and the node as it is now. The result has the `path` and what it `lacks`."""
    if material.repair:
        call = journal_call(context.options, "files", repair=material.repair.id)
        result = yield from ask("Reading the journal's files", call)
        material.files = result.get("files", {})
        material.lacks += [f"The journal's files: {result['msg']}"] if result.get("failed") else []
    if why := (yield from _read_now(context, material)):
        material.lacks.append(f"The node as it is now: {why}")
    return (yield from ask("", Call(CONTROLLER, "bundle", {"material": material})))


def _read_now(context: Context, material: Material) -> Plan[str | None]:
    """Returns why it could not be. It changes nothing, and is safe beside a job."""
    node = context.node
    [result] = yield from gather_facts(f"Reading {node}", [node], context.site.sweep_options, raw_of=node)
    if result.get("failed"):
        return str(result["msg"])
    try:
        guards.prove_identity(context, result["ansible_facts"]["railcheck"])
    except Stop as stop:
        return str(stop)
    material.facts, material.raw_output = result["ansible_facts"]["railcheck"], result["raw_output"]
    material.logs |= yield from keeping.kernel_logs(context)
    return None
