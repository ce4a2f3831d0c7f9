"""Where nodes stand: those of a window, or all that have an open repair."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from ansible_collections.railcheck.fabric.plugins.module_utils._journal import repairs_in
from ansible_collections.railcheck.fabric.plugins.module_utils._text import natural_order
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.errors import InputError
from ansible_collections.railcheck.fabric.plugins.plugin_utils._repair.journal import Repair
from ansible_collections.railcheck.fabric.plugins.plugin_utils._repair.preview import status_of
from ansible_collections.railcheck.fabric.plugins.plugin_utils._repair.recurrence import recurrences

from ._results import NodeResult, Summary, WindowError, not_started
from ._window_state import LastRun


def in_a_window(status: NodeResult, last: LastRun | None) -> NodeResult:
    """A journal that has no open repair does not show that this window has dealt with the node."""
    if status.open and not status.order and last and last["outcome"] == "failed":
        return replace(status, summary=f"Repair {status.repair} is open. Its run failed: {last['summary']}")
    if status.outcome not in ("done", "abandoned"):
        return status
    is_repaired_since = last and status.repair not in (None, last["repair_before"])
    if is_repaired_since or (last and last["outcome"] == "done" and status.repair):
        return status
    untouched = not_started(status.node, status.simulated)
    if last and last["outcome"] in ("refused", "failed"):
        return replace(untouched, outcome=last["outcome"], summary=last["summary"])
    if status.outcome == "abandoned":
        return status
    if last and last["outcome"] == "waiting":
        return replace(untouched, summary=f"{untouched.summary} {last['summary']}")
    earlier = f"This window has not started it. Its last repair, {status.repair}, is closed."
    return replace(untouched, summary=earlier) if status.repair else untouched


def open_repairs(state_dir: str | os.PathLike[str] = "fabric-repairs") -> Summary:
    """Every open repair in a folder of journals. A node whose journal cannot be read is listed as failed."""
    root, how = Path(state_dir).expanduser(), "Name a runbook, or fabric_state_dir with --state-dir"
    if not root.is_dir():
        raise WindowError(f"There is no folder {root.absolute()}. {how}")
    folders = sorted(filter(Path.is_dir, root.iterdir()), key=lambda folder: natural_order(folder.name))
    results = tuple(filter(None, map(_open_in, folders)))
    # The wrong folder must not pass for a fleet without repairs. A run that was refused leaves only a guard.
    if not results and any(root.iterdir()) and not any([*root.glob("*/*.jsonl"), *root.glob("*/.guard")]):
        raise WindowError(f"{root.absolute()} holds no journals. {how}")
    return Summary(results, None, is_a_status=True)


def _open_in(folder: Path) -> NodeResult | None:
    node = unquote(folder.name)
    try:
        repairs = list(map(Repair, repairs_in(folder)))
        return _result(node, repairs[-1], repairs[:-1]) if repairs and not repairs[-1].closed else None
    except (OSError, ValueError, InputError) as error:
        return NodeResult(node, "failed", f"The journal in {folder} cannot be used: {error}")


def _result(node: str, repair: Repair, past: list[Repair]) -> NodeResult:
    status = status_of(repair)
    return NodeResult(
        node=node,
        outcome=status.outcome,
        summary=f"{status} It was opened for: {repair.opened['reason']}",
        waiting_for=status.waiting_for,
        repair=repair.id,
        open=True,
        order=repair.open_order,
        reported=repair.reported,
        not_seen=repair.not_seen,
        parts=tuple(named["part"] for named in repair.of("part_named")),
        cabling=tuple(repair.cabling),
        came_back=tuple(map(dict, recurrences(repair, past))),
        simulated=repair.opened["simulated"],
    )
