"""One run of a repair: take the journal's lock, go as far as possible, and say how it ended."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from .._benchmarks.perftest_round import stop_servers
from .._model.errors import InputError
from .._node.wording import moment
from .._planning import admission
from .._planning.survey import MOST_PARTNERS
from .._planning.waves import Plan
from . import bundling, drain, keeping, neighbours, preview, reporting, state, window
from .bookkeeping import Bookkeeper
from .context import Context, Stop
from .journal import Repair
from .makers import options_for
from .measuring import matrix_alone
from .next_step import STAGES, Next, next_step
from .progress import Progress, Request
from .state import RepairState


class Repairing:
    def __init__(
        self, context: Context, request: Request, progress: Progress, save: Callable[[], None]
    ) -> None:
        self._given, self._request, self.progress, self._save = context, request, progress, save
        self.books = Bookkeeper(context, request, progress)

    def next_step(self, now: float) -> Plan[None] | None:
        if self.progress.stop or self.progress.ended == self._request.part:
            return None
        return self._ending_on_a_stop(now)

    def _ending_on_a_stop(self, now: float) -> Plan[None]:
        try:
            yield from self._step(now)
        except Stop as stop:
            self.progress.stop_with(stop)
        except InputError as error:
            self.progress.stop_with(Stop("refused", str(error)))
        self._save()

    def _step(self, now: float) -> Plan[None]:
        progress, options = self.progress, self._given.options
        if progress.repairs is None:
            return (yield from self.books.read_journals())
        if progress.has_news and self._request.posting:
            return (yield from self.books.tell("own"))
        repairs = self.books.repairs()
        repair = repairs[-1] if repairs and not repairs[-1].closed else None
        named = [part for part in progress.named if part["simulated"] == self._given.site.simulated]
        context = replace(
            self._given,
            now=now,
            past=repairs[:-1] if repair else repairs,
            named=named,
            readings=progress.readings,
        )
        _refuse_mistakes(context, repairs)
        if options.repair_action == "bundle":
            return (yield from self._bundle_on_demand(context, repairs))
        if repair is None:
            return (yield from self._open(context))
        if options.repair_action == "status" or not self._request.acting:
            raise preview.of_open_repair(context, repair, self._request.stages)
        if options.repair_action == "abandon":
            summary = f"Repair {repair.id} is abandoned. {context.node} is not verified, so any drain stays."
            return (yield from self.books.write(context, repair, {"event": "abandoned", "summary": summary}))
        return (
            yield from self._continue(
                replace(context, borrow=self.books.borrow, opened_on=repair.facts), repair
            )
        )

    def _open(self, context: Context) -> Plan[None]:
        last, request = context.past[-1] if context.past else None, self._request
        repeated = (
            context.options.step_done
            or context.options.step_declined
            or context.options.repair_action != "repair"
            or "drain" not in request.stages
        )
        if request.by_itself and "decouple" in request.stages:
            return (yield from self._matrix_alone(context))
        if last and last.closed and self.progress.written:
            self.progress.state = state.of_repair(context, last)
            raise Stop("done", last.closed["summary"])
        if last and last.closed and repeated:
            abandoned = last.closed["event"] == "abandoned" and context.options.repair_action == "repair"
            ended = f"Repair {last.id} was {last.closed['event']} at {moment(last.closed['time'])}"
            raise Stop("refused" if abandoned else "done", f"{ended}. Nothing was measured or changed now.")
        if context.options.repair_action == "status":
            raise Stop("done", f"{context.node} has no repair.")
        if repeated:
            raise Stop("refused", f"{context.node} has no repair. The role drain opens one.")
        if request.part != "open":
            return self._hand_over(RepairState(), ["drain"])
        opened = yield from request.open_repair(context)
        yield from drain.refuse_what_cannot_be_drained(replace(context, opened_on=Repair([opened]).facts))
        if not request.acting:
            raise preview.of_new_repair(context, Repair([opened]), request.stages)
        yield from window.allow_a_drain(context)
        yield from self.books.write(context, None, opened)

    def _bundle_on_demand(self, context: Context, repairs: list[Repair]) -> Plan[None]:
        name = context.options.bundle_repair
        material = bundling.material_for(context, bundling.chosen(context.node, repairs, name, context.now))
        facts = material.facts or (material.repair.facts if material.repair else None)
        if options_for(context.options, facts).bug_report:
            try:
                yield from self._add_a_bug_report(replace(context, borrow=self.books.borrow), material)
            except Stop as stop:
                material.logs[keeping.BUG_REPORT] = {"content": None, "problem": str(stop)}
        yield from self._bundle(context, material)
        raise Stop("done", f"The vendor bundle for {context.node} is written.")

    def _add_a_bug_report(self, context: Context, material: bundling.Material) -> Plan[None]:
        """An open repair keeps it."""
        if not self._request.acting:
            raise Stop("planned", "it changes the node, so it needs fabric_confirm, and no --check")
        if material.repair and not material.repair.closed:
            event = yield from keeping.bug_report(
                replace(context, opened_on=material.repair.facts), material.repair
            )
            yield from self.books.write(context, material.repair, event)
            material.repair = self.books.repairs()[-1]
        else:
            material.logs[keeping.BUG_REPORT], _ = yield from keeping.take_bug_report(context)

    def _bundle(self, context: Context, material: bundling.Material) -> Plan[None]:
        result = yield from bundling.write(context, material)
        if result.get("failed"):
            raise Stop("failed", result["msg"])
        self.progress.bundle = {**result, "repair": material.repair.id if material.repair else None}

    def _matrix_alone(self, context: Context) -> Plan[None]:
        """Asking for a benchmark is consent to it, so this needs no confirmation and no journal."""
        if self._request.check_mode:
            raise Stop("planned", f"{context.node} would be measured against an idle partner.")
        if not self.progress.holding:
            self.progress.holding = True
            return self._hand_over(RepairState(open=False), ["decouple"])
        self.progress.matrix = matrix = yield from window.guarded(context, matrix_alone(context))
        readings = [f"{name}: {cell['status']} ({cell['reading']})" for name, cell in matrix["cells"].items()]
        raise Stop(
            "failed" if matrix["verdict"] == "not_measured" else "done",
            "\n".join([matrix["summary"], *readings]),
        )

    def _hand_over(
        self, now: RepairState, active: list[str], more: bool = True, hook: str | None = None
    ) -> None:
        """End this part. The roles go on by the state."""
        files = self._given.options.files_of(hook) if hook else []
        self.progress.state = {**now, "active": active, "more": more, "hook": hook, "hook_files": files}
        self.progress.ended = self._request.part

    def _continue(self, context: Context, repair: Repair) -> Plan[None]:
        progress, part, stages = self.progress, self._request.part, self._request.stages
        if part == "site_steps" and (hook := progress.state["hook"]):
            yield from self.books.write(context, repair, {"event": "site_steps_done", "hook": hook})
            progress.state["hook"] = None
            return
        step = next_step(context, repair, progress.taken)
        stage = {"open": "drain", "site_steps": progress.stage}.get(part, part)
        progress.stage = stage if stage in STAGES else progress.stage
        closing = part == "site_steps" and repair.events[-1].get("hook") == "after_resume"
        ours = step.stage == part or closing or (step.in_any_stage and step.stage not in stages)
        if (ours or (step.in_any_stage and step.stage == "resume")) and not step.hook:
            return (yield from self._take(context, repair, step))
        later = STAGES[STAGES.index(step.stage) + 1 :]
        if step.stage not in stages and (wanted := next((s for s in stages if s in later), None)):
            why = "has to go back from" if wanted == part else "is not ready for"
            raise Stop(
                "refused", f"The repair of {context.node} {why} {wanted}: its next stage is {step.stage}."
            )
        if part == "read" and repair.verification and "drain" in stages and "resume" not in stages:
            raise Stop(
                "done", f"{context.node} is verified, and its next stage is resume. Nothing was drained."
            )
        if step.hook and part != "read":
            yield from step.take()
        # A stage that has to go back has not reached what its last assertion says.
        done = [stage] if stage in STAGES and stage not in later else []
        more = step.stage in stages
        active = list(dict.fromkeys([*done, *[step.stage] * more]))
        self._hand_over(state.of_repair(context, repair), active, more, step.hook if more else None)

    def _take(self, context: Context, repair: Repair, step: Next) -> Plan[None]:
        # Keeping an unverified node out, and bringing a verified one back, are right at any time.
        timeless = step.stage in ("drain", "resume")
        event = yield from (step.take() if timeless else window.guarded(context, step.take()))
        if event:
            yield from self.books.write(context, repair, event)
            self.progress.taken.append(event["event"])
        if step.once_a_run and (event or {}).get("event") != "checkpoint_asked":
            self.progress.taken.append(step.once_a_run)

    def _has_done_with_neighbours(self) -> bool:
        """They stay held while an order waits for them, or is open."""
        stop, events = self.progress.stop, (self.progress.repairs or [[]])[-1]
        if not events or not self.progress.locked or not self.progress.written:
            return False
        if self._given.options.repair_action == "bundle":
            return False
        repair = Repair(events)
        begun = None if repair.closed else repair.under_way
        waiting = bool(stop and stop["waiting_for"] == "neighbour")
        return bool(repair.last("decoupled")) and not waiting and not (begun and begun["neighbours"])

    def clean_up(self) -> Plan[None]:
        progress, site = self.progress, self._given.site
        if not (progress.locked or progress.holding):
            return
        if progress.cut_short:
            yield from stop_servers(
                [self._given.node, *site.nearest(self._given.node)[:MOST_PARTNERS]], site.options
            )
        trouble = (
            (yield from admission.release(site.options)) if progress.repairs or progress.holding else None
        )
        if self._has_done_with_neighbours():
            trouble = (yield from admission.release(neighbours.own_hold(self._given))) or trouble
        if progress.locked and self._request.has_a_webhook:
            yield from self.books.tell_the_rest()
        if progress.stop and progress.stop["waiting_for"] == "vendor":
            material = bundling.material_for(self._given, self.books.repairs()[-1])
            with contextlib.suppress(Stop):  # Why the repair has stopped matters more.
                yield from self._bundle(self._given, replace(material, failure=progress.stop["summary"]))
        if progress.written and self._request.posting:
            yield from self.books.write_metrics()
        try:
            if progress.locked:
                yield from self.books.unlock()
        except Stop as stop:
            trouble = str(stop)
        if trouble and (not progress.stop or progress.stop["outcome"] not in ("failed", "refused")):
            progress.stop_with(Stop("failed", trouble))
        progress.locked = progress.holding = False
        self._save()


def _refuse_mistakes(context: Context, repairs: list[Repair]) -> None:
    if any(repair.opened["simulated"] != context.site.simulated for repair in repairs):
        raise Stop(
            "refused", "A drill and a real repair cannot share a journal. Use another fabric_state_dir."
        )
    reporting.refuse_mistakes(context.options, repairs)
