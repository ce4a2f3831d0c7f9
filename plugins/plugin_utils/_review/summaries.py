"""What a review needs of each summary. A year of them can be a gigabyte, so the rest is not decoded."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from ...module_utils._formats import too_new
from ...module_utils._history.summaries import SUFFIX, fold_file, summaries_folder
from .._compliance import format_1
from .._compliance.summary import FORMAT, State
from .._model.errors import InputError
from .._model.files import NewerFormat, read_record
from .._node.finding import Diagnosis, End
from .._node.wording import counted, time_of

FADING = "optic_decay"
_MIGRATED = "format-1-"
_OF_A_REPAIR = re.compile(r"repair-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z")


class _Finding(Struct, gc=False):
    id: str
    status: str
    cause: str
    host: str | None
    device: str | None
    summary: str
    topic: str | None
    group: str | None
    time: float | None
    ends: Raw


class _Seen(Struct, gc=False):
    finding: _Finding
    diagnosis: Raw
    first_seen: str
    last_seen: str


class _Shape(Struct):
    hosts: list[str]


class _Look(Struct):
    shape: _Shape


class _Numbered(Struct):
    format: int


class _Summary(_Numbered):
    run: str
    started: str | None
    found: list[_Seen]
    settled: Raw
    looks: list[_Look]
    waived: set[str] = set()
    dropped: set[str] = set()


class DatedFinding(NamedTuple):
    """A finding as one run saw it. Only format 1 has a `since` that is before its `time`."""

    id: str
    run: str
    since: float
    time: float
    first_seen: str
    status: str
    cause: str
    host: str | None
    device: str | None
    summary: str
    group: str | None
    logged: float | None
    ends: list[End]
    diagnosis: Diagnosis | None
    waived: bool


class Run(NamedTuple):
    """`findings` are its failures, its fading optics and the nodes that it could not read."""

    name: str
    time: float
    hosts: list[str]
    findings: list[DatedFinding]
    settled: bytes  # Most of it is about warnings, so it is decoded when the failures are known.
    dropped: set[str]


@dataclass
class Stored:
    """`folded` and `open` are what history.json says, which also knows the summaries that are lost."""

    runs: list[Run] = field(default_factory=list)
    folded: set[str] = field(default_factory=set)
    open: set[tuple[str, str]] = field(default_factory=set)
    unread: list[str] = field(default_factory=list)


def has_history(folder: Path, simulated: bool) -> bool:
    return fold_file(folder, simulated).exists() or summaries_folder(folder, simulated).exists()


def read(folder: Path, simulated: bool) -> Stored:
    """Nothing is locked or written, so a review needs only the right to read."""
    stored, place = Stored(), summaries_folder(folder, simulated)
    _add_the_fold(stored, fold_file(folder, simulated))  # First, since a summary is saved before its fold.
    files = sorted(file for file in place.iterdir() if file.name.endswith(SUFFIX)) if place.exists() else []
    for file in files:
        try:
            stored.runs += _runs([gzip.decompress(file.read_bytes())])
        except (OSError, EOFError, zlib.error, ValueError, RecursionError, InputError) as error:
            stored.unread.append(f"{place.name}/{file.name} cannot be read: {error}")
    if lost := stored.folded - {file.name.removesuffix(SUFFIX) for file in files}:
        stored.unread.append(
            f"{place.name}/ lacks the summaries of {counted(len(lost), 'run')}. "
            "With fabric_history_host, review the folder on that host"
        )
    return stored


def of_summaries(summaries: Iterable[object]) -> Stored:
    return Stored(list(_runs(json.dumps(each).encode() for each in summaries)))


def settled_by(run: Run) -> dict[str, list[str]]:
    return msgspec.json.decode(run.settled, type=dict[str, list[str]])


def _add_the_fold(stored: Stored, path: Path) -> None:
    try:
        if state := read_record(path, State, FORMAT):
            stored.folded = {*state["folded"]}
            stored.open = {(each["finding"]["id"], each["run"]) for each in state["open"]}
    except NewerFormat as error:
        stored.unread.append(str(error))
    except InputError as error:
        try:
            stored.runs += of_summaries(filter(None, [format_1.as_summary(path, path.parent)])).runs
        except (InputError, ValueError):
            stored.unread.append(str(error))


def _runs(contents: Iterable[bytes]) -> Iterator[Run]:
    """A post to the webhook has a summary too, and no time."""
    for content in contents:
        summary = _decoded(content)
        named = _OF_A_REPAIR.match(summary.run)
        started = summary.started or (named and "{}-{}-{}T{}:{}:{}Z".format(*named.groups()))
        if started:
            hosts = [host for look in summary.looks for host in look.shape.hosts]
            findings = [_dated_finding(each, summary) for each in summary.found if _is_wanted(each.finding)]
            run = Run(summary.run, _time(started), hosts, findings, bytes(summary.settled), summary.dropped)
            if named:
                settled_by(run)  # It is small, and is needed sooner than the others'.
            yield run


def _decoded(content: bytes) -> _Summary:
    try:
        summary: _Summary = msgspec.json.decode(content, type=_Summary)
    except msgspec.DecodeError:
        # Only json reads NaN, and a lone surrogate from a tool's output.
        plain = json.dumps(json.loads(content, parse_constant=str), ensure_ascii=False).encode(
            errors="replace"
        )
        _refuse_another_format(msgspec.json.decode(plain, type=_Numbered))
        summary = msgspec.json.decode(plain, type=_Summary)
    _refuse_another_format(summary)
    return summary


def _refuse_another_format(summary: _Numbered) -> None:
    if summary.format > FORMAT:
        raise InputError(too_new("it", summary.format))


def _is_wanted(finding: _Finding) -> bool:
    return finding.status == "fail" or finding.topic == "the node" or finding.cause == FADING


def _dated_finding(seen: _Seen, summary: _Summary) -> DatedFinding:
    finding, time = seen.finding, _time(seen.last_seen)
    return DatedFinding(
        finding.id,
        summary.run,
        _time(seen.first_seen) if summary.run.startswith(_MIGRATED) else time,
        time,
        seen.first_seen,
        finding.status,
        finding.cause,
        finding.host,
        finding.device,
        finding.summary,
        finding.group,
        finding.time,
        _ends(bytes(finding.ends)),
        _diagnosis(bytes(seen.diagnosis)),
        finding.id in summary.waived,
    )


# A fault that stays is the same from day to day.
_time = cache(time_of)
_ends = lru_cache(2**14)(msgspec.json.Decoder(list[End]).decode)
_diagnosis: Callable[[bytes], Diagnosis | None] = lru_cache(2**14)(
    msgspec.json.Decoder(Diagnosis | None).decode
)
