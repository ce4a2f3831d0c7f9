"""Events from every source, on the controller's clock, each with how far its time can be trusted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import timezone
from typing import NamedTuple

from ...module_utils._subnet import FabricEvent
from ...module_utils._tools.kernel_log import KernelEvent, first_xid, may_be_of_port
from .._model.fabric.graph import Fabric, Link, key_of
from .._node.checks.amd import ends_a_job_as
from .._node.checks.sxid_catalog import classify
from .._node.ends import address_end
from .._node.node import STARTING_SECONDS, Node
from .evidence import Event, JobEvidence, NodeVisit, event
from .stamps import in_zone, zone_named

USUAL_SKEW_SECONDS = 2.0  # Of a clock that was not compared with ours.
_WIDEST_ZONE_SECONDS = 14 * 3600
_SHUTDOWN_SECONDS = 900
_KERNEL_KINDS = {"link_down": "link_drop", "cable_unplugged": "link_drop", "oom_kill": "host_oom"}
_AT_A_PORT = ("link_drop", "link_up", "cable_plugged", "module_error", "nic_error", "slot_power")
_BMC_FAULTS = (
    "Uncorrectable",
    "Thermal Trip",
    "IERR",
    "Fatal",
    "Hard reset",
    "Power off/down",
    "Non-recoverable",
)
_ENDINGS = {
    "TIMEOUT": "time_limit",
    "PREEMPTED": "preempted",
    "OUT_OF_MEMORY": "host_oom",
    "NODE_FAIL": "node_failure",
}


class TimedEvent(NamedTuple):
    """It happened between `time - early` and `time + late` by a clock that may be `skew` off."""

    event: Event
    time: float | None
    early: float = 0
    late: float = 0
    clock: str | None = None
    skew: float = USUAL_SKEW_SECONDS
    zone_guessed: bool = False

    @property
    def kind(self) -> str:
        return self.event["kind"]

    @property
    def host(self) -> str | None:
        return self.event["host"]


def is_before(one: TimedEvent, other: TimedEvent, by: float = 0) -> bool:
    """Only where the clocks show it."""
    if one.time is None or other.time is None:
        return False
    doubt = 0 if one.clock and one.clock == other.clock else one.skew + other.skew
    if one.zone_guessed != other.zone_guessed:
        doubt += _WIDEST_ZONE_SECONDS
    return one.time + one.late + doubt + by <= other.time - other.early and one.time < other.time


def is_near(one: TimedEvent, other: TimedEvent, before: float, after: float) -> bool:
    """Whether `one` may lie so close to `other`. Such a match also bears out a guessed zone."""
    if one.time is None or other.time is None:
        return False
    doubt = one.skew + other.skew
    return (
        one.time + one.late + doubt >= other.time - other.early - before
        and one.time - one.early - doubt <= other.time + other.late + after
    )


class Clocks:
    def __init__(self, job: JobEvidence, visits: Mapping[str, NodeVisit]) -> None:
        zones = {visit["events"]["zone"] for visit in visits.values()}
        theirs = zones.pop() if len(zones) == 1 else None
        name = next((name for name in (job["wishes"]["zone"], theirs) if zone_named(name)), "UTC")
        self.zone_name, self.zone = str(name), zone_named(name) or timezone.utc
        # A job's container often keeps UTC on a node that does not.
        self.guessed = not job["wishes"]["zone"] and zone_named(theirs) is not timezone.utc
        self.offsets = {host: _offset(visit) for host, visit in visits.items()}

    def placed(self, found: Event, early: float = 0, on_node: bool = True) -> TimedEvent:
        time, host = found["time"], found["host"] if on_node else None
        if time is None:
            return TimedEvent(found, None)
        ahead, skew = self.offsets.get(host or "", (0, USUAL_SKEW_SECONDS))
        true = (time if found["zoned"] else in_zone(time, self.zone)) - ahead
        whole_seconds = float(time == int(time))
        return TimedEvent(found, true, early, whole_seconds, host, skew, self.guessed and not found["zoned"])


def _offset(visit: NodeVisit) -> tuple[float, float]:
    """How far a node's clock is ahead, and the doubt in that. One that may be nearly right is left alone."""
    events = visit["events"]
    least, most = events["ended"] - visit["answered"], events["started"] - visit["asked"]
    if least > most:  # Its clock jumped during the call.
        least = events["started"] - visit["answered"]
    ahead = 0 if least - USUAL_SKEW_SECONDS <= 0 <= most + USUAL_SKEW_SECONDS else (least + most) / 2
    return ahead, max(most - ahead, ahead - least)


def of_machines(
    job: JobEvidence, visits: Mapping[str, NodeVisit], fabric: Fabric, clocks: Clocks
) -> list[TimedEvent]:
    found = [*_of_scheduler(job, clocks), *_of_subnet(job, fabric, clocks)]
    found += [clocks.placed(each, float(each["details"]["lateness"]), False) for each in job["dcgm"] or []]
    for host, node in fabric.nodes.items():
        found += _of_node(node, visits.get(host), clocks)
    return found


