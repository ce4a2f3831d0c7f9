"""Taking the node out of service, and waiting for its jobs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._schedulers.base import NodeState
from ...module_utils._schedulers.drain import over_a_reason, past_the_share
from .._node.wording import listed
from .._planning.admission import (
    gpu_objection,
    has_scheduler,
    name_in,
    read_scheduler,
    scheduler_call,
    work_on_gpus,
)
from .._planning.waves import Call, Plan, Result, ask
from . import guards, keeping, window
from .context import Context, Stop
from .journal import Event, Repair


def _read(context: Context, jobs_of: Sequence[str] = ()) -> Plan[Result]:
    result = yield from read_scheduler(context.site.options, context.site.simulated, jobs_of)
    if result.get("failed"):
        raise Stop("failed", f"The scheduler cannot be read: {result['msg']}")
    return result


def state_in_scheduler(context: Context) -> Plan[tuple[NodeState, dict[str, NodeState]] | None]:
    """None without a scheduler."""
    if not has_scheduler(context.site.options):
        return None
    result = yield from _read(context)
    state = find(context, result["nodes"])
    full = past_the_share(result["nodes"], context.options.max_drained_percent)
    context.readings.update(node=state, past_the_cap=bool(full))
    return state, result["nodes"]


def find(context: Context, nodes: Mapping[str, NodeState]) -> NodeState:
    wanted = context.site.scheduler_name(context.node)
    name = name_in(nodes, wanted)
    if name is None:
        raise Stop("refused", f"The scheduler has no node {wanted}. Set fabric_scheduler_name.")
    guards.prove_to_scheduler(context, nodes[name], nodes)
    return nodes[name]


def refuse_what_cannot_be_drained(context: Context) -> Plan[None]:
    agent = context.opened_on and context.opened_on["host"]["scheduler"]
    if agent and context.site.options.scheduler is None:
        raise Stop("refused", f"{context.node} runs under {agent}. Set fabric_scheduler, or set it to none.")
    if found := (yield from state_in_scheduler(context)):
        _refuse_as_the_scheduler_would(context, *found)


def _refuse_as_the_scheduler_would(context: Context, state: NodeState, nodes: dict[str, NodeState]) -> None:
    if theirs := over_a_reason(state):
        raise Stop("refused", f"{context.node} is not drained: {theirs}.")
    if not state["drained"] and (full := past_the_share(nodes, context.options.max_drained_percent)):
        raise Stop("refused", f"{context.node} is not drained: {full}.", "room")


def refuse_a_drain_that_cannot_follow(context: Context) -> Plan[None]:
    """The site's steps before draining may take the node out themselves, so they keep the drain's rules."""
    yield from refuse_what_cannot_be_drained(context)
    yield from window.allow_a_drain(context)


def drain(context: Context, repair: Repair) -> Plan[Event | None]:
    """Every run makes sure of it, since somebody may have resumed the node. None if there is nothing new."""
    found, options = (yield from state_in_scheduler(context)), context.site.options
    if found is None:
        return None if repair.last("drained") else {"event": "drained", "by": "nobody", "reason": None}
    state = found[0]
    if not state["drained"]:
        if not repair.last("drained"):  # One that has been worked on must stay out, whatever the time.
            yield from window.allow_a_drain(context)
        reason, share = repair.opened["reason"], context.options.max_drained_percent
        call = scheduler_call(
            options, "scheduler_drain", node=state["name"], reason=reason, max_percent=share
        )
        result = yield from ask(f"Draining {context.node}", call)
        if result.get("failed"):
            # A failed call keeps only its message, so the scheduler's state tells a refusal from trouble.
            _refuse_as_the_scheduler_would(context, *((yield from state_in_scheduler(context)) or found))
            raise Stop("failed", f"The drain of {context.node} failed: {result['msg']}.")
        state = context.readings["node"] = result["node"]
    elif repair.last("drained"):
        return None
    return {"event": "drained", "by": "us" if state["ours"] else "another", "reason": state["reason"]}


def wait_until_idle(context: Context, repair: Repair) -> Plan[Event | None]:
    site, node = context.site, context.node
    work = yield from _jobs_on(context)
    if not work:
        # Later the node may be switched off, and whatever acts on it looks for itself.
        if not repair.last("idle") or not has_scheduler(site.options):
            yield from _wait_for_gpus(context, repair)
        return (
            None
            if repair.last("idle")
            else {"event": "idle", **(yield from keeping.with_kernel_logs(context))}
        )
    hook = context.options.checkpoint_command
    if hook and not repair.last("checkpoint_asked"):
        yield from window.allow(context, "A checkpoint", 0)
        options = {"remedy": "command", "command": [*hook, *work], "once": f"{node}-{repair.id}-checkpoint"}
        result = yield from ask(
            "Asking for a checkpoint", Call(site.options.scheduler_host, "_repair_remedy", options)
        )
        problem = result.get("msg") or result.get("problem")
        return {"event": "checkpoint_asked", "jobs": work, "problem": problem}
    spare = repair.opened["spare"]
    advice = f" It could restart on {spare}, which was idle and healthy." if spare else ""
    raise Stop("waiting", f"{node} still has work, which is never killed: {listed(work)}.{advice}", "job")


def _jobs_on(context: Context) -> Plan[list[str]]:
    if found := (yield from state_in_scheduler(context)):
        name = found[0]["name"]
        result = yield from _read(context, jobs_of=[name])
        return result["jobs"][name] or (["a job"] if result["nodes"][name]["busy"] else [])
    return []


def _wait_for_gpus(context: Context, repair: Repair) -> Plan[None]:
    node = context.node
    result = (yield from work_on_gpus([node], context.site.options))[node]
    if result.get("busy"):
        raise Stop("waiting", f"{node} still has work, which is never killed: {result['detail']}.", "job")
    if not (result.get("unreachable") and repair.last("idle")):
        guards.wait_unless_idle(context, gpu_objection(result))
