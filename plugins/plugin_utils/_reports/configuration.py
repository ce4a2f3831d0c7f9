"""What configure_fabric changed or would change, for people and as configure.json."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import Any

from .._model.host_lists import host_list
from .._node.grouping import group_by
from .._node.wording import counted, printable
from .._planning.batches import Changes, NodeResult


def outcome_of(changes: Changes) -> dict[str, Any]:
    with_status = {
        status: [host for host, node in changes.nodes.items() if node["status"] == status]
        for status in ("failed", "refused", "planned", "changed")
    }
    left = changes.not_reached
    counts = [f"{counted(len(hosts), 'node')} {status}" for status, hosts in with_status.items() if hosts]
    counts += [f"{host_list(left)} not reached"] * bool(left)
    counts += [f"{host_list(changes.unread)} not read"] * bool(changes.unread)
    counts += [f"commands for {len(changes.switches)} of the switches"] * bool(changes.switches)
    counts += [f"{counted(len(changes.left), 'problem')} left"] * bool(changes.left)
    nothing = (
        f"no node has a change of {changes.undo} to put back"
        if changes.undo
        else "no node has a setting to correct"
    )
    if with_status["failed"] or left or changes.unread or changes.trouble:
        outcome = "failed"
    else:
        otherwise = "unfinished" if changes.left else "done"
        outcome = next((status for status in ("refused", "planned") if with_status[status]), otherwise)
    return {
        "outcome": outcome,
        "simulated": changes.simulated,
        "summary": "; ".join(filter(None, [*counts, changes.trouble])) or nothing,
        "run": changes.run,
        "undoes": changes.undo,
        "nodes": changes.nodes,
        "switches": changes.switches,
        "left": changes.left,
    }


def terminal(changes: Changes, outcome: dict[str, Any]) -> str:
    alike = group_by(changes.nodes, lambda host: tuple(_lines(changes.nodes[host])))
    blocks = [[f"Before: {changes.headline}"]]
    blocks += [[f"{host_list(hosts)}: {first}", *rest] for (first, *rest), hosts in alike.items()]
    blocks += [
        [f"On {host}, run these yourself:", *(f"  {c}" for c in lines)]
        for host, lines in changes.switches.items()
    ]
    if changes.left:
        blocks.append(
            ["No change to a node's settings fixes these:", *(f"  {fault}" for fault in changes.left)]
        )
    advice = {
        "unfinished": " Run the commands for any switches, and see validate_fabric for the rest.",
        "planned": " To go ahead, run with -e fabric_confirm=true and without --check.",
        "refused": " Deal with the reasons above, and run again.",
    }
    last = f"{'SIMULATED ' * changes.simulated}{outcome['outcome'].upper()}: {outcome['summary']}."
    if changes.acting and not changes.undo and any(node["diff"] for node in changes.nodes.values()):
        blocks.append([f"To put the previous values back, run with -e fabric_configure_undo={changes.run}"])
    blocks.append([last + advice.get(outcome["outcome"], "")])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _lines(node: NodeResult) -> Iterator[str]:
    yield ": ".join(filter(None, [node["status"], node["detail"]]))
    for change in node["diff"]:
        before, after = (change[side].splitlines() for side in ("before", "after"))
        if len(before) == len(after) == 1:
            yield f"  {change['after_header']}: {before[0]} -> {after[0]}"
        else:
            yield f"  {change['after_header']}"
            yield from (
                f"    {line}" for line in difflib.ndiff(before, after) if line[0] in "+-" and line[1:].strip()
            )
