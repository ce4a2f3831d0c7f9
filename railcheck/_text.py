"""Results for people."""

from __future__ import annotations

from datetime import datetime

from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.wording import duration, printable
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.announce import not_told
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.repair import (
    came_back,
    lacking,
    order_lines,
)

from ._results import NodeResult, Summary

# What repair_node advises, and the same for this command.
_ADVICE = {
    "run with -e fabric_confirm=true and without --check": "add --confirm",
    "run again with -e fabric_step_done=": "say so with: railcheck done RUNBOOK ",
    "name it with fabric_step_instead": "name it with --instead",
}


def about_the_end(ends: datetime, now: float) -> str:
    left, when = ends.timestamp() - now, ends.isoformat(" ", "minutes")
    when = f"{when[:16]} {when[16:]}"
    if left > 0:
        return f"The window ends at {when}, in {duration(left)}."
    return f"The window ended at {when}, {duration(-left)} ago, so nothing is started."


def lines_about(result: NodeResult) -> list[str]:
    summary = result.summary
    for theirs, ours in _ADVICE.items():
        summary = summary.replace(theirs, ours)
    first, *rest = summary.split("\n")
    what = "a technician" if result.waiting_for == "hands" else result.waiting_for
    waiting = f" for {what}" * (result.outcome == "waiting" and bool(what))
    lines = [f"{'SIMULATED ' * result.simulated}{result.outcome.upper()}{waiting}: {first}", *rest]
    lines += order_lines(result.order) if result.order else []
    if result.reported:
        lines.append(f"It was reported as {result.reported}. The repair's next run will act on that.")
    lines += map(came_back, result.came_back)
    lines += [f"Faulty part: {part}" for part in result.parts]
    lines += result.cabling
    lines += [not_told(result.not_told)] if result.not_told else []
    if result.report:
        lines.append(f"Report: {result.report}")
    if result.bundle:
        lines += [f"Bundle: {result.bundle}", *lacking(result.bundle_lacks)]
    return list(map(printable, lines))


def block(result: NodeResult) -> str:
    return f"{printable(result.node)}: " + "\n  ".join(lines_about(result))


def closing(summary: Summary) -> str:
    groups = {
        "Unfinished repairs (their nodes stay drained)": [node.node for node in summary.nodes if node.open],
        "Not started": [
            node.node for node in summary.nodes if not node.repair and node.outcome in ("queued", "waiting")
        ],
    }
    lines = [printable(f"{title}: {', '.join(nodes)}") for title, nodes in groups.items() if nodes]
    if not summary.nodes:
        lines.append("No repair is open.")
    if summary.interrupted:
        lines.append("Interrupted. Run it again to continue.")
    return "\n\n".join(filter(None, [*map(block, summary.nodes), "\n".join(lines)]))
