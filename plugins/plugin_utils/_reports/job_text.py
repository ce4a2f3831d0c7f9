"""The answer about a job, in lines that the terminal and Markdown reports share."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timezone
from typing import cast

from .._triage.answer import Answer
from .._triage.speed import Cost
from .._triage.stamps import zone_named
from .._triage.timeline import Entry
from .report import Report

A_FEW_CAUSES = ", for one of a few causes"
_BLAME = {
    "yes": "The fabric is to blame.",
    "configuration": "A setting is to blame, and not the fabric's hardware.",
    "no": "The fabric is not to blame.",
    "unknown": "The evidence neither blames nor clears the fabric.",
}


def job_of(report: Report) -> Answer | None:
    return cast("Answer | None", report.get("job"))


def moment(time: float, job: Answer) -> str:
    return (
        f"{datetime.fromtimestamp(time, zone_named(job['time_zone']) or timezone.utc):%Y-%m-%d %H:%M:%S %Z}"
    )


def answer_lines(report: Report, job: Answer) -> Iterator[tuple[str, str]]:
    """Labels and their texts."""
    lead = next((d for d in report["diagnoses"] if d["id"] == job["diagnosis"]), None)
    if lead and lead["cause"] != "no_known_cause":
        cause = f"{lead['summary']} ({job['confidence']} confidence)."
    elif lead and lead["summary"].endswith(A_FEW_CAUSES):
        cause = f"{lead['summary']}: Next names them, with the test that separates them."
    else:
        cause = "No known cause was found."
    yield "Answer", f"{cause} {_BLAME[job['fabric_to_blame']]}"
    if job["onset"]:
        yield "Since", moment(job["onset"], job)
    if job["cost"]:
        yield "Cost", "; ".join(_costs(job["cost"])) + "."
    if job["ruled_out"]:
        yield "Ruled out", "; ".join(job["ruled_out"]) + "."
    if not lead or lead["cause"] == "no_known_cause":
        yield from (("Early error", text) for text in job["earliest_errors"])
    yield from (("Clocks", note) for note in job["clocks"])


def _costs(cost: Cost) -> Iterator[str]:
    if cost["bandwidth_lost_percent"] is not None:
        levels = f"{cost['busbw_before']:g} to {cost['busbw_after']:g} GB/s"
        yield f"{cost['bandwidth_lost_percent']}% of the bandwidth ({levels})"
    if cost["step_time_percent"] is None:
        yield "for the time lost, give fabric_step_time_metric or fabric_step_time_pattern"
        return
    before, after = cost["step_seconds_before"], cost["step_seconds_after"]
    yield f"a step takes {after:.2f} s instead of {before:.2f} s ({cost['step_time_percent']:+d}%)"
    if cost["hours_lost"] is not None:
        gpus = "" if cost["gpu_hours_lost"] is None else f", or {cost['gpu_hours_lost']:,} GPU-hours"
        yield f"{cost['hours_lost']:g} h are lost so far{gpus}"
    if cost["planned_hours"]:
        yield f"at this pace {cost['planned_hours']:g} h of work take {cost['hours_at_this_pace']:g} h"
    if cost["hours_to_complete"]:
        lost = cost["gpu_hours_lost_by_the_end"]
        gpus = "" if lost is None else f", with {lost:,} GPU-hours lost"
        yield f"left as it is, the job needs {cost['hours_to_complete']:g} h in all{gpus}"


def commands(job: Answer) -> list[tuple[str, str]]:
    """They are never wrapped, so that they can be copied."""
    if job["next_commands"]:
        return [("Run", command) for command in job["next_commands"]]
    if job["isolate_command"] and job["fabric_to_blame"] == "unknown":
        return [("If the job is slow, run on its idle nodes", job["isolate_command"])]
    return []


def timeline_lines(job: Answer) -> list[str]:
    """`~` marks an entry that may not have come after the one above it."""

    def line(index: int, entry: Entry) -> str:
        when = moment(entry["time"], job) if entry["time"] else "no time"
        rank = None if entry["rank"] is None else f"rank {entry['rank']}"
        where = " ".join(filter(None, [entry["source"], entry["host"], entry["device"], rank]))
        more = f" (and {entry['count'] - 1:,} more)" if entry["count"] > 1 else ""
        mark = "" if entry["after_previous"] or not index else "~ "
        return f"{mark}{when}, {where}: {entry['text'][:200]}{more}"

    return [line(index, entry) for index, entry in enumerate(job["timeline"])]
