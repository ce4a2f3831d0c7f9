"""review.json, which the table, the page and the metrics render. docs/reference/outputs.md has its keys."""

from __future__ import annotations

from typing import Literal, TypedDict

from .._node.finding import End
from .incidents import Ending

FORMAT = 1

Kind = Literal["node", "cable", "switch_port", "serial", "switch"]


class IncidentRow(TypedDict):
    number: int
    cause: str
    summary: str
    host: str | None
    hosts: list[str]
    shared: bool
    ends: list[End]
    state: Ending
    waived: bool
    opened: str
    closed: str | None
    seconds_to_detect: int | None
    seconds_to_repair: int | None
    repeats: int | None
    findings: list[str]
    repairs: list[str]


class NodeRow(TypedDict):
    host: str
    incidents: int
    open: int
    shared_incidents: int
    repairs: int
    node_days: float
    unavailable_days: float


class Offender(TypedDict):
    kind: Kind
    name: str
    where: str
    incidents: int
    open: int
    causes: dict[str, int]
    last_opened: str
    numbers: list[int]


class Spread(TypedDict):
    count: int
    median: int
    p90: int
    longest: int


class Rate(TypedDict):
    incidents: int
    per_1000_node_days: float | None
    seconds_to_detect: Spread | None
    seconds_to_repair: Spread | None


class CauseRow(Rate):
    cause: str
    title: str


class Totals(Rate):
    open: int
    shared: int
    node_days: float
    availability: float | None
    repairs_closed: int


class Interval(TypedDict):
    start: str
    incidents: int
    node_days: float
    availability: float | None


class OpenRepair(TypedDict):
    host: str
    repair: str
    opened: str
    reason: str
    waits_for_hands: bool


class Relapse(TypedDict):
    host: str
    repair: str
    done: list[str]
    closed: str
    seconds_lasted: int
    incident: int
    summary: str


class Power(TypedDict):
    time: int
    dbm: float


class FadingOptic(TypedDict):
    host: str
    device: str
    serial: str | None
    summary: str
    readings: list[Power]


class Group(TypedDict):
    nodes: int
    later_incidents: int
    per_1000_node_days: float | None


class Hindsight(TypedDict):
    split: str
    flagged: Group
    others: Group


class Review(TypedDict):
    format: int
    simulated: bool
    since: str | None
    until: str | None
    days: float | None
    runs: int
    totals: Totals
    nodes: list[NodeRow]
    repeat_offenders: list[Offender]
    causes: list[CauseRow]
    interval_days: int
    intervals: list[Interval]
    open_repairs: list[OpenRepair]
    did_not_last: list[Relapse]
    fading_optics: list[FadingOptic]
    hindsight: Hindsight | None
    incidents: list[IncidentRow]
    unread: list[str]
    notes: list[str]
