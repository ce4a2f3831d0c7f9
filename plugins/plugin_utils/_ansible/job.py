"""The `fabric_` variables that are about a job, and the reading of what they name on the controller."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ...module_utils._probe import NotRead
from ...module_utils._tools.slurm_job import Job
from .._model.errors import InputError
from .._model.host_lists import expand
from .._model.run_folder import RunFolder
from .._sources import pods as kubernetes
from .._sources.pods import Pod
from .._sources.prometheus import Prometheus
from .._triage import log_files
from .._triage.evidence import JobEvidence, JobGap, JobOptions, nothing_read, window
from .._triage.inspector_files import read_inspector
from .._triage.log_progress import Patterns, matches_of
from .._triage.log_reader import read_logs
from .._triage.metrics import METRIC_NAME, Metrics
from .._triage.stamps import zone_named
from .._triage.streams import LOGS, add_gaps, nodes_in_logs
from . import job_pods
from .settings import Settings

T = TypeVar("T")

UNFINISHED = JobGap(topic="the job", why="the triage did not finish", required=True)
_RANGES = {
    "fabric_job_try": (1, 100_000),
    "fabric_job_hours": (0.01, 2400),
    "fabric_job_log_gigabytes": (1e-6, 10_000),
    "fabric_job_planned_hours": (0.01, 100_000),
    "fabric_job_expected_busbw": (0.01, 10_000),
    "fabric_hang_seconds": (0, 3600),
}
_MOST_PROBLEMS = 5
_NO_RECORD = re.compile("Invalid job id|no such job|is not installed")
_BANDWIDTH, _STEPS = "the job's bandwidth", "the job's step time"


def start(settings: Settings, now: float, command: Sequence[str]) -> JobEvidence:
    """Refuses every wrong setting, before anything is read."""
    for name, (least, most) in _RANGES.items():
        if settings[name] is not None and not least <= settings[name] <= most:
            raise InputError(f"{name} must be from {least:g} to {most:,}, and is {settings[name]:g}")
    number, zone = (settings["fabric_job_id"] or "").strip() or None, settings["fabric_job_timezone"]
    if number and not re.fullmatch(r"\d{1,10}(?:[_+]\d{1,10})?", number, re.A):
        raise InputError(f"fabric_job_id must be a number such as 4711 or 4711_3, and is {number!r}")
    if settings["fabric_job_try"] and not number:
        raise InputError("fabric_job_try needs fabric_job_id")
    if zone and not zone_named(zone):
        raise InputError(f"fabric_job_timezone {zone!r} is not a time zone such as Europe/Oslo")
    for read_early in (_patterns, _prometheus, _labels, job_pods.asked_for):
        read_early(settings)
    for name in ("fabric_job_logs", "fabric_inspector_files"):
        _files(settings, name)
    options = JobOptions(
        zone=zone or None,
        hours=settings["fabric_job_hours"],
        expected_busbw=settings["fabric_job_expected_busbw"],
        planned_hours=settings["fabric_job_planned_hours"],
        command=list(command),
        try_number=settings["fabric_job_try"],
    )
    job = nothing_read(now, number, options)
    job["nodes"] = expand(",".join(map(str, settings["fabric_job_nodes"] or [])), "fabric_job_nodes")
    return job


def _most_bytes(settings: Settings) -> float:
    return float(settings["fabric_job_log_gigabytes"]) * 1e9


def _files(settings: Settings, name: str) -> list[Path]:
    given = settings[name] or []
    patterns = given if isinstance(given, list) else [given]
    if not all(isinstance(pattern, str) and pattern.strip() for pattern in patterns):
        raise InputError(f"{name} must be a file, folder or glob, or a list of them")
    return log_files.find(name, patterns, _most_bytes(settings))


def _patterns(settings: Settings) -> Patterns:
    def compiled(name: str) -> re.Pattern[str] | None:
        try:
            pattern = re.compile(settings[name], re.M) if settings[name] else None
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"{name} is not a valid regular expression: {error}") from error
        if matches_of(pattern, "", name):
            raise InputError(f"{name} matches every line")
        return pattern

    step = compiled("fabric_step_time_pattern")
    if step and not step.groups:
        raise InputError(r"fabric_step_time_pattern needs a group around the time, as in step_time=([\d.]+)")
    return Patterns(step, compiled("fabric_wait_pattern"))


def _prometheus(settings: Settings) -> Prometheus | None:
    url, given = settings["fabric_prometheus_url"], {"password": settings["fabric_prometheus_password"]}
    for name in ("token", "username", "ca_path"):
        given[name] = (settings[f"fabric_prometheus_{name}"] or "").strip() or None
    if not url:
        if settings["fabric_step_time_metric"]:
            raise InputError("fabric_step_time_metric needs fabric_prometheus_url")
        return None
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!$-.0-9A-~/]*)?", url, re.A):
        raise InputError(
            "fabric_prometheus_url must look like http://host:9090, with no user or password in it"
        )
    if not re.fullmatch(r"[!-~]*", given["token"] or ""):
        raise InputError(
            "fabric_prometheus_token contains a space or another character that is not valid in a token"
        )
    if given["ca_path"] and not os.path.isfile(given["ca_path"]):
        raise InputError(f"fabric_prometheus_ca_path {given['ca_path']} is not a file")
    return Prometheus(url, settings["fabric_command_timeout"], **given)


def _labels(settings: Settings) -> dict[str, str | None]:
    labels = dict(settings["fabric_metric_labels"] or {})
    for name in filter(None, [settings["fabric_bandwidth_metric"] or " ", *labels.values()]):
        if not METRIC_NAME.fullmatch(name):
            raise InputError(
                f"fabric_bandwidth_metric and fabric_metric_labels take plain names, not {name!r}"
            )
    return labels


def saved_in(run: RunFolder) -> JobEvidence:
    job = run.load("job", JobEvidence)
    if job is None:
        raise InputError(f"{run.path} does not hold a triage run")
    return job


def place(job: JobEvidence, result: Mapping[str, Any]) -> None:
    """Take in what `_job_info` returned. A job that Slurm has forgotten can still be placed by a list."""
    job["simulated"] = result.get("simulated", False)
    if result.get("failed"):
        required = not (job["nodes"] and _NO_RECORD.search(result["msg"]))
        job["gaps"].append(JobGap(topic="the job in Slurm", why=result["msg"], required=required))
        return
    slurm = job["slurm"] = _chosen_try(job, result)
    if result["reasons"] is None:
        job["gaps"].append(JobGap(topic="the nodes' drains in Slurm", why="sinfo failed", required=True))
    nodes = expand(slurm["nodes"], "Slurm's answer")
    elsewhere = {node for each in job.get("tries", []) for node in expand(each["nodes"], "Slurm's answer")}
    elsewhere -= {*nodes}
    job["reasons"] = [reason for reason in result["reasons"] or [] if reason["node"] not in elsewhere]
    job["nodes"] = job["nodes"] or nodes
    if not nodes:
        why = f"it is {slurm['state']}, " + (
            "after a requeue" if result["unread_tries"] else "and has not run"
        )
        job["gaps"].append(JobGap(topic="the job in Slurm", why=why, required=True))


def _chosen_try(job: JobEvidence, result: Mapping[str, Any]) -> Job:
    """The others are listed as not checked."""
    tries: list[Job] = result["tries"]
    wanted, unread = job["wishes"].get("try_number"), result["unread_tries"]
    if wanted and unread:
        raise InputError(f"fabric_job_try needs the job's earlier tries, and {unread['detail']}")
    if wanted and wanted > len(tries):
        raise InputError(f"fabric_job_try is {wanted}, and Slurm knows of {len(tries)}")
    chosen: Job = tries[wanted - 1] if wanted else result["job"]
    if unread:
        topic, required = "the job's tries before it was requeued", unread["reason"] != "missing"
        job["gaps"].append(JobGap(topic=topic, why=unread["detail"], required=required))
    if len(tries) > 1:
        job["tries"] = tries
        others = [
            f"{number} ({each['state']} on {each['nodes']})"
            for number, each in enumerate(tries, start=1)
            if each != chosen
        ]
        topic = f"the requeued job's other tries (this is try {tries.index(chosen) + 1} of {len(tries)})"
        why = f"fabric_job_try picks one of {', '.join(others[-_MOST_PROBLEMS:])}"
        job["gaps"].append(JobGap(topic=topic, why=why, required=False))
    return chosen


def read(job: JobEvidence, settings: Settings, pods: Sequence[Pod] = ()) -> None:
    """Logs first, since they may name the nodes."""
    job["declared_nodes"] = bool(job["nodes"])
    _read_logs(job, settings, pods)
    job["nodes"] = job["nodes"] or nodes_in_logs(job)
    if files := _files(settings, "fabric_inspector_files"):
        blocks = log_files.Blocks(_most_bytes(settings))
        job["bandwidth"] = read_inspector(files, blocks)
        empty = (
            [] if job["bandwidth"] else ["no data: fabric_inspector_files contain no record of a collective"]
        )
        add_gaps(job, _BANDWIDTH, [*blocks.problems, *empty])
    if server := _prometheus(settings):
        _read_metrics(job, settings, server, bool(files))
    elif not files:
        why = "give fabric_prometheus_url or fabric_inspector_files"
        job["gaps"].append(JobGap(topic=_BANDWIDTH, why=why, required=bool(job["wishes"]["expected_busbw"])))


def _read_logs(job: JobEvidence, settings: Settings, pods: Sequence[Pod]) -> None:
    files, slurm, patterns = _files(settings, "fabric_job_logs"), job["slurm"], _patterns(settings)
    if not files and slurm and not job["simulated"] and settings["fabric_scheduler_host"] == "localhost":
        files = [
            Path(name) for name in slurm["output_files"] if os.path.isfile(name) and os.access(name, os.R_OK)
        ]
    if not files and not pods:
        job["gaps"].append(JobGap(topic=LOGS, why="give fabric_job_logs", required=any(patterns)))
        return
    blocks = log_files.Blocks(_most_bytes(settings))
    of_pods = kubernetes.logs(pods, settings["fabric_command_timeout"], blocks.problems)
    sources = blocks.opened(files) if files else itertools.starmap(log_files.Source, of_pods)
    is_dated = pods or (slurm and slurm["start"])
    logs = job["logs"] = read_logs(sources, blocks, patterns, sum(window(job)) / 2 if is_dated else None)
    if pods:
        job_pods.onto_nodes(logs, pods)
    add_gaps(job, LOGS, blocks.problems)
    if patterns.step and not logs["steps"]:
        add_gaps(job, _STEPS, ["fabric_step_time_pattern finds no number in the logs"])


def _read_metrics(job: JobEvidence, settings: Settings, server: Prometheus, have_bandwidth: bool) -> None:
    number = job["slurm"]["id"] if job["slurm"] else job["id"]
    metrics = Metrics(server, _labels(settings), number, job["nodes"], *window(job))

    def attempt(topic: str, query: Callable[[], T], named: bool = True) -> T | None:
        try:
            return query()
        except NotRead as problem:
            required = named or problem.reason != "missing"
            job["gaps"].append(JobGap(topic=topic, why=str(problem), required=required))
            return None

    if not have_bandwidth:
        job["bandwidth"] = attempt(_BANDWIDTH, lambda: metrics.bandwidth(settings["fabric_bandwidth_metric"]))
    if step_metric := (settings["fabric_step_time_metric"] or "").strip():
        job["steps"] = attempt(_STEPS, lambda: metrics.steps(step_metric))
    xids = attempt("DCGM's Xids", metrics.xids, named=False)
    slowed = attempt("DCGM's clock events", metrics.clock_events)
    if slowed is not None:
        attempt("DCGM's clock events", metrics.require_clock_events, named=False)
    job["dcgm"] = [*(xids or []), *(slowed or [])]
