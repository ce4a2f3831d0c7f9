"""One run's use of the journals: their lock, new events, the webhook's notices and the metrics."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from ...module_utils._holder import is_alive
from .._benchmarks.decoupling import Loan
from .._planning.waves import CONTROLLER, Call, Plan, Result, ask, time_now
from . import notices
from .context import Context, Stop, journal_call
from .journal import FORMAT, Event, Repair
from .progress import Progress, Request
from .telling import Outbox, tell

# At a time, so that a slow server cannot hold up a repair for long.
_MOST_NOTICES = 20


class Bookkeeper:
    def __init__(self, context: Context, request: Request, progress: Progress) -> None:
        self._given, self._request, self._progress = context, request, progress

    def repairs(self) -> list[Repair]:
        return [Repair(events) for events in self._progress.repairs or []]

    def _journal(self, action: str, **given: Any) -> Plan[Result]:
        call = journal_call(self._given.options, action, holder=self._request.holder, **given)
        result = yield from ask("Reading or writing the journal", call)
        if result.get("failed"):
            raise Stop("failed", result["msg"])
        return result

    def borrow(self, hosts: Sequence[str], most: int | None) -> Plan[Loan]:
        result = yield from self._journal("borrow", hosts=list(hosts), most=most)
        return Loan(result["free"], result["lent"])

    def read_journals(self) -> Plan[None]:
        request, options = self._request, self._given.options
        only_reads = {"status": True, "bundle": not options.bug_report}.get(options.repair_action)
        locking = request.acting and not only_reads
        result = yield from self._journal("lock" if locking else "read")
        holder = result.get("holder")
        # A clock can step, so the lease counts only for a run that cannot be seen.
        if holder and (
            options.take_over or request.is_dead(holder) or (result["expired"] and not is_alive(holder))
        ):
            result = yield from self._journal("lock", in_place_of=holder["id"])
        if holder := result.get("holder"):
            who = f"{holder['user']} on {holder['controller']}"
            raise Stop(
                "refused",
                f"Another run, of {who}, is working on {options.node}. If it is dead, set fabric_take_over.",
                "run",
            )
        self._progress.repairs, self._progress.named = result["repairs"], result["named"]
        self._progress.locked = locking

    def write(self, context: Context, repair: Repair | None, event: Event) -> Plan[None]:
        name = repair.id if repair else event["repair"]
        time = yield from time_now()
        head = {"format": FORMAT, "event": event["event"], "node": context.node, "repair": name, "time": time}
        notice = notices.notice_of(context, repair, event) if repair and self._request.has_a_webhook else None
        told = {"notice": notice} if notice else {}
        rest = {key: value for key, value in event.items() if key != "files"}
        line = json.dumps({**head, "simulated": context.site.simulated, **rest, **told})
        yield from self._journal("append", repair=name, event=line, files=event.get("files"))
        past, so_far = [each.events for each in context.past], repair.events if repair else []
        self._progress.repairs = [*past, [*so_far, json.loads(line)]]
        self._progress.written += 1
        self._progress.has_news |= bool(notice)

    def tell(self, whose: Literal["own", "any"], unopened: dict[str, Any] | None = None) -> Plan[None]:
        options, run = self._given.options, self._request.holder["id"]
        outbox = Outbox(options.state_host, options.state_dir, run, self._given.site.simulated, options.node)
        trouble = yield from tell(
            outbox._replace(unopened=unopened), whose, _MOST_NOTICES if self._request.posting else 0
        )
        self._progress.has_news, self._progress.not_told = False, trouble

    def tell_the_rest(self) -> Plan[None]:
        """That the repair has failed, and whatever earlier runs could not post."""
        progress, stop = self._progress, self._progress.stop
        is_repairing = self._given.options.repair_action != "bundle" and not progress.holding
        unopened = None
        if stop and stop["outcome"] == "failed" and is_repairing:
            repairs = self.repairs()
            if not repairs or (repairs[-1].closed and not progress.written):
                unopened = notices.of_a_failed_opening(self._given.node, len(repairs), stop["summary"])
            elif notices.is_a_new_failure(repairs[-1], stop["waiting_for"]):
                event = {"event": "failed", "summary": stop["summary"], "waiting_for": stop["waiting_for"]}
                with contextlib.suppress(Stop):  # The journal may be what failed.
                    yield from self.write(replace(self._given, past=repairs[:-1]), repairs[-1], event)
        if unopened or (self._request.posting and (progress.has_news or not progress.not_told)):
            yield from self.tell("any", unopened)

    def unlock(self) -> Plan[None]:
        yield from self._journal("unlock")

    def write_metrics(self) -> Plan[None]:
        """Of all open repairs. No repair fails for want of them."""
        if not self._request.acting:
            return
        time = yield from time_now()
        with contextlib.suppress(Stop):
            repairs = (yield from self._journal("list"))["open"]
            given = {"repairs": repairs, "simulated": self._given.site.simulated, "time": time}
            yield from ask("", Call(CONTROLLER, "repair_metrics", given))
