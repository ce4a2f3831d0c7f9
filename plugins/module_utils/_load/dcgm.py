"""One run of DCGM's diagnostic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._machine import Machine
from .._text import UnreadableOutput
from .._tools import dcgm
from .outcome import Problem, failed, run_gently, transcript, unfinished

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "level": {"type": "int", "default": 3, "choices": [1, 2, 3, 4]},
    "timeout": {"type": "float"},
}
SECONDS_BY_LEVEL = {1: 120.0, 2: 600.0, 3: 2700.0, 4: 14_400.0}


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    seconds = options["timeout"] or SECONDS_BY_LEVEL[options["level"]]
    command = run_gently(machine, ["dcgmi", "diag", "-r", str(options["level"]), "-j"], seconds)
    result: dict[str, Any] = {"changed": False, "diagnostic": None, "command": transcript(command)}
    if command.outcome == "missing":
        detail = "dcgmi is not installed: install datacenter-gpu-manager, and start nvidia-dcgm"
        return {**result, "problem": Problem(reason="missing", detail=detail)}
    try:
        diagnostic = dcgm.parse(command.stdout)
    except UnreadableOutput:
        return {**result, "problem": unfinished(command, "dcgmi") or failed(command, "dcgmi")}
    statuses = {each["status"] for each in diagnostic["results"]}
    # A failed test is a result. Skipped tests are none, and neither is a pass with an error code.
    ran = "fail" in statuses or (
        statuses & {"pass", "warn"} and command.exit_code == 0 and not diagnostic["error"]
    )
    problem = None if ran else failed(command, "dcgmi", diagnostic["error"] or "no test passed or failed")
    return {**result, "diagnostic": diagnostic, "problem": problem}
