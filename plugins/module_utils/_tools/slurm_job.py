"""Where and when a Slurm job ran: from `scontrol` while it remembers the job, and then from `sacct`."""

from __future__ import annotations

import re
from typing import TypedDict

from .._probe import NotRead, Probe
from .._text import UnreadableOutput, first_line, integer, quoted

# Slurm otherwise prints local time without its zone.
_IN_SECONDS = ("env", "SLURM_TIME_FORMAT=%s")
_COLUMNS = "state,start,end,timelimit,nodelist"
_NO_NODES = ("", "(null)", "None assigned")


class Job(TypedDict):
    id: str  # The plain number, which an array's task has too.
    state: str
    nodes: str  # A host list, which is empty until the job starts.
    start: int | None
    end: int | None
    limit_seconds: int | None
    gpus: int | None
    output_files: list[str]


class Reason(TypedDict):
    node: str
    time: int | None
    text: str


def read(probe: Probe, job: str) -> Job:
    accounting = ("sacct", "-n", "-P", "-j", job)
    said = []
    for argv, parse in (
        (("scontrol", "show", "job", job), parse_scontrol),
        ((*accounting, "-X", "-o", f"jobidraw,{_COLUMNS},alloctres"), parse_sacct),
        # Sites without a database often keep the completion log.
        ((*accounting, "-c", "-o", f"jobid,{_COLUMNS}"), parse_sacct),
    ):
        command = probe.run([*_IN_SECONDS, *argv])
        if command.exit_code == 0 and command.stdout.strip():
            return probe.understood(command, parse)
        said.append(f"{argv[0]}: {first_line(command.stderr + command.stdout) or 'no such job'}")
    raise NotRead("failed", "; ".join(said[:2]))


def parse_scontrol(text: str) -> Job:
    """The parts of a heterogeneous job are one job. The tasks of an array are not."""
    parts = [dict(reversed(_fields(block))) for block in re.split(r"(?m)^(?=JobId=)", text)]
    parts = [part for part in parts if "JobId" in part and "JobState" in part]
    if not parts:
        raise UnreadableOutput(f"no job in {first_line(text)!r}")
    first = parts[0]
    _refuse_an_array(len(parts) > 1 and "ArrayJobId" in first)
    files = re.findall(r"^[ \t]+Std(?:Out|Err)=(/.*)$", text, re.M)
    return _job(
        [first.get(key, "") for key in ("JobId", "JobState", "StartTime", "EndTime", "TimeLimit")],
        [part.get("NodeList", "") for part in parts],
        [part.get("AllocTRES") or part.get("TRES", "") for part in parts],
        list(dict.fromkeys(files)),
    )


def _fields(block: str) -> list[tuple[str, str]]:
    """The first line ends with the job's name, which is any text."""
    return re.findall(r"(?<!\S)(\w+)=(\S*)", re.sub(r" JobName=.*", "", block, count=1))


def parse_sacct(text: str) -> Job:
    rows = [row for line in text.splitlines() if len(row := line.split("|")) >= 6]
    if not rows:
        raise UnreadableOutput(f"no job in {first_line(text)!r}")
    rows = list({row[0]: row for row in rows}.values())  # A job that was requeued has a row for each try.
    _refuse_an_array(len({row[2] for row in rows}) > 1)
    return _job(rows[0][:5], [row[5] for row in rows], ["".join(row[6:]) for row in rows], [])


def _refuse_an_array(several: bool) -> None:
    if several:
        raise NotRead("failed", "it is an array: name one task, as in 4711_3")


def _job(cells: list[str], nodes: list[str], resources: list[str], files: list[str]) -> Job:
    number, state, start, end, limit = cells
    state = state.partition(" ")[0]  # CANCELLED by 1001
    placed = ",".join(part for part in nodes if part not in _NO_NODES)
    gpus = sum(int(count) for part in resources for count in re.findall(r"gres/gpu=(\d{1,9})", part))
    return Job(
        id=number,
        state=state,
        nodes=placed,
        start=integer(start) if placed else None,
        end=None if state in ("RUNNING", "SUSPENDED", "PENDING", "CONFIGURING") else integer(end),
        limit_seconds=_seconds(limit),
        gpus=gpus or None,
        output_files=files,
    )


def _seconds(limit: str) -> int | None:
    match = re.fullmatch(r"(?:(\d{1,9})-)?(\d\d):(\d\d):(\d\d)", limit)
    if not match:
        return 60 * (integer(limit) or 0) or None  # The completion log has minutes.
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86400, 3600, 60, 1)))


def read_reasons(probe: Probe, nodes: str) -> list[Reason]:
    """Why and since when any of these nodes is out of service."""
    argv = [*_IN_SECONDS, "sinfo", "-a", "-h", "-N", "-R", f"--nodes={nodes}", "-o", "%N|%H|%E"]
    lines = dict.fromkeys(probe.parsed(argv, str.splitlines))
    rows = (line.split("|", 2) for line in lines if line.count("|") >= 2)
    return [Reason(node=node, time=integer(time), text=quoted(text, 200)) for node, time, text in rows]
