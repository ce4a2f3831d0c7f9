"""What only AMD's GPUs have: bad pages, XGMI, and amdgpu's lines in the kernel's log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....module_utils._tools.kernel_log import KernelEvent
from ....module_utils._tools.nvidia_smi import Gpu
from ....module_utils._vendors import amd
from ..advice.amd import CAUSES, STEPS
from ..causes import STEPS_BY_MAKER
from ..ends import address_end
from ..finding import Status
from ..node import Node
from ..norms import trait
from ..registry import PASS, Problem, Results, check, fail, not_installed, or_pass, unread, warn
from ..wording import counted
from .kernel_events import events_of, is_recent, latest, when

STEPS_BY_MAKER[amd.GPU.name] = STEPS
_NEAR_THE_THRESHOLD = 0.9  # From here on the driver warns too.
_LEAST_FOR_A_MAJORITY = 3
_RESET_SECONDS = 120


class _Meaning(NamedTuple):
    status: Status
    cause: str
    words: str


_LOGGED = {
    "gpu_off_the_bus": _Meaning("fail", "gpu_lost", "that it has lost the GPU from the bus"),
    "gpu_not_started": _Meaning("fail", "gpu_lost", "that it could not start the GPU"),
    "gpu_bad_page_limit": _Meaning("fail", "gpu_memory_worn", "more bad pages than its threshold"),
    "gpu_uncorrectable": _Meaning("fail", "gpu_memory_error", "an uncorrectable error"),
    "xgmi_error": _Meaning("fail", "xgmi_errors", "an uncorrectable XGMI error"),
    "gpu_fatal_error": _Meaning("fail", "gpu_needs_reset", "a fatal hardware error"),
    "gpu_reset_failed": _Meaning("fail", "gpu_needs_reset", "a GPU reset that failed"),
    "gpu_reset": _Meaning("fail", "gpu_needs_reset", "a GPU reset that it did not finish"),
    "gpu_too_hot": _Meaning("fail", "gpu_overheating", "a critical temperature"),
    "gpu_throttled": _Meaning("warn", "gpu_overheating", "that the GPU is throttled"),
    "gpu_deferred": _Meaning("warn", "gpu_memory_wearing", "a deferred error"),
    "gpu_correctable": _Meaning("warn", "gpu_memory_wearing", "a corrected error"),
    "gpu_page_fault": _Meaning("warn", "application_error", "a page fault"),
}
# A job that hangs a GPU causes one too.
_RECOVERED = _Meaning("warn", "gpu_needs_reset", "a GPU reset that succeeded")
# A reset ends the job, so an epilog looks while it is still going on.
_RESETTING = _Meaning("warn", "gpu_needs_reset", "a GPU reset that is still going on")


@check(
    "gpu.amdgpu_log",
    on="node",
    about="gpu",
    needs=["kernel_log"],
    seen="until_reset",
    rules_out_for_job="errors in amdgpu's log",
    covers="amdgpu's errors",
    causes=CAUSES,
)
def amdgpu_log(node: Node) -> Results:
    """amdgpu has logged no uncorrectable error, lost GPU, critical temperature, unfinished or failed reset,
    or too many bad pages. Each fails until the node has rebooted or its repair is verified. Corrected and
    deferred errors, throttling, a reset that succeeded and an application's page fault warn for 24 hours.
    A reset has two minutes to finish."""
    if node.gpu_vendor is amd.GPU and node.facts["kernel_log"] is not None:
        yield from or_pass(logged_problems(node))


def logged_problems(node: Node) -> list[Problem]:
    problems = []
    for event in events_of(node, *_LOGGED):
        meaning = _meaning(node, event, node.facts["kernel_log"] or [])
        if meaning.status == "fail" or is_recent(node, latest(event)):
            report, summary = fail if meaning.status == "fail" else warn, f"amdgpu logged {meaning.words}"
            details = {
                "aspect": event["kind"],
                "where": address_end(node, event["pci"]),
                "time": latest(event),
            }
            problems.append(
                report(meaning.cause, f"{summary} {when(event)}", "no error", event["text"], **details)
            )
    return problems


def _meaning(node: Node, event: KernelEvent, log: Sequence[KernelEvent]) -> _Meaning:
    if event["kind"] == "gpu_reset":
        if _has_recovered(event, log):
            return _RECOVERED
        if (began := latest(event)) and 0 <= node.facts["host"]["time"] - began < _RESET_SECONDS:
            return _RESETTING
    return _LOGGED[event["kind"]]


def ends_a_job_as(node: Node, event: KernelEvent, log: Sequence[KernelEvent]) -> str | None:
    """The cause of a job's failure that this event of the log can be, for a triage."""
    if node.gpu_vendor is not amd.GPU or event["kind"] not in _LOGGED:
        return None
    meaning = _meaning(node, event, log)
    if meaning in (_RECOVERED, _RESETTING):
        return "hip_error"
    return meaning.cause if meaning.status == "fail" or meaning.cause == "application_error" else None


