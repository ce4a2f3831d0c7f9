"""acceptance.json: the fold, judged by today's criteria. docs/reference/formats.md describes it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, TypedDict

from ...module_utils._text import natural_order
from .._model.compliance import Waived
from .._node.finding import Verdict
from .._node.waiver import has_expired
from .._node.wording import counted, stamp
from .._reports.report import NotChecked
from .fold import Fold, RunSpan, Slice
from .methods import tool_of
from .parts import Part
from .punch_list import PunchItem
from .record import LEFT_OUT, STAGES, Criterion, Method, Sample, Stage
from .results import figure
from .stage_results import TESTS
from .standing import Attempt, Change, StageResult, stage_result
from .terms import minutes_left

FORMAT = 1
NodeStatus = Literal["accepted", "rejected", "untested"]


class SliceSample(Sample):
    slice: int


class NodeRecord(TypedDict):
    host: str
    accepted: bool
    status: NodeStatus
    reason: str
    rack: str | None
    u: str | None
    faults: list[int]
    burn_in_minutes: float
    burn_in_minutes_left: float
    stages: dict[Stage, StageResult]
    parts: list[Part]
    changes: list[Change]
    samples: list[SliceSample]


class Test(Method):
    stage: Stage
    nodes: int


class Links(TypedDict):
    loaded: int
    not_loaded: list[str]
    not_read: list[str]


class Record(TypedDict):
    format: int
    verdict: Verdict
    simulated: bool
    headline: str
    updated: str
    burn_in_minutes: float
    criteria: list[Criterion]
    tests: list[Test]
    nodes: list[NodeRecord]
    withdrawn: list[str]
    punch_list: list[PunchItem]
    waivers: list[Waived]
    not_checked: list[NotChecked]
    slices: list[Slice]
    links: Links
    runs: list[RunSpan]


def document(fold: Fold, simulated: bool, withdrawn: Collection[str] = ()) -> Record:
    """A node that the last run's inventory has cannot be `withdrawn`."""
    gone = (fold.nodes.keys() & withdrawn) - {*fold.fleet}
    fold.punch_list.settle(fold.terms, fold.time, gone)
    hosts = sorted(fold.nodes.keys() - gone, key=natural_order)
    attempts = {host: fold.nodes[host].under(fold.terms) for host in hosts}
    punch_list = fold.punch_list.items(fold.terms)
    items: dict[str, list[PunchItem]] = defaultdict(list)
    for item in punch_list:
        for host in item["hosts"]:
            items[host].append(item)
    left = _minutes_to_close_faults(fold)
    links = sorted(fold.links, key=natural_order)
    record = Record(
        format=FORMAT,
        verdict="incomplete",
        simulated=simulated,
        headline="",
        updated=stamp(fold.time),
        burn_in_minutes=fold.terms.burn_in_minutes,
        criteria=list(fold.terms.criteria),
        tests=_tests(attempts),
        nodes=[_node(fold, host, attempts[host], items[host], left[host]) for host in hosts],
        withdrawn=sorted(gone, key=natural_order),
        punch_list=punch_list,
        waivers=list(_waivers(fold, attempts)),
        not_checked=[*_not_checked(fold, gone), *_left_out(attempts)],
        slices=fold.slices,
        links=Links(
            loaded=sum(load == "loaded" for load in fold.links.values()),
            not_loaded=[name for name in links if fold.links[name] == "idle"],
            not_read=[name for name in links if fold.links[name] == "unread"],
        ),
        runs=list(fold.runs.values()),
    )
    record["verdict"] = _verdict(record)
    record["headline"] = _headline(record)
    return record


def blocks(item: PunchItem) -> bool:
    return item["state"] == "open" and item["status"] != "warn"


def _minutes_to_close_faults(fold: Fold) -> dict[str, float]:
    left: dict[str, float] = defaultdict(float)
    for row in fold.punch_list.open_rows():
        if (
            row.fault["status"] == "warn"
            or row.is_waived(fold.terms)
            or row.waits_for_another_run(fold.last_run)
        ):
            continue
        for host in (host for host, retest in row.retests.items() if retest.stage == "burn_in"):
            left[host] = max(left[host], row.minutes_left(host, fold.terms))
    return left


def _node(
    fold: Fold, host: str, attempts: Mapping[Stage, Attempt], items: Sequence[PunchItem], left: float
) -> NodeRecord:
    standing, minutes = fold.nodes[host], attempts["burn_in"].minutes if "burn_in" in attempts else 0
    status, reason = _status(attempts, [item for item in items if blocks(item) and host in item["retest"]])
    # Every node's samples stay in the entries. Those of a whole fleet would be most of this file.
    plotted = any(item["stage"] == "burn_in" and not item["shared"] for item in items)
    return NodeRecord(
        host=host,
        accepted=status == "accepted",
        status=status,
        reason=reason,
        rack=standing.place.get("rack"),
        u=standing.place.get("u"),
        faults=[item["number"] for item in items],
        burn_in_minutes=round(minutes, 3),
        burn_in_minutes_left=max(left, minutes_left(minutes, fold.terms.burn_in_minutes)),
        stages={stage: stage_result(attempt) for stage, attempt in attempts.items()},
        parts=standing.parts,
        changes=standing.changes,
        samples=[SliceSample(slice=number, **sample) for number, sample in standing.samples if plotted],
    )


