"""A repair for people: its outcome, its open work order, and each step's action, result and reading."""

from __future__ import annotations

import contextlib
import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._model.errors import InputError
from .._model.files import FORMAT, write_file
from .._model.run_folder import RunFolder
from .._node.ends import short_name
from .._node.wording import duration, moment, printable
from .._repair.journal import Event, Repair, actions_of
from .._repair.ladder import ACTIONS
from .._repair.progress import Progress
from .._repair.reasoning import moved_cables
from .._repair.recurrence import recurrences
from .announce import not_told
from .markdown import escaped

_WIDTH = 110
_RESULTS = {
    "fixed": "fixed",
    "no_change": "no change",
    "not_run": "not run",
    "inconclusive": "inconclusive",
    "still_good": "the link is still good",
    "came_back": "the fault came back",
}
_DRAINS = {"us": "drained", "another": "already drained by someone else", "nobody": "no scheduler"}


class Row(NamedTuple):
    action: str
    result: str
    reading: str


def rows(repair: Repair) -> Iterator[Row]:
    for event in repair.events:
        yield from _rows_of_a_step(repair, event)
        yield from _rows_of(event)


def _titles(actions: Sequence[str]) -> str:
    return " + ".join(ACTIONS[name].title for name in actions)


def _rows_of_a_report(report: Event, ordered: str) -> Iterator[Row]:
    """One that only says that the order was done adds nothing to the step's own row."""
    instead, by, note = (report.get(key) for key in ("instead", "by", "note"))
    if instead or by or note:
        what = "declined" if report["problem"] else "done"
        what = f"what was done is '{_titles(instead)}'" if instead else what
        yield Row(f"Report on '{ordered}'" + f" by {by}" * bool(by), what, note or "")


def _rows_of_a_step(repair: Repair, event: Event) -> Iterator[Row]:
    match event["event"]:
        case "step_done":
            yield from _rows_of_a_report(event, ACTIONS[repair.begun(event["step"])["action"]].title)
        case "step_measured":
            ruled_out = f", which rules out {event['ruled_out']}" if event["ruled_out"] else ""
            reading = "; ".join([event["seen"], *event["readings"]])
            yield Row(_titles(actions_of(event)), _RESULTS[event["result"]] + ruled_out, reading)
        case "step_not_seen":
            yield Row("Look for what was reported", "not seen", event["why"])
        case "not_moved_back":
            yield Row(ACTIONS["move_back"].title, "not ordered", event["why"])
        case "mended_otherwise":
            yield Row("A change made without a work order", "fixed", "; ".join(event["readings"]))


def _rows_of(event: Event) -> Iterator[Row]:
    match event["event"]:
        case "opened":
            yield from (
                Row("Evidence", fault["summary"], "; ".join(fault["readings"])) for fault in event["faults"]
            )
        case "drained":
            yield Row("Drain", _DRAINS[event["by"]], event["reason"] or "")
        case "checkpoint_asked":
            yield Row("Ask for a checkpoint", event["problem"] or "asked", ", ".join(event["jobs"]))
        case "decoupled" if matrix := event["matrix"]:
            yield from (
                Row(f"Decouple: {name}", cell["status"], cell["reading"])
                for name, cell in matrix["cells"].items()
            )
            yield Row("Decouple", matrix["verdict"], matrix["summary"])
        case "decoupled":
            yield Row("Decouple", "not run", "the node's GPUs did not answer")
        case "verified":
            yield Row("Verify", "passed" if event["passed"] else "failed", "; ".join(event["readings"]))
        case "azure_filed":
            yield Row("Guest Health Report", "filed", f"{event['name']}: {event['category']}")
        case "site_steps_done":
            yield Row(f"The site's steps in fabric_{event['hook']}", "done", "")
        case "bug_report":
            yield Row(
                "NVIDIA's bug report", "taken" if event["file"] else "not taken", event["problem"] or ""
            )
        case "failed":
            yield Row("A run of the repair", "failed", event["summary"])
        case "closed" | "abandoned":
            yield Row("End", event["event"], event["summary"])


def came_back(fault: Mapping[str, Any]) -> str:
    since = f"{duration(fault['seconds'])} after repair {fault['repair']} was closed"
    said = f"This fault has come back, {since}: {fault['fault']}."
    said += f" It has been repaired {fault['times']} times." if fault["times"] > 1 else ""
    titles = "; ".join(ACTIONS[name].title for name in fault["did_not_last"])
    return said + f" What did not last: {titles}." * bool(titles)


def notes_on_parts(repair: Repair) -> Iterator[str]:
    for named in repair.of("part_named"):
        yield f"Faulty part: {named['part']}, at {named['where']}."
        if other := named.get("not_ruled_out"):
            yield f"Cleaning was not tried by itself first, so {other} is not ruled out."
        if named["failed_before"]:
            repairs = ", ".join(named["failed_before"])
            yield f"It keeps failing: it was also at fault in repair {repairs}. Look for what wears it out."