def cause_by_one_line(kind: str) -> str | None:
    """The same for a line in a job's own log, which does not show how a reset ended."""
    meaning = _LOGGED.get(kind)
    if not meaning or (meaning.status != "fail" and meaning.cause != "application_error"):
        return None
    return "hip_error" if kind == "gpu_reset" else meaning.cause


def _has_recovered(event: KernelEvent, log: Sequence[KernelEvent]) -> bool:
    return any(
        max(done["times"]) >= max(event["times"])
        if done["times"] and event["times"]
        else done["count"] >= event["count"]
        for done in log
        if done["kind"] == "gpu_reset_done" and done["pci"] == event["pci"]
    )


@check(
    "gpu.ras",
    on="gpu",
    about="gpu",
    needs=["gpu_memory"],
    covers="deferred errors",
    in_lines=r"total_deferred_count\W+[1-9]",
)
def ras(node: Node, gpu: Gpu) -> Results:
    """An AMD GPU shows its error counts, or the run is incomplete. A deferred error, which is bad data that
    nothing has read, warns. `gpu.ecc` judges the uncorrectable ones."""
    if "amd" not in gpu:
        return
    if gpu["ecc"]["volatile_uncorrectable"] is None:
        yield unread("ECC", "gpu_memory", None, "amd-smi gave no error counts, as in a virtual machine")
    elif errors := gpu["amd"]["deferred_errors"]:
        summary = f"it has had {counted(errors, 'deferred error')} since the driver was loaded, expected 0"
        yield warn("gpu_memory_wearing", summary, 0, errors)
    elif errors == 0:
        yield PASS


@check(
    "gpu.bad_pages",
    on="gpu",
    about="gpu",
    needs=["gpu_memory"],
    covers="bad pages",
    in_lines=r"pending|un_res|page_address|bad_page_threshold",
)
def bad_pages(node: Node, gpu: Gpu) -> Results:
    """No bad page of an AMD GPU is still in use, and no more are retired than the driver's threshold; either
    fails. From 90% of the threshold it warns. Fewer retired pages pass."""
    if "amd" not in gpu:
        return
    pages = gpu["amd"]["bad_pages"]
    retired, most = pages["retired"] or 0, pages["threshold"]
    count = f"it has retired {counted(retired, 'bad page')}, and the driver's threshold is {most}"
    if most and retired > most:
        yield fail("gpu_memory_worn", count, most, retired)
    elif in_use := (pages["pending"] or 0) + (pages["unreservable"] or 0):
        yield fail(
            "gpu_memory_error", f"it has {counted(in_use, 'bad page')} still in use, expected 0", 0, in_use
        )
    elif most and retired >= _NEAR_THE_THRESHOLD * most:
        yield warn("gpu_memory_wearing", count, most, retired)
    elif None in (pages["retired"], pages["pending"], pages["unreservable"]):
        yield unread("bad pages", "gpu_memory", node.gap("bad_pages"), "amd-smi did not list them")
    else:
        yield PASS


@trait("xgmi rates", rank=float)
def _lane_rates(node: Node) -> Iterator[tuple[str | None, float | None]]:
    return ((gpu["name"], gpu["amd"]["xgmi"]["lane_gbps"]) for gpu in node.gpus if "amd" in gpu)


def _should_have_xgmi(node: Node) -> bool:
    """Cards without a profile are bridged in groups or not at all."""
    types = [gpu["amd"]["xgmi"]["type"] for gpu in node.gpus if "amd" in gpu]
    return bool(node.profile) or 2 * types.count("XGMI") > len(types) >= _LEAST_FOR_A_MAJORITY