def _of_scheduler(job: JobEvidence, clocks: Clocks) -> Iterator[TimedEvent]:
    slurm = job["slurm"]
    if not slurm:
        return
    ending = _ENDINGS.get(slurm["state"], "job_end")
    silent = [reason["node"] for reason in job["reasons"] if "Not responding" in reason["text"]]
    lost = silent[0] if ending == "node_failure" and len(silent) == 1 else None
    # Slurm notices a dead node only after some minutes.
    late = _SHUTDOWN_SECONDS * (ending in ("node_failure", "host_oom"))
    for found, early in (
        (event("job_start", "Slurm", "the job started", slurm["start"]), 0),
        (event(ending, "Slurm", f"the job ended as {slurm['state']}", slurm["end"], host=lost), late),
        *(
            (event("drain", "Slurm", f"out of service: {r['text']}", r["time"], host=r["node"]), 0)
            for r in job["reasons"]
        ),
    ):
        yield clocks.placed(found, early, on_node=False)._replace(clock="Slurm")


def _of_node(node: Node, visit: NodeVisit | None, clocks: Clocks) -> Iterator[TimedEvent]:
    theirs, boot = visit["events"] if visit else None, node.facts["host"]["boot_time"]
    yield clocks.placed(event("reboot", "boot", "the node started", boot, host=node.name), _SHUTDOWN_SECONDS)
    for log in (node.facts["kernel_log"] or [], (theirs and theirs["previous_boot"]) or []):
        for logged in log:
            yield from map(clocks.placed, _of_kernel(node, logged, log, boot or 0))
    for entry in (theirs and theirs["bmc"]) or []:
        grave = entry["asserted"] and any(word in entry["text"] for word in _BMC_FAULTS)
        text = entry["text"] + ("" if entry["asserted"] else " (over)")
        found = event("bmc_fault" if grave else "bmc", "BMC", text, entry["time"], host=node.name)
        yield clocks.placed(found, USUAL_SKEW_SECONDS)


def _of_kernel(node: Node, logged: KernelEvent, log: list[KernelEvent], boot: float) -> Iterator[Event]:
    kind, times = _KERNEL_KINDS.get(logged["kind"], logged["kind"]), logged["times"]
    # Only the first of an error's lines says how severe it is.
    if kind == "sxid" and classify(logged["code"], bool(logged["fatal"])).fatal:
        kind = "fatal_sxid"
    device = address_end(node, logged["pci"]).get("device")
    if kind in _AT_A_PORT:
        rails = (
            port["name"]
            for _, port in node.rails
            if (port["name"] == device and may_be_of_port(logged, port["port"]))
            or (port["interface"] and port["interface"]["name"] == logged["interface"])
        )
        device = next(rails, None)
        times = [time for time in times if device and not boot <= time < boot + STARTING_SECONDS]
    details = {"code": str(first_xid(logged))} if logged["code"] else {}
    if cause := ends_a_job_as(node, logged, log):
        kind, details = "amdgpu", {"cause": cause}
    for time in times:
        yield event(kind, "kernel", logged["text"], time, host=node.name, device=device, details=details)


def _of_subnet(job: JobEvidence, fabric: Fabric, clocks: Clocks) -> Iterator[TimedEvent]:
    at_switch: dict[str, dict[int | str, Link]] = {}
    for each in fabric.links:
        for port in (each.near, each.far):
            at_switch.setdefault(port["node_guid"], {})[port["port"]] = each
    manager = next((v["host"] for v in fabric.evidence["visits"] if v["module"] == "opensm_log_info"), None)
    source = "subnet manager" if manager else "UFM"
    ahead, skew = clocks.offsets.get(manager or "", (0, USUAL_SKEW_SECONDS))
    events = job["logs"]["events"] if job["logs"] else []
    named = {(e["host"], e["device"]) for e in events if e["kind"] == "completion"}
    for logged in fabric.evidence["events"] or []:
        links = at_switch.get(logged["guid"] or "", {})
        ours = (
            any(link.kind == "rail" for link in links.values())
            or not fabric.adapters_on[logged["guid"] or ""]
        )
        if logged["time"] and (logged["kind"] == "manager_change" or (links and ours)):
            link = _link_of(logged, links, fabric, named)
            if link is None or link.kind != "other":
                found = _subnet_event(logged, link, fabric, source)
                yield TimedEvent(found, logged["time"] - ahead, 1, 1, manager or source, skew)


def _link_of(
    logged: FabricEvent,
    links: Mapping[int | str, Link],
    fabric: Fabric,
    named: set[tuple[str | None, str | None]],
) -> Link | None:
    """OpenSM names only the switch. The link is then the one that has dropped, if no other has."""
    if logged["port"] is not None:
        return links.get(logged["port"])
    dropped = [
        link
        for link in links.values()
        if link.far["counters"] and link.far["counters"]["second"].get("link_downed")
    ]
    if len(dropped) > 1:
        rails = ((link, fabric.rails.get(key_of(link.near))) for link in dropped)
        dropped = [link for link, rail in rails if rail and (rail[0].name, rail[1]["name"]) in named]
    return dropped[0] if len(dropped) == 1 else None


def _subnet_event(logged: FabricEvent, link: Link | None, fabric: Fabric, source: str) -> Event:
    switch = fabric.names.get(logged["guid"] or "")
    text = f"{switch}: {logged['text']}" if switch else logged["text"]
    if link is None:
        return event(logged["kind"], source, text, logged["time"])
    near, kind = fabric.ends(link)[0], "link_drop" if logged["kind"] == "link_change" else logged["kind"]
    place = {"host": near.get("node"), "device": near.get("device"), "details": {"port": key_of(link.near)}}
    return event(kind, source, text, logged["time"], **place)