def notes(outcome: dict[str, Any], repair: Repair) -> Iterator[str]:
    yield from map(came_back, outcome["came_back"])
    yield from notes_on_parts(repair)
    if (verified := repair.last("verified")) and verified["passed"]:
        yield from verified["cabling"]
        yield f"The job's progress: {verified['progress']}."
        yield from (f"Not tested: {what}." for what in verified["not_tested"])
    else:
        for step, home in moved_cables(repair):
            link, now = short_name(step["fault"]["ends"][0]), step["identities"]["switch_port"]
            yield f"{link} is on {now} for now, and its own port is {short_name(home)}."


def order_lines(order: dict[str, Any]) -> list[str]:
    places = [
        f"{name.replace('_', ' ')}: {value}"
        for name, value in order.items()
        if name not in ("id", "short_id", "action", "title", "instruction") and value is not None
    ]
    heading = f"WORK ORDER {order['short_id']}: {order['title']} [{order['action']}]"
    return [heading, order["instruction"], *places, f"long id: {order['id']}"]


def terminal(outcome: dict[str, Any], repair: Repair | None) -> str:
    first, *rest = outcome["summary"].split("\n")
    blocks = [[f"{'SIMULATED ' * outcome['simulated']}{outcome['outcome'].upper()}: {first}", *rest]]
    blocks += [order_lines(outcome["order"])] if outcome["order"] else []
    if repair:
        steps = [row for row in rows(repair) if not row.action.startswith("Decouple:")]
        blocks += [[f"{row.action}: {row.result}" for row in steps], list(notes(outcome, repair))]
    blocks.append(lacking(outcome["bundle_lacks"]))
    blocks += [[not_told(outcome["not_told"])]] if outcome["not_told"] else []
    blocks.append([f"{name.title()}: {outcome[name]}" for name in ("report", "bundle") if outcome[name]])
    wrap = textwrap.TextWrapper(
        _WIDTH, subsequent_indent="   ", break_long_words=False, break_on_hyphens=False
    )

    def shown(line: str) -> str:
        """A plan's commands are indented, and stay on one line."""
        return printable(line) if line.startswith(" ") else wrap.fill(printable(line))

    return "\n\n".join("\n".join(map(shown, block)) for block in blocks if block)


def table(repair: Repair) -> str:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in rows(repair)]
    return "\n".join(["| Action | Result | Reading |", "|---|---|---|", *lines])


def lacking(lacks: Sequence[str]) -> list[str]:
    return ["The bundle lacks:", *(f"- {lack}" for lack in lacks)] if lacks else []


def markdown(outcome: dict[str, Any], repair: Repair) -> str:
    title = f"{'SIMULATED: ' * outcome['simulated']}Repair of {outcome['node']}: {outcome['outcome']}"
    opened = f"Opened at {moment(repair.opened['time'])}."
    blocks = [f"# {escaped(title)}", escaped(outcome["summary"]), opened]
    blocks.append("\n".join(f"- {escaped(note)}" for note in notes(outcome, repair)))
    blocks.append(table(repair))
    if outcome["order"]:
        heading, *lines = order_lines(outcome["order"])
        blocks += [f"## {escaped(heading)}", "\n".join(f"- {escaped(line)}" for line in lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def conclude(
    run: RunFolder, node: str, stage: str, progress: Progress, simulated: bool
) -> tuple[dict[str, Any], str]:
    """The outcome as outcome.json has it, and as text. It also writes the report."""
    done = {"outcome": "done", "summary": f"The stage {stage} of {node} is done.", "waiting_for": None}
    stop: dict[str, Any] = progress.stop or done
    repairs, matrix = [], progress.matrix
    with contextlib.suppress(InputError):  # The run was refused for it.
        repairs = [Repair(events) for events in progress.repairs or []]
    repair = repairs[-1] if repairs else None
    if repair and repair.closed and (matrix or stop["outcome"] != "done"):
        repair = None  # An earlier one.
    if bundle := progress.bundle:
        repair = next((each for each in repairs if each.id == bundle["repair"]), None)
    decoupled = repair.last("decoupled") if repair else None
    outcome = {
        "format": FORMAT,
        **stop,
        "node": node,
        "simulated": simulated,
        "repair": repair.id if repair else None,
        "state": (repair.closed["event"] if repair.closed else "open") if repair else None,
        "order": repair.open_order if repair else None,
        "reported": repair.reported if repair else None,
        "not_seen": repair.not_seen if repair else None,
        "not_told": progress.not_told,
        "came_back": recurrences(repair, repairs[: repairs.index(repair)]) if repair else [],
        "parts": [named["part"] for named in repair.of("part_named")] if repair else [],
        "cabling": repair.cabling if repair else [],
        "matrix": matrix or (decoupled["matrix"] if decoupled else None),
        "report": str(run.path / "repair.md") if repair else None,
        "bundle": bundle["path"] if bundle else None,
        "bundle_lacks": bundle["lacks"] if bundle else [],
    }
    if repair:
        write_file(run.path / "repair.md", markdown(outcome, repair).encode())
    write_file(run.path / "outcome.json", f"{json.dumps(outcome, indent=1)}\n".encode())
    return outcome, terminal(outcome, repair)
