"""One change at a time: begin a remedy or write a work order, then see what it did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._node.ends import describe, short_name
from .._node.finding import End
from .._node.wording import listed
from .._planning.survey import Survey
from .._planning.waves import CONTROLLER, Call, Plan, ask
from . import faults as faults_of
from . import hardware, neighbours, reasoning, resets, window
from .context import Context, Step, Stop
from .journal import Event, Fault, Repair, actions_of
from .ladder import ACTIONS, Action, remaining
from .makers import options_for
from .measuring import with_partners
from .recurrence import failed_to_last
from .remeasuring import Measured, can_be_shown, measure_again, partners_for
from .work_order import work_order

_REBOOT_POLLS, _REBOOT_POLL_SECONDS = 15, 60
_REMEDY_SECONDS = 700
_GPU_RESET_SECONDS = 600  # Longer than other remedies get, since amd-smi resets one GPU after another.


def name_part(context: Context, repair: Repair, step: Event) -> Event:
    begun, ends = repair.begun(step["step"]), step["fault"]["ends"]
    part = reasoning.part_of(repair, step)
    suspects = reasoning.fitting(begun, [ACTIONS[name] for name in actions_of(step)])
    of_a_switch = bool(suspects) and "switch" in part and all("switch" in action.part for action in suspects)
    port = begun["target"] if begun["action"] == "test_switch_optic" else begun["switch_end"]
    at_switch = of_a_switch and port and "guid" in port
    end = port if at_switch else ends[0] if ends else End(node=context.node)
    place = hardware.place_of(end) if at_switch else short_name(end)
    where = f"the far end of {short_name(end)}" if of_a_switch and not at_switch else describe(end)
    named = part_event(context, part, place, where, step["key"])
    return {**named, "not_ruled_out": reasoning.not_ruled_out(repair, step)}


def part_event(context: Context, part: str, place: str, where: str, key: str) -> Event:
    before = [other["repair"] for other in context.named if (other["part"], other["place"]) == (part, place)]
    return {
        "event": "part_named",
        "key": key,
        "part": part,
        "place": place,
        "where": where,
        "failed_before": before,
    }


def begin(
    context: Context, repair: Repair, fault: Fault, forced: str | None = None, target: End | None = None
) -> Plan[Event | None]:
    """The next action for a fault, or a `forced` move to `target`. None when nothing is left to try."""
    node, rail = context.node, faults_of.faulty_rail(fault)
    partnered = yield from with_partners(context, count=0)
    seen, done = partnered.seen, repair.steps(fault["key"])
    copper, at_switch = hardware.is_copper(seen, node, rail), hardware.switch_end(seen, node, rail)
    if forced == "move_back" and target and hardware.is_in_use(seen, target):
        why = f"{short_name(target)} is in use by another cable"
        return {"event": "not_moved_back", "key": fault["key"], "why": why}
    did_not_last = failed_to_last(fault, repair.opened["time"], context.past)
    target = target if forced else hardware.free_port(seen, at_switch, context.named)
    options = options_for(context.options, repair.facts)
    names = [forced] if forced else remaining(fault, copper, done, options, did_not_last)
    shown = bool(forced) or can_be_shown(fault, partnered, node)
    # A move fixes nothing by itself, and only tells something about a fault that shows.
    names = [name for name in names if name != "move_port" or (target and shown)]
    if not names:
        return None
    action = ACTIONS[names[0]]
    pulled = target if action.name == "test_switch_optic" else at_switch
    pulls = action.pulls_switch_module or (
        copper and action.name in ("move_port", "move_back", "clean_and_reseat", "replace_cable")
    )
    sharers = list(hardware.module_sharers(context.site, seen, node, pulled)) if pulls else []
    held = yield from neighbours.hold_idle(context, action, sharers)
    step = f"{node}-{repair.id}-{len(repair.of('step_begun')) + 1}"
    return {
        "event": "step_begun",
        "step": step,
        "action": action.name,
        "key": fault["key"],
        "fault": fault,
        "copper": copper,
        "shown": shown,
        "did_not_last": did_not_last,
        "switch_end": at_switch,
        "target": target if action.shows == "switch_port" else None,
        "identities": hardware.identities(seen, node, rail),
        "neighbours": held,
        "order": work_order(step, action, fault, seen, node, target, [words for _, words in sharers])
        if action.order
        else None,
    }


def carry_out(context: Context, begun: Event) -> Step:
    """An earlier run may have begun the step, so consent, idleness and the machine are checked here.

    The node remembers the step's id, so a run that is killed here does not do it again.
    """
    action, ends = ACTIONS[begun["action"]], begun["fault"]["ends"]
    done = {"event": "step_done", "step": begun["step"]}
    if action.name not in (context.options.remedies or ()):
        return {**done, "problem": f"fabric_remedies no longer names {action.name}"}
    partnered = yield from with_partners(context, count=0)
    boot = hardware.identities(partnered.seen, context.node, None)["boot"]
    # A node without a disk forgets the id in that very reboot.
    if action.name == "reboot" and boot != begun["identities"]["boot"]:
        return {**done, "problem": None}
    options = {
        "remedy": action.name,
        "once": begun["step"],
        "hostname": partnered.seen.benchmark_nodes[context.node]["hostname"],
        "device": ends[0].get("pci") or ends[0].get("device") if ends else None,
        **({"timeout": _GPU_RESET_SECONDS} if action.name == "reset_gpu" else {}),
    }
    booting = _REBOOT_POLLS * _REBOOT_POLL_SECONDS * (action.name == "reboot")
    yield from window.allow(context, f"The remedy '{action.title}'", _REMEDY_SECONDS + booting)
    result = yield from ask(
        f"{action.title}: {context.node}", Call(context.node, "_repair_remedy", options), _REMEDY_SECONDS
    )
    if result.get("failed"):
        raise Stop(
            "waiting" if result.get("unreachable") else "failed", f"{action.title}: {result['msg']}", "node"
        )
    return {**done, "problem": result["problem"]}


def _wait_for_boot(context: Context, old_boot: str | None) -> Plan[None]:
    for _ in range(_REBOOT_POLLS):
        result = yield from ask(
            f"Waiting for {context.node}", Call(context.node, "fabric_facts", {"gather_subset": ["!all"]})
        )
        if not result.get("failed") and result["ansible_facts"]["railcheck"]["host"]["boot_id"] != old_boot:
            return
        yield from ask("", Call(CONTROLLER, "sleep", {"seconds": _REBOOT_POLL_SECONDS}))
    raise Stop("waiting", f"{context.node} has not come back from its reboot.", "node")


def measure_step(context: Context, repair: Repair, begun: Event) -> Step:
    """It goes by what was reported as done, which may not be what was ordered."""
    report, fault = repair.last("step_done") or {}, begun["fault"]
    problem, done = report["problem"], reasoning.changes_made(begun, report.get("instead") or ())
    if begun["action"] == "reboot" and not problem:
        yield from _wait_for_boot(context, begun["identities"]["boot"])
    partnered = yield from with_partners(context, partners_for(fault), also=begun["neighbours"])
    now = hardware.identities(partnered.seen, context.node, faults_of.faulty_rail(fault))
    changed = hardware.changes(begun["identities"], now)
    if begun["order"] and not problem and (unchanged := _not_seen(done, begun, now, changed)):
        return {"event": "step_not_seen", "step": begun["step"], "why": unchanged}
    measured = yield from measure_again(context, repair, partnered, fault)
    yield from neighbours.release(context, partnered, begun["neighbours"])
    fitting = reasoning.fitting(begun, done)
    # An order that is declined may have been met by a reset by hand, which the verification then tests.
    may_have_reset = (fitting or "boot" in changed) if begun["order"] else not problem
    reset = resets.dealt_with(fault, partnered.seen, context.node) if may_have_reset else {}
    if not reset and all(other["key"] != fault["key"] for other in measured.faults):
        for still in (
            each for each in resets.unreset(context, repair, partnered.seen) if each["key"] == fault["key"]
        ):
            measured = Measured([still, *measured.faults], still["readings"])
    gone = all(other["key"] != begun["key"] for other in measured.faults)
    doubts = [_other_changes(done, begun, now)]
    if gone:
        doubts += [_why_unproven(begun, problem, measured), reasoning.why_not_for_sure(repair, begun, done)]
    doubt = next(filter(None, doubts), None)
    result = _result(begun, done, problem, gone, doubt)
    first, *also = sorted(done, key=lambda action: action not in fitting)
    return {
        "event": "step_measured",
        **{key: begun[key] for key in ("step", "key", "fault", "copper")},
        "ordered": begun["action"],
        "declined": report.get("declined", False),
        "action": first.name,
        "also": [action.name for action in also],
        "result": result,
        "gone": gone,
        "identities": now,
        "doubt": doubt,
        "seen": _what_was_seen(done, now, changed),
        "readings": [problem] if result == "not_run" else measured.readings,
        "ruled_out": listed([action.part for action in fitting])
        if fitting and result == "no_change"
        else None,
        "faults": measured.faults,
        **reset,
    }


def _result(begun: Event, done: Sequence[Action], problem: str | None, gone: bool, doubt: str | None) -> str:
    tests_the_optic = not problem and ACTIONS["test_switch_optic"] in done
    if begun["action"] in reasoning.ON_A_GOOD_LINK and not tests_the_optic:
        return "came_back" if not gone else "not_run" if problem else "still_good"
    if problem and not gone:
        return "not_run"
    return "inconclusive" if doubt else "fixed" if gone else "no_change"


def _other_changes(done: Sequence[Action], begun: Event, now: hardware.Identities) -> str | None:
    """A new NIC or GPU needs a new boot, and a cable with fixed ends has a new serial."""
    expected = {action.shows for action in done}
    expected |= {"boot"} if expected & {"nic", "gpus"} else set()
    expected |= {"optic"} if begun["copper"] and ACTIONS["replace_cable"] in done else set()
    also = [hardware.WORDS[key] for key in hardware.replaced(begun["identities"], now) if key not in expected]
    return f"{listed(also)} changed too" if also else None


def _why_unproven(begun: Event, problem: str | None, measured: Measured) -> str | None:
    if problem or measured.doubt:
        return problem or f"this was not measured: {measured.doubt}"
    return None if begun["shown"] else "the fault did not show just before this step"


def measure_unasked(context: Context, repair: Repair, fault: Fault) -> Plan[Event | None]:
    """None if the fault is still there. One that only a log showed is gone only if a part has changed."""
    partnered = yield from with_partners(context, partners_for(fault))
    last = repair.last("step_measured")
    now = hardware.identities(partnered.seen, context.node, faults_of.faulty_rail(fault))
    visible = last and last["key"] == fault["key"] and not last["gone"]
    if not visible and not _has_changed(repair, fault, partnered.seen, context.node, now):
        return None
    faults, readings, doubt = yield from measure_again(context, repair, partnered, fault)
    if doubt or any(other["key"] == fault["key"] for other in faults):
        return None
    reset = resets.dealt_with(fault, partnered.seen, context.node)
    return {"event": "mended_otherwise", "key": fault["key"], "readings": readings, "faults": faults, **reset}


def _has_changed(repair: Repair, fault: Fault, seen: Survey, node: str, now: hardware.Identities) -> bool:
    """Since the last step. There may have been none, if all had failed to last."""
    if last := repair.last("step_measured"):
        return bool(hardware.changes(last["identities"], now))
    optic = fault["ends"][0].get("serial") if fault["family"] == "link" and fault["ends"] else None
    whole_node = {**hardware.identities(seen, node, None), "optic": now["optic"]}
    return bool(hardware.changes({**repair.opened["identities"], "optic": optic}, whole_node))


def _not_seen(done: Sequence[Action], begun: Event, now: Any, changed: list[str]) -> str | None:
    for shown in filter(None, (action.shows for action in done)):
        if begun["identities"][shown] and now[shown] and shown not in changed:
            return f"{hardware.WORDS[shown]} " + (
                f"is still {now[shown]}" if shown in ("optic", "switch_port") else "did not change"
            )
    # Any free port will do for a move, but these two are about one port.
    if begun["target"] and any(action.name in reasoning.ON_A_GOOD_LINK for action in done):
        wanted = short_name(begun["target"])
        if now["switch_port"] not in (None, wanted):
            return f"the cable is in {now['switch_port']}, and not in {wanted}"
    return None


def _what_was_seen(done: Sequence[Action], now: Any, changed: list[str]) -> str:
    seen = [
        f"{hardware.WORDS[shown]} "
        + (f"is now {now[shown]}" if shown in ("optic", "switch_port") else "changed")
        for shown in changed
        if any(action.shows == shown for action in done)
    ]
    return listed(seen) if seen else "railcheck cannot detect this kind of change"
