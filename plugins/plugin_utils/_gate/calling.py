"""One call, from the lock to the drain. It can hang in the kernel, so `program.py` gives it a process."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import suppress

from ...module_utils._formats import too_new
from ...module_utils._gate_files import FORMAT, lock_file, memory_file, name_of, repair_file, state_folder
from .._node.evidence import Observation
from .._node.finding import Finding, verdict
from . import draining
from .callers import Answer, Call, no_answer, summary_of
from .judging import gap_in_the_gate, worst_first
from .looking import look
from .memory import Look, recall

_STATE_OF_A_USER = "~/.local/state/railcheck"
_FOR_LOOKING = 0.7  # Of the time, where a drain may follow.
_POLL_SECONDS = 0.05
_TO_SIGN_SECONDS = 0.5


class _NoAnswer(Exception):
    """The node cannot be judged now, for the reason in the message."""


def answers(call: Call) -> Iterator[Answer]:
    """Each replaces the one before, so that a hung scontrol does not lose the fault that was found."""
    machine, expectations = call.machine, call.expectations
    host, started, gaps = expectations["host"], machine.monotonic(), []
    if call.without_norms:
        gaps.append(gap_in_the_gate(host, "the norms", call.without_norms, "norms_missing"))
    try:
        seen = _look(call, started, gaps)
    except _NoAnswer as why:
        yield no_answer(host, machine.now(), str(why))
        return
    findings = worst_first([*seen["findings"], *gaps])
    answer = Answer(
        format=FORMAT,
        host=host,
        time=round(machine.now(), 3),
        verdict=verdict(findings),
        summary=summary_of(findings, seen["passed"]),
        findings=findings,
        passed=seen["passed"],
        drain=None,
    )
    faults = [
        draining.Fault(each, machine.now() - seen["sure"][each["id"]])
        for each in findings
        if each["id"] in seen["sure"]
    ]
    if not call.drains or answer["verdict"] != "fail":
        yield answer
    elif not expectations["drains"]:
        is_own = name_of(expectations["hostname"]) == call.name
        until = "fabric_gate_drain is set" if is_own else "install_gate has given this node its own norms"
        yield {**answer, "drain": draining.left(f"this gate only reports, until {until}")}
    elif not faults:
        yield {**answer, "drain": draining.left(seen["doubt"] or "")}
    else:
        yield {**answer, "drain": draining.left("Slurm did not answer in time")}
        seconds = max(call.deadline - machine.monotonic(), 1)
        yield {**answer, "drain": draining.drain(machine, expectations, faults, call.slurm_name, seconds)}


def _look(call: Call, started: float, gaps: list[Finding]) -> Look:
    """A call that had to wait takes the look that it waited for."""
    try:
        path = _own_turn(call)
    except OSError as error:
        path = None
        gaps.append(_unsaved(call.expectations["host"], error))
    machine, memory = call.machine, recall(call.files, path or "")
    last, boot_id = memory["look"], machine.read("/proc/sys/kernel/random/boot_id")
    if last and last["boot_id"] == boot_id and started < last["ended"] <= machine.monotonic():
        return last
    seconds = call.deadline - machine.monotonic()
    seconds *= _FOR_LOOKING if call.drains and call.expectations["drains"] else 1
    seen, memory = look(machine, call.expectations, memory, seconds, lambda: _last_repair(call))
    try:
        if path:
            call.files.store(path, json.dumps(memory))
    except OSError as error:
        gaps.append(_unsaved(call.expectations["host"], error))
    return seen


def _unsaved(host: str, error: OSError) -> Finding:
    return gap_in_the_gate(
        host, "the next rise of counters", f"the state cannot be saved: {error}", "not_measured"
    )


def _last_repair(call: Call) -> dict[str, Observation]:
    """To pass over a newer file could drain the node again for what that repair has fixed."""
    path = repair_file(call.state_dir, call.name)
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(call.files.load(path) or "")
        if saved["format"] > FORMAT:
            raise _NoAnswer(f"{too_new(path, saved['format'])}, with install_gate")
        return dict(saved["parts"])
    return {}


def _own_turn(call: Call) -> str:
    """Wait for this node's lock, which ends with the process. Returns where its memory is kept. Only root can
    open root's lock, so that no user can keep the gate from looking."""
    own = os.geteuid() == 0 or os.access(call.state_dir, os.W_OK)
    folder = call.state_dir if own else os.path.expanduser(_STATE_OF_A_USER)
    os.makedirs(state_folder(folder), exist_ok=True)
    lock = os.open(lock_file(folder, call.name), os.O_RDWR | os.O_CREAT, 0o600)
    asked = call.machine.monotonic()
    while not _took(lock):
        now, due = call.machine.monotonic(), os.pread(lock, 32, 0).strip()
        # A call that has only just taken the lock has not replaced the last one's deadline yet.
        if due.isdigit() and now > max(int(due) + 10, asked + _TO_SIGN_SECONDS):
            raise _NoAnswer("an earlier call is stuck in the kernel, so no other is started")
        if now > call.deadline - 0.5:
            raise _NoAnswer("an earlier call has not finished yet")
        call.machine.sleep(_POLL_SECONDS)
    with suppress(OSError):  # A full disk is reported when the memory is saved.
        os.pwrite(lock, f"{int(call.deadline):<32}".encode(), 0)
    return memory_file(folder, call.name)


def _took(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
