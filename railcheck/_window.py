"""A repair window: runs of repair_node for a runbook's nodes, until they are done or its time is up."""

from __future__ import annotations

import contextlib
import os
import queue
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ansible_collections.railcheck.fabric.plugins.plugin_utils._repair.order_ids import is_id_of

from . import _reporting, _runbook, _status
from ._playbook import Playbooks
from ._results import NodeResult, Summary, WindowError, not_started
from ._schedule import Schedule
from ._text import lines_about
from ._window_state import LastRun, Report, WindowState

Progress = Callable[[str, str], None]
_Settings = Mapping[str, dict[str, Any]]  # By node.

_TICK_SECONDS = 0.25
_READERS = 4
_PLAN = {"fabric_confirm": False}
_STATUS = {"fabric_repair_action": "status"}


class _Runs:
    """Playbooks in threads. Their progress and results are handed to the thread that asks."""

    def __init__(self, playbooks: Playbooks, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self._playbooks, self._pool, self._progress = playbooks, pool, progress
        self._lines: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self.running: dict[str, Future[NodeResult | None]] = {}

    def start(self, node: str, settings: dict[str, Any]) -> None:
        def say(line: str) -> None:
            self._lines.put((node, line))

        self.running[node] = self._pool.submit(self._playbooks.run, node, settings, say)

    def ended(self) -> Iterator[NodeResult]:
        """After a short wait. A run that was cut has no result, and stays in `running`."""
        time.sleep(_TICK_SECONDS)
        results = [run.result() for run in self.running.values() if run.done() and not run.cancelled()]
        while not self._lines.empty():
            self._progress(*self._lines.get())
        for result in filter(None, results):
            del self.running[result.node]
            yield result

    def cut(self) -> None:
        self._playbooks.cut()
        self._pool.shutdown(cancel_futures=True)


class Window:
    """The window that a runbook describes. `progress` is called with a node's name and a line about it."""

    def __init__(self, runbook: str | os.PathLike[str], progress: Progress | None = None) -> None:
        self._runbook = _runbook.read(Path(runbook), time.time())
        self._window_state = WindowState(self._runbook.path)
        self._progress = progress or (lambda node, line: None)
        self._repairs_before: dict[str, str | None] = {}
        self._stopping = False

    @property
    def ends(self) -> datetime:
        """The runbook's end, as it was read."""
        return self._runbook.ends

    def run(self, *, confirm: bool = False, wait: bool = True) -> Summary:
        """Without `confirm`, the plans. Without `wait`, it returns once every repair has to wait."""
        self._stopping = False
        if confirm is not True:
            return self._summary(self._each(dict.fromkeys(self._runbook.nodes, _PLAN)))
        with self._window_state.alone():
            self._outlive_earlier_playbooks()
            statuses = self._each(dict.fromkeys(self._runbook.nodes, _STATUS))
            if self._stopping:
                return self._summary(statuses)
            _refuse_unreadable(statuses)
            schedule = Schedule(statuses.values(), self._runbook.at_once, self._runbook.retry_seconds)
            self._repairs_before = {
                node: None if each.open else each.repair for node, each in statuses.items()
            }
            self._work(schedule, wait)
            return self._summary(schedule.results)

    def status(self) -> Summary:
        """What the journals and this window's runs say of the runbook's nodes. No node is touched."""
        self._stopping = False
        statuses = self._each(dict.fromkeys(self._runbook.nodes, _STATUS))
        runs = {
            n: run
            for n, run in self._window_state.last_runs().items()
            if run["ends"] == self.ends.timestamp()
        }
        results = {node: _status.in_a_window(status, runs.get(node)) for node, status in statuses.items()}
        return replace(self._summary(results), is_a_status=True)

    def report(
        self, order: str, *, declined: bool = False, by: str = "", note: str = "", instead: Sequence[str] = ()
    ) -> NodeResult:
        """Say that an open work order was carried out, or cannot be. The window then acts on it."""
        details, said = _reporting.details(by, note, instead), "declined" if declined else "done"
        status = self._with_order(order.strip())
        self._window_state.file(status.node, _order_of(status) or "", said, details)
        return replace(status, reported=said)

    def bundle(self, node: str, *, repair: str = "", bug_report: bool = False) -> NodeResult:
        """For any node of the inventory. `bug_report` is the consent to run nvidia-bug-report.sh on it."""
        self._stopping = False
        settings = {"fabric_repair_action": "bundle", "fabric_bundle_repair": repair}
        consent = dict.fromkeys(("fabric_bug_report", "fabric_confirm"), bug_report is True)
        result = self._each({node.strip(): settings | consent})[node.strip()]
        if not result.bundle:
            raise WindowError(f"{node}: {result.summary}")
        return replace(result, outcome="done")

    def _with_order(self, typed: str) -> NodeResult:
        """Each status costs a playbook, so the nodes that are likely to have it are asked first."""
        nodes, runs = self._runbook.nodes, self._window_state.last_runs()
        named = [node for node in nodes if typed.startswith(f"{node}-")]
        likely = [node for node in nodes if node in runs and is_id_of(typed, runs[node]["order"] or "")]
        statuses = self._each(dict.fromkeys(named or likely, _STATUS))
        if not named and not _reporting.with_order(typed, statuses.values()):
            statuses |= self._each({node: _STATUS for node in nodes if node not in statuses})
        if found := _reporting.with_order(typed, statuses.values()):
            return found
        _refuse_unreadable(statuses)
        raise _reporting.unknown_order(typed, statuses.values())

    def stop(self) -> None:
        """Interrupt `run` or `status`, from another thread or a signal handler."""
        self._stopping = True

    @contextlib.contextmanager
    def _runs(self, most: int, acting: bool) -> Iterator[_Runs]:
        lock_file = self._window_state.playbooks_lock if acting else None
        with contextlib.closing(Playbooks(self._runbook, lock_file)) as playbooks:
            runs = _Runs(playbooks, ThreadPoolExecutor(most), self._progress)
            try:
                yield runs
            finally:
                runs.cut()

    def _each(self, settings: _Settings, acting: bool = False) -> dict[str, NodeResult]:
        """One run for each of these nodes. Those that act are the clean-up of a stop, and ignore it."""
        results = {node: not_started(node) for node in settings}
        with self._runs(_READERS, acting) as runs:
            for node, theirs in settings.items():
                runs.start(node, theirs)
            while runs.running and (acting or not self._stopping):
                results |= {result.node: result for result in runs.ended()}
        return results

    def _outlive_earlier_playbooks(self) -> None:
        if self._window_state.has_playbooks():
            self._progress("", "Waiting for the playbooks of an earlier run to end")
        while self._window_state.has_playbooks() and not self._stopping:
            time.sleep(_TICK_SECONDS)

    def _work(self, schedule: Schedule, wait: bool) -> None:
        sent: dict[str, Report | None] = {}
        with self._runs(self._runbook.at_once, acting=True) as runs:
            while not self._stopping:
                reports, is_open = self._reports(schedule.results), time.time() < self.ends.timestamp()
                news = [node for node, report in reports.items() if report != sent.get(node)]
                for node in schedule.start(time.time(), news) if is_open else ():
                    sent[node] = reports.get(node)
                    runs.start(node, _settings(schedule.results[node], self.ends, sent[node]))
                if not runs.running and not (wait and is_open and schedule.has_work):
                    return
                for result in runs.ended():
                    self._take(schedule, result, sent[result.node])
        self._clean_up(schedule, list(runs.running))

    def _take(self, schedule: Schedule, result: NodeResult, report: Report | None) -> None:
        before, result = schedule.results[result.node], schedule.finish(result, time.time())
        self._remember(result)
        # A run that stopped before the order has not taken the report up.
        if report and (_order_of(result) != report.order or result.waiting_for == "hands"):
            self._window_state.discard(report)
        if (result.outcome, result.summary) != (before.outcome, before.summary):
            for line in lines_about(result):
                self._progress(result.node, line)

    def _remember(self, result: NodeResult) -> None:
        self._window_state.remember(
            LastRun(
                node=result.node,
                ends=self.ends.timestamp(),
                outcome=result.outcome,
                summary=result.summary,
                repair_before=self._repairs_before[result.node],
                order=_order_of(result),
            )
        )

    def _clean_up(self, schedule: Schedule, nodes: list[str]) -> None:
        """A run whose window is over starts nothing, and lets go of the partners that a killed one held."""
        self._progress("", "Stopping, and releasing the partner nodes")
        over = {**_settings(None, datetime.now(timezone.utc), None), "fabric_repair_action": "continue"}
        for result in self._each(dict.fromkeys(nodes, over), acting=True).values():
            cut = replace(result, summary="It was interrupted.", waiting_for="run")
            # One that had not opened its repair yet is refused, and stays queued.
            if result.outcome != "refused" or result.waiting_for:
                self._remember(
                    schedule.finish(cut if result.waiting_for == "window" else result, time.time())
                )

    def _reports(self, results: Mapping[str, NodeResult]) -> dict[str, Report]:
        """The last word on each node's open order."""
        orders = {node: _order_of(result) for node, result in results.items()}
        return {
            report.node: report
            for report in self._window_state.reports()
            if orders.get(report.node) == report.order
        }

    def _summary(self, results: Mapping[str, NodeResult]) -> Summary:
        said = {node: report.said for node, report in self._reports(results).items()}
        nodes = (
            replace(result, reported=said.get(node, result.reported)) for node, result in results.items()
        )
        return Summary(tuple(nodes), self.ends, self._stopping)


def _order_of(result: NodeResult) -> str | None:
    return str(result.order["id"]) if result.order else None


def _settings(last: NodeResult | None, ends: datetime, report: Report | None) -> dict[str, Any]:
    said = {report.said: report.order, **report.details} if report else {}
    return {
        "fabric_confirm": True,
        # A repair that somebody abandons between two runs is not opened again.
        "fabric_repair_action": "continue" if last and last.open else "repair",
        "fabric_window_end": ends.astimezone(timezone.utc).isoformat(timespec="seconds"),
        **{f"fabric_step_{key}": value for key, value in said.items()},
    }


def _refuse_unreadable(statuses: Mapping[str, NodeResult]) -> None:
    """A wrong name or setting stops the window before any node is changed."""
    for status in (status for status in statuses.values() if status.outcome in ("refused", "failed")):
        raise WindowError(f"{status.node}: {status.summary}")
