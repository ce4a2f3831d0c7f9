"""A job on Kubernetes: its pods' logs and endings as evidence, under the names of their nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...module_utils._probe import NotRead
from ...module_utils._text import quoted
from .._model.errors import InputError
from .._sources import pods as kubernetes
from .._sources.pods import Pod
from .._triage.evidence import Event, JobEvidence, JobGap, Logs, event
from .._triage.placement import short
from .._triage.signatures import refined
from .._triage.streams import add_gaps
from .job_names import merged
from .settings import Settings

_PODS, _SOURCE = "the job's pods", "Kubernetes"
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_DISRUPTIONS = {
    "PreemptionByScheduler": "preempted",
    "Preempting": "preempted",
    "DeadlineExceeded": "time_limit",
}


def asked_for(settings: Settings) -> tuple[str | None, str | None, str | None]:
    """The namespace, the name and the selector."""
    namespace, name, selector = (
        (settings[f"fabric_job_{key}"] or "").strip() or None for key in ("namespace", "name", "selector")
    )
    for key, value in (("namespace", namespace), ("name", name)):
        if value and not _NAME.fullmatch(value):
            raise InputError(f"fabric_job_{key} must be a name such as llama-70b, and is {value!r}")
    if namespace and not (name or selector):
        raise InputError("fabric_job_namespace needs fabric_job_name or fabric_job_selector")
    if (name or selector) and (settings["fabric_job_id"] or "").strip():
        raise InputError(
            "fabric_job_id is for Slurm, and fabric_job_name and fabric_job_selector for Kubernetes"
        )
    return namespace, name, selector


def _workers(pods: Sequence[Pod]) -> list[Pod]:
    """A launcher has no GPU, and its node is no part of the fabric."""
    return [pod for pod in pods if pod.has_gpus] or list(pods)


def place(job: JobEvidence, settings: Settings) -> list[Pod]:
    """Where and since when the job ran. There are no pods if the settings name none."""
    namespace, name, selector = asked_for(settings)
    if not (name or selector):
        return []
    try:
        pods = kubernetes.find(namespace, name, selector, settings["fabric_command_timeout"])
    except NotRead as problem:
        add_gaps(job, _PODS, [f"{problem}{' on the controller' * (problem.reason == 'missing')}"])
        return []
    if not pods:
        where = f"the namespace {namespace}" if namespace else "kubectl's namespace"
        advice = "if they were deleted, give fabric_job_logs and fabric_job_nodes"
        add_gaps(job, _PODS, [f"{where} has no pod of {name or selector}: {advice}"])
        return []
    add_gaps(job, _PODS, [f"{pod.name} has not started: {pod.waiting}" for pod in pods if pod.waiting])
    job["nodes"] = job["nodes"] or list(dict.fromkeys(pod.node for pod in _workers(pods) if pod.node))
    if (created := pods[0].created) and created < job["time"]:
        job["wishes"]["hours"] = (job["time"] - created) / 3600
    return pods


def can_be_watched(job: JobEvidence, pods: Sequence[Pod]) -> bool:
    """NCCL's RAS listens on the loopback address, which a node shares only with pods in its own network."""
    running = [pod for pod in _workers(pods) if pod.phase == "Running"]
    if apart := next((pod for pod in running if pod.hostname), None):
        why = (
            f"its pods have their own network: run kubectl exec -n {apart.namespace} {apart.name} -- ncclras"
        )
        job["gaps"].append(JobGap(topic="whether the job hangs", why=why, required=False))
    return bool(running and not apart)


def onto_nodes(logs: Logs, pods: Sequence[Pod]) -> None:
    """NCCL names a pod where it would name a node. A retry can bring one name to two nodes, so a pod's own
    log counts first, and then the latest pod."""
    nodes = {pod.hostname: pod.node for pod in pods if pod.hostname and pod.node}
    writers = {pod.log_name(life): pod for pod in _workers(pods) for life in pod.lives}

    def node_of(name: str) -> str:
        return nodes.get(name) or nodes.get(short(name), name)

    for found in logs["events"]:
        writer, host = writers.get(found["file"] or ""), found["host"]
        own = writer and (not host or short(host) == writer.hostname)
        found["host"] = writer.node if writer and own else host and node_of(host)
    logs["hosts"] = merged(logs["hosts"], node_of)
    logs["ranks"] = merged(logs["ranks"], node_of)
    logs["settings"] = merged(logs["settings"], node_of)
    logs["partly_direct"] = sorted({*map(node_of, logs.get("partly_direct", []))})
    logs["addresses"] = {
        **{address: pod.node for pod in pods if pod.node for address in pod.addresses},
        **{address: node_of(host) for address, host in logs["addresses"].items()},
        **nodes,
    }
    with_errors = {found["file"] for found in logs["events"] if found["kind"] != "wait"}
    of_pods = {pod.log_name(life) for pod in pods for life in pod.lives}
    if with_errors - of_pods:  # Files that were given by hand do not say which pod wrote them.
        with_errors |= of_pods
    logs["events"] += [found for pod in pods for found in _endings(pod, with_errors)]


def _endings(pod: Pod, with_errors: set[str | None]) -> Iterator[Event]:
    """What no log shows, such as a kill for lack of memory."""
    for life in pod.lives:
        if not (ending := life.ending) or not ending.exit_code:
            continue
        details = {"code": str(ending.exit_code)}
        kind = "host_oom" if ending.reason == "OOMKilled" else refined("exit", details)
        # Its log says why, and it may be a victim. One that Kubernetes has ended is killed in the end.
        if (kind == "exit" and pod.log_name(life) in with_errors) or (pod.disruption and kind != "host_oom"):
            kind = "ended"
        text = f"{life.container} in the pod {pod.name} ended as {ending.reason} ({ending.exit_code})"
        yield event(kind, _SOURCE, text, ending.time, host=pod.node, details=details)
    if (end := pod.disruption) and pod.phase != "Succeeded":
        text = quoted(f"the pod {pod.name} was ended as {end.reason}: {end.message}".rstrip(": "), 400)
        known = "host_oom" if "low on resource: memory" in end.message else _DISRUPTIONS.get(end.reason)
        for kind in [known] if known else ["error", "ended"]:
            yield event(kind, _SOURCE, text, end.time, host=pod.node, details={"subsystem": _SOURCE})
