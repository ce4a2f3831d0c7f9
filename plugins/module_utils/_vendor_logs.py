"""What a vendor asks for, and a power cycle loses: the whole kernel log, and NVIDIA's bug report."""

from __future__ import annotations

import base64
import gzip
from collections.abc import Mapping
from typing import Any

from ._machine import Machine
from ._probe import NotRead, Probe, file_problem
from ._processes import other_hostname, without_zombies
from ._tools import kernel_log

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "logs": {
        "type": "list",
        "elements": "str",
        "required": True,
        "choices": ["kernel", "kernel-previous-boot", "nvidia-bug-report"],
    },
    "hostname": {"type": "str"},
    "timeout": {"type": "float", "required": True},
}
SCRIPT, FOLDER = "nvidia-bug-report.sh", "/var/lib/railcheck/bug-report"
_MOST_BYTES = 32 * 2**20


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    """Each log has its `content`, gzipped and in base64, or a `problem`. One that is cut short has both."""
    if wrong_machine := other_hostname(machine, options["hostname"]):
        return {"failed": True, "msg": f"nothing was done: {wrong_machine}"}
    probe, is_changing = Probe(machine, options["timeout"]), "nvidia-bug-report" in options["logs"]
    if is_changing and options["check_mode"]:
        return {"failed": True, "msg": f"{SCRIPT} is not run in check mode"}
    if is_changing and (earlier := without_zombies(machine, probe.processes.get(SCRIPT[:15], []))):
        return {"failed": True, "msg": f"an earlier {SCRIPT} (pid {earlier[0]}) is still running"}
    return {"changed": is_changing, "logs": {name: _log(probe, name) for name in options["logs"]}}


def _log(probe: Probe, name: str) -> dict[str, str | None]:
    try:
        if name == "nvidia-bug-report":
            content, problem = _bug_report(probe)
        else:
            text = kernel_log.whole(probe, previous_boot=name != "kernel")
            content, problem = gzip.compress(text.encode(), compresslevel=3), None
    except (NotRead, OSError) as error:
        content, problem = b"", str(file_problem(error) if isinstance(error, OSError) else error)
    return {"content": base64.b64encode(content).decode() or None, "problem": problem}


def _bug_report(probe: Probe) -> tuple[bytes, str | None]:
    """The script adds to its file section by section, so one that hangs has still left something."""
    if not probe.machine.which(SCRIPT):
        raise NotRead("missing", f"{SCRIPT} is not installed")
    if not probe.root:
        raise NotRead("privilege", f"{SCRIPT} needs root")
    probe.output_of("install", "-d", "-m", "700", FOLDER)
    path = f"{FOLDER}/nvidia-bug-report.log"
    _take(probe.machine, path)  # Of a run that was killed.
    try:
        probe.output_of(SCRIPT, "--output-file", path)
        problem = None
    except NotRead as error:
        problem = str(error)
    content = _take(probe.machine, path)
    if len(content) > _MOST_BYTES:
        return content[:_MOST_BYTES], f"it is cut off at {_MOST_BYTES // 2**20} MiB"
    return content, problem or (None if content else f"{SCRIPT} wrote no file")


def _take(machine: Machine, file: str) -> bytes:
    """The script packs it only if gzip is installed."""
    content = b""
    for path, pack in ((file, gzip.compress), (f"{file}.gz", bytes)):
        if (found := machine.load(path)) is not None:
            content = pack(found.encode("latin-1"))
            machine.store(path, None)
    return content