def _status(attempts: Mapping[Stage, Attempt], open_items: Sequence[PunchItem]) -> tuple[NodeStatus, str]:
    def stages(status: str) -> list[str]:
        return [
            f"{STAGES[stage]}: {each.reason}" for stage, each in attempts.items() if each.status == status
        ]

    own = [item["summary"] for item in open_items if item["status"] == "fail" and not item["shared"]]
    if failures := [*stages("fail"), *own]:
        return "rejected", failures[0]
    gaps = [*stages("untested"), *(item["summary"] for item in open_items)]
    return ("untested", gaps[0]) if gaps else ("accepted", "")


def _tests(attempts: Mapping[str, Mapping[Stage, Attempt]]) -> list[Test]:
    """Those that today's results come from."""
    used = Counter(
        (stage, each["test"], each["tool"], each["version"], each["conditions"])
        for stage in STAGES
        for theirs in attempts.values()
        if stage in theirs
        for each in theirs[stage].methods
    )
    return [
        Test(stage=stage, test=test, tool=tool, version=version, conditions=conditions, nodes=nodes)
        for (stage, test, tool, version, conditions), nodes in used.items()
    ]


def _waivers(fold: Fold, attempts: Mapping[str, Mapping[Stage, Attempt]]) -> Iterator[Waived]:
    waived = {f["id"]: f for theirs in attempts.values() for each in theirs.values() for f in each.waived}
    waived |= {f["id"]: f for row in fold.punch_list.open_rows() for f in row.fault["findings"]}
    covering = [(fold.terms.waiver_of(finding), finding) for finding in waived.values()]
    for waiver in fold.terms.waivers:
        findings = [finding for by, finding in covering if by is waiver]
        yield {**waiver, "expired": has_expired(waiver, stamp(fold.terms.started)), "findings": findings}


def _not_checked(fold: Fold, gone: Collection[str]) -> list[NotChecked]:
    gaps: dict[tuple[str, bool], NotChecked] = {}
    hosts: dict[tuple[str, bool], set[str | None]] = defaultdict(set)
    for (_, host), theirs in fold.not_checked.items():
        for gap in theirs if host not in gone else ():
            key = gap["topic"], bool(gap.get("skipped"))
            gaps[key] = gap
            hosts[key].add(host)
    return [
        {**gap, "hosts": sorted(filter(None, hosts[key]), key=natural_order)} for key, gap in gaps.items()
    ]


def _left_out(attempts: Mapping[str, Mapping[Stage, Attempt]]) -> Iterator[NotChecked]:
    hosts: dict[str, set[str]] = defaultdict(set)
    for host, theirs in attempts.items():
        for result in (result for attempt in theirs.values() for result in attempt.results):
            if result["detail"] == LEFT_OUT:
                hosts[tool_of(TESTS[result["criterion"]])].add(host)
    for tool, own in hosts.items():
        lacking = sorted(own, key=natural_order)
        yield NotChecked(
            topic=f"{tool} before the burn-in", reason=LEFT_OUT, required=False, skipped=True, hosts=lacking
        )


def _verdict(record: Record) -> Verdict:
    nodes = {node["status"] for node in record["nodes"]}
    faults = {item["status"] for item in record["punch_list"] if item["state"] == "open"}
    if "rejected" in nodes or "fail" in faults:
        return "fail"
    if nodes != {"accepted"} or "unknown" in faults:
        return "incomplete"
    return "warn" if faults or any(not gap.get("skipped") for gap in record["not_checked"]) else "pass"


def _headline(record: Record) -> str:
    nodes = Counter(node["status"] for node in record["nodes"])
    still_open = Counter(item["status"] for item in record["punch_list"] if item["state"] == "open")
    line = f"{nodes['accepted']:,} of {counted(len(record['nodes']), 'node')} accepted"
    line += "".join(f", {nodes[status]:,} {status}" for status in ("rejected", "untested") if nodes[status])
    minutes = record["burn_in_minutes"]
    clauses = [
        line,
        f"a burn-in of {figure(minutes, 'min')} is required" if minutes else "no burn-in is required",
    ]
    for count, noun, rest in (
        (still_open["fail"], "open fault", ""),
        (still_open["warn"], "warning", ""),
        (sum(len(waiver["findings"]) for waiver in record["waivers"]), "finding", " waived"),
        (len(record["links"]["not_loaded"]), "link", " carried no load"),
        (len(record["withdrawn"]), "node", " withdrawn"),
    ):
        clauses += [counted(count, noun) + rest] * bool(count)
    if topics := dict.fromkeys(gap["topic"] for gap in record["not_checked"] if gap["topic"] != "the node"):
        clauses.append(f"not checked: {', '.join(topics)}")
    return f"{'SIMULATED ' * record['simulated']}{record['verdict'].upper()}: {'; '.join(clauses)}."
