"""The `fabric_` variables of a repair, and what validations have found on its node."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Container
from pathlib import Path
from typing import Any

from .._compliance.summary import Known, diagnoses_of, worst
from .._compliance.tracking import slow_tests
from .._model import window_end
from .._model.errors import InputError
from .._model.files import NewerFormat
from .._model.load.analysis import Analysis
from .._model.load.grading import Standard
from .._model.load.trial import case_from_json
from .._model.run_folder import RunFolder
from .._node.wording import time_of
from .._repair.context import EarlierRun, RepairOptions
from .._reports.report import Report
from .._sources.azure import RESOURCE_ID
from .settings import Settings

_GONE_AFTER_AN_AWX_JOB = ("/runner", "/tmp", "/home/runner")


def options(settings: Settings) -> RepairOptions:
    given: dict[str, Any] = {
        field.name: settings[f"fabric_{field.name}"] for field in dataclasses.fields(RepairOptions)
    }
    given |= {
        key: (given[key] or "").strip() or None
        for key in ("node", "step_done", "step_declined", "repair_reason", "state_host", "window_end")
    }
    given["bundle_repair"] = (given["bundle_repair"] or "").strip() or None
    given |= {key: " ".join((given[key] or "").split()) or None for key in ("step_by", "step_note")}
    given["window_end"] = given["window_end"] and window_end.exact(given["window_end"], "fabric_window_end")
    if not given["state_host"]:
        given["state_dir"] = os.path.abspath(os.path.expanduser(given["state_dir"]))
    return RepairOptions(**given)


def _is_gone_after_a_job(folder: str) -> bool:
    return any(map(Path(folder).absolute().is_relative_to, [Path.cwd(), *map(Path, _GONE_AFTER_AN_AWX_JOB)]))


def refuse_a_passing_journal(ours: RepairOptions, under_awx: bool) -> None:
    if under_awx and not ours.state_host and _is_gone_after_a_job(ours.state_dir):
        raise InputError(
            f"The journal would be kept in {ours.state_dir}, which is gone when this AWX job ends. "
            "Set fabric_state_host, or point fabric_state_dir at a folder that is mounted into the job."
        )


def is_under_awx(variables: Container[str]) -> bool:
    return "awx_job_id" in variables or "tower_job_id" in variables or "AWX_PRIVATE_DATA_DIR" in os.environ


def refuse_mistakes(settings: Settings, under_awx: bool, simulated: bool) -> None:
    ours = options(settings)
    refuse_a_passing_journal(ours, under_awx)
    is_kept = settings["fabric_history_host"] or not _is_gone_after_a_job(settings["fabric_output_dir"])
    if under_awx and ours.repair_action == "bundle" and not is_kept:
        raise InputError(
            "The bundle would be gone when this AWX job ends. Set fabric_history_host, "
            "or point fabric_output_dir at a folder that is mounted into the job."
        )
    if not ours.azure_report:
        return
    token = (settings["fabric_azure_token"] or "").strip()
    is_a_token = token.isascii() and len(token.split()) == 1
    if not is_a_token or not RESOURCE_ID.fullmatch(ours.azure_resource_id or ""):
        raise InputError(
            "fabric_azure_report needs fabric_azure_token, and fabric_azure_resource_id as /subscriptions/..."
        )
    if simulated and "azure" in settings["fabric_azure_url"]:
        raise InputError("A drill files no report with Azure. Unset fabric_azure_report.")


def open_on(node: str, known: Known) -> EarlierRun:
    records = worst(known["open"]).values()
    own = [each for each in records if each["finding"]["host"] == node]
    diagnoses = (each for each in diagnoses_of(records) if each["cause"] != "open_from_before")
    return EarlierRun(
        diagnoses=[each for each in diagnoses if node in each["hosts"]],
        findings=[each["finding"] for each in own],
        slow_cases=list(dict.fromkeys(case_from_json(test) for each in own for test in each["tests"])),
        time=max(
            (time_of(each["last_seen"]) for each in own if each["finding"]["status"] == "fail"), default=0
        ),
    )


def in_run(run: RunFolder, node: str, simulated: bool, standard: Standard) -> EarlierRun | None:
    try:
        report = run.load("report", Report)
    except NewerFormat:
        raise
    except InputError:
        return None
    if not report or not report["started"] or report["simulated"] != simulated:
        return None
    return in_report(report, run.analysis(standard), node)


def in_report(report: Report, analysis: Analysis | None, node: str) -> EarlierRun:
    findings = [finding for finding in report["findings"] if finding["host"] == node]
    return EarlierRun(
        diagnoses=[diagnosis for diagnosis in report["diagnoses"] if node in diagnosis["hosts"]],
        findings=findings,
        slow_cases=list(map(case_from_json, slow_tests(analysis, node))),
        time=time_of(report["started"] or ""),
    )
