"""A graded trial in words, and what its symptom points to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ...module_utils._tools.dcgm import DcgmResult
from .._model.load.grading import Graded
from .._model.load.trial import Case, Trial
from .._node.finding import Finding
from .._node.registry import Problem, fail, warn
from .._node.wording import counted

_FALLEN, _COLLAPSED = 0.8, 0.5  # Of the best result at a smaller size.
_FOR_NVLINKS_DOWN = (
    "See with nvidia-smi nvlink -s whether this GPU should have NVLinks: a PCIe card without a bridge has "
    "none, and is not faulty. If it should, drain the node and reset its GPUs."
)
NOT_EVERY_TIME = ", but not every time"


def worst(evidence: Sequence[Graded]) -> Graded:
    def badness(each: Graded) -> tuple[bool, bool, float]:
        trial, sign = each.trial, 1 if each.trial.case.kind == "write_lat" else -1
        return bool(trial.wrong_values), each.status == "slow", sign * (trial.value or 0)

    return max(evidence, key=badness)


def reference(graded: Graded) -> float | None:
    series = graded.series
    by_floor = graded.below_floor and not series.all_slow
    if graded.below_floor and series.is_agreed:
        return rounded(series.floor)
    return rounded((series.baseline or series.limits.expected or series.floor) if by_floor else series.median)


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def result(graded: Graded, by_floor: bool | None = None) -> str:
    """`ib_write_bw in host memory gives 196 Gb/s, expected at least 360 for this hardware (z -48)`"""
    trial, series = graded.trial, graded.series
    title = trial.case.title
    if trial.wrong_values:
        return f"{title} gives {counted(trial.wrong_values, 'wrong value')}"
    if trial.problem or trial.value is None:
        return f"{title} gives no result: {trial.problem['detail'] if trial.problem else 'none was printed'}"
    if graded.below_floor and (by_floor or not series.all_slow):
        basis = f"by the baseline of {series.baseline:g}" if series.baseline else "for this hardware"
        basis = "by the acceptance criteria" if series.is_agreed else basis
        wanted = f"at {'most' if trial.case.kind == 'write_lat' else 'least'} {series.floor:.4g} {basis}"
    else:
        wanted = f"about {series.median or 0:.4g} like its peers"
    score = f" (z {graded.z:.1f})" if graded.z is not None and not by_floor else ""
    return f"{title} gives {trial.value:.4g} {trial.case.unit}, expected {wanted}{score}"


def peak(trial: Trial) -> float:
    return max((busbw for _, busbw in trial.curve or []), default=0)


def has_fallen(trial: Trial) -> bool:
    return (trial.value or 0) < _FALLEN * peak(trial)


def has_collapsed(trial: Trial) -> bool:
    return (trial.value or 0) < _COLLAPSED * peak(trial)


def symptom(graded: Graded) -> tuple[str, str]:
    """The cause and the words for a slow collective that no test has narrowed down."""
    trial, series = graded.trial, graded.series
    expected = series.baseline or series.limits.expected or series.floor or series.median
    share = (trial.value or 0) / (expected or 1)
    if share < 0.05:
        return "socket_transport", f"{share:.0%} of what is expected, which is typical of TCP"
    if has_fallen(trial):
        return "bandwidth_limit", f"it reaches {peak(trial):.4g} at a smaller size and then falls"
    if 0.4 <= share <= 0.6:
        return "about_half_speed", f"{share:.0%} of what is expected"
    return "bandwidth_limit", f"{share:.0%} of what is expected"


def aspect_of(case: Case, *more: str) -> str:
    """The part of a finding's id that tells its test."""
    return "-".join(
        str(part) for part in (case.kind, case.scope, case.memory, case.rail, *more) if part is not None
    )


def lacked_by(finding: Finding, trial: Trial) -> float | None:
    """What its peers gave, if this is the finding's test and the result is nearer to the finding's.
    A floor cannot tell that, and a node that is tested with few others has no peers to fall short of."""
    case, peers, observed = trial.case, finding.get("peers"), finding["observed"]
    if case.scope not in ("node", "pair") or f":{aspect_of(case)}-" not in finding["id"]:
        return None
    if trial.value is None or not peers or not isinstance(observed, int | float):
        return None
    return peers if abs(trial.value - observed) < abs(trial.value - peers) else None


def dcgm_problem(test: DcgmResult, **place: Any) -> Problem:
    """For a test that warns or fails."""
    summary = f"DCGM's test {test['test']} {test['status']}s: {test['message'] or 'no message'}"
    if test["status"] == "warn":
        return warn("gpu_unclassified_error", summary, "pass", "warn", aspect=test["test"], **place)
    cause = "dcgm_configuration" if test["configuration"] else "gpu_diagnostic_failed"
    if re.search(r"NvLink link \d+ is currently down", summary, re.I):
        place["next_step"] = _FOR_NVLINKS_DOWN
    return fail(cause, summary, "pass", "fail", aspect=test["test"], **place)
