"""The BMC's event log, through `ipmitool` on the node itself."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import TypedDict

from .._probe import NotRead, Probe
from .._text import UnreadableOutput, first_line, in_whole_lines

_MOST_ENTRIES = 100
# Release 1.8.19 shortened the year and added the zone, and some builds count twelve hours.
_STAMP = re.compile(r"(\d\d)/(\d\d)/(\d{4}|\d\d)[ |]+(\d\d):(\d\d):(\d\d)(?: ([AP])M\b)?", re.A)


class Entry(TypedDict):
    time: float
    text: str
    asserted: bool


def read(probe: Probe) -> list[Entry]:
    """On the node's clock. A BMC's own is often hours off, so only the age of an entry is taken from it."""
    clock = probe.run(["ipmitool", "sel", "time", "get"])
    if probe.root and "Could not open device" in clock.stderr:
        raise NotRead("missing", "the node has no BMC, or its IPMI driver is not loaded")
    ahead = probe.understood(clock, parse_time, needs_root=True) - probe.machine.now()
    listing = ["ipmitool", "sel", "elist", "last", str(_MOST_ENTRIES)]
    entries = probe.parsed(listing, in_whole_lines(parse), needs_root=True)
    return [{**entry, "time": round(entry["time"] - ahead)} for entry in entries]


def parse_time(text: str) -> float:
    stamp = _STAMP.search(text)
    if text.startswith("S+"):  # The time since its start.
        raise NotRead("failed", "the BMC's clock is not set")
    if not stamp:
        raise UnreadableOutput(f"no time in {first_line(text)!r}")
    month, day, year, hour, minute, second = map(int, stamp.groups()[:6])
    if stamp[7]:
        hour = hour % 12 + 12 * (stamp[7] == "P")
    try:
        year += 2000 * (year < 100)
        return datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp()
    except ValueError as error:
        raise UnreadableOutput(f"{stamp[0]} is no time") from error


def parse(text: str) -> list[Entry]:
    """Entries from before the BMC's clock was set have no time, and are left out."""
    if text.strip() and "|" not in text and "no entries" not in text:
        raise UnreadableOutput(f"no entry in {first_line(text)!r}")
    rows = [[cell.strip() for cell in line.split("|")] for line in text.splitlines() if _STAMP.search(line)]
    return [
        Entry(
            time=parse_time(" ".join(row[1:3])),
            text=": ".join(row[3:5])[:200],
            asserted="Deasserted" not in row,
        )
        for row in rows
        if len(row) >= 5
    ]