@check(
    "gpu.xgmi",
    on="gpu",
    about="gpu",
    needs=["xgmi"],
    covers="XGMI links",
    in_lines=r"\bD\b|\bPCIE\b|^GPU\d+\s",
)
def xgmi(node: Node, gpu: Gpu) -> Results:
    """An AMD GPU has an XGMI link up for each other GPU of its board. A link that is down fails, and so does
    reaching the others over PCIe. Too few links that are only disabled warn, as do a lower rate than its
    peers', and any of this in a guest or on a card without a profile."""
    if "amd" not in gpu or len(node.gpu_addresses) == 1:
        return
    own, links = gpu["amd"]["xgmi"], gpu["amd"]["xgmi"]["links"] or []
    up, down = links.count("up"), links.count("down")
    report = fail if _should_have_xgmi(node) and not node.is_a_guest else warn
    expected = min(node.profile.nvlinks, len(node.gpu_addresses) - 1) if node.profile else up + down
    if own["type"] == "PCIE" and _should_have_xgmi(node):
        yield report("xgmi_down", "it reaches the other GPUs over PCIe, expected XGMI", "XGMI", "PCIE")
    elif not node.profile and not up and (own["type"] == "PCIE" or links):
        return
    elif not links or (node.is_a_guest and not up) or (up < expected and not down and "unknown" in links):
        why = "amd-smi gave no link states, which takes ROCm 6.4 and in a guest the host's consent"
        yield unread("XGMI", "xgmi", node.gap("xgmi"), why)
    elif up < expected:
        summary = f"it has {counted(up, 'XGMI link')} up and {down} down, expected {expected} up"
        yield (report if down else warn)("xgmi_down", summary, expected, up)
    else:
        yield _slow_lanes(node, gpu)


def _slow_lanes(node: Node, gpu: Gpu) -> Problem | None:
    """It only warns, since ROCm 6 works this figure out from the PCIe link."""
    rate, best = gpu["amd"]["xgmi"]["lane_gbps"], node.peers.best(_lane_rates, gpu["name"], None)
    if rate and best and rate < best.value:
        summary = f"its XGMI lanes run at {rate:g} Gb/s, expected {best.value:g} {best.basis}"
        return warn("xgmi_down", summary, best.value, rate)
    return PASS


@check(
    "gpu.xgmi_errors",
    on="gpu",
    about="gpu",
    needs=["gpu_memory"],
    covers="XGMI errors",
    in_lines=r"xgmi_wafl|\buncorrectable_count\W+[1-9]",
)
def xgmi_errors(node: Node, gpu: Gpu) -> Results:
    """An AMD GPU's XGMI links have had no uncorrectable error since the driver was loaded. One fails. Where
    they are not counted apart, `gpu.ecc` sees them in the total."""
    errors = gpu["amd"]["xgmi"]["uncorrectable_errors"] if "amd" in gpu else None
    if errors:
        summary = f"it has had {counted(errors, 'uncorrectable XGMI error')} since the driver was loaded"
        yield fail("xgmi_errors", f"{summary}, expected 0", 0, errors)
    elif errors == 0:
        yield PASS


@check("gpu.throttling_readable", on="gpu", about="gpu", needs=["throttling"])
def throttling_readable(node: Node, gpu: Gpu) -> Results:
    """An AMD GPU says what throttles it, for `gpu.clock_events`. One that does not is a warning."""
    if "amd" in gpu:
        why = "amd-smi does not show it before ROCm 6.3, before MI300 or in a guest"
        yield PASS if gpu["clock_events"] is not None else not_installed("GPU throttling", "throttling", why)


@check("host.numa_balancing", on="node", about="host", needs=["settings"])
def numa_balancing(node: Node) -> Results:
    """On a node with AMD's GPUs, the kernel's automatic NUMA balancing is off, as RCCL asks. On warns."""
    stack = node.facts.get("amd")
    if stack and node.gpus and stack["numa_balancing"] is not None:
        summary = "kernel.numa_balancing is on, expected off"
        yield warn("numa_balancing", summary, "off", "on") if stack["numa_balancing"] else PASS
