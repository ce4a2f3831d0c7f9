"""Back into service: only our own drain, and only on a verification that still holds."""

from __future__ import annotations

from .._planning.admission import scheduler_call
from .._planning.survey import survey, with_peers
from .._planning.waves import CONTROLLER, Call, ask
from . import faults as faults_of
from . import guards, hardware
from .context import Context, Step, Stop
from .drain import state_in_scheduler
from .journal import Event

FRESH_SECONDS = 3600


def last_look(context: Context, verification: Event) -> Step:
    """Its counters become the next validation's start, which would else find the repair's own link drops."""
    site, node = context.site, context.node
    if not 0 <= context.now - verification["time"] + 60 <= FRESH_SECONDS:
        return {"event": "verification_lapsed", "why": "it is more than an hour old"}
    seen = yield from survey(site, with_peers(site, node, []), context.now, afresh=True)
    if node not in seen.rigs:
        raise Stop("waiting", f"{node} gives no facts, so it is not resumed.", "node")
    guards.prove_identity(context, seen.evidence[node]["facts"])
    if changed := hardware.changes(verification["identities"], hardware.identities(seen, node, None)):
        return {"event": "verification_lapsed", "why": f"{hardware.WORDS[changed[0]]} changed since"}
    if faults := faults_of.seen_in(seen, node):
        return {"event": "verification_lapsed", "why": faults[0]["summary"]}
    yield from ask(
        "", Call(CONTROLLER, "remember", {"host": node, "parts": seen.last_seen(node), "memory": seen.memory})
    )
    return (yield from _lift_our_drain(context))


def _lift_our_drain(context: Context) -> Step:
    node, found = context.node, (yield from state_in_scheduler(context))
    if found is None:
        return {
            "event": "closed",
            "summary": f"{node} is verified. No scheduler is set, so nothing was resumed.",
        }
    state = found[0]
    if state["ours"]:
        call = scheduler_call(context.site.options, "scheduler_drain", node=state["name"], state="resumed")
        result = yield from ask(f"Resuming {node}", call)
        if result.get("failed"):
            raise Stop("failed", f"{node} is not resumed: {result['msg']}")
        state = result["node"]
    if state["drained"]:
        why = state["reason"] or "none was given"
        return {
            "event": "closed",
            "summary": f"{node} is verified, and stays drained for another's reason: {why}",
        }
    return {"event": "closed", "summary": f"{node} is verified and back in service."}
