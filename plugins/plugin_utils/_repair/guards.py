"""What must hold at the moment of acting: it is the machine that was named, and it is idle."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from ...module_utils._facts import Facts
from ...module_utils._schedulers.base import NodeState
from .._benchmarks.decoupling import NodeWithPartners
from .._benchmarks.matrix import LoadSetup
from .._node import identity
from .._planning import admission
from .._planning.waves import Plan, time_now
from .context import Context, Stop

_FRESH_SECONDS = 120


def _refuse(context: Context, why: str | None) -> None:
    if why:
        raise Stop("refused", f"{context.node} is not worked on, because {why}.")


def _parts(facts: Facts) -> set[str]:
    guids, uuids = (port["guid"] for port in facts["ports"] or []), (g["uuid"] for g in facts["gpus"] or [])
    return {name for name in (*guids, *uuids) if name}


def prove_identity(context: Context, facts: Facts | None) -> None:
    """Against the inventory's other names, and the machine that the journal was opened for."""
    hostname = facts and facts["host"]["hostname"]
    if not facts or not hostname:
        return
    own, before = (context.node, context.site.scheduler_name(context.node)), context.opened_on
    _refuse(context, identity.against_inventory(identity.of_inventory(context.site.hosts), *own, hostname))
    # One that calls itself by the node's name is the node, whatever was changed in it.
    if not before or context.options.node_replaced or identity.likeness(hostname, own):
        return
    was, old, new = before["host"]["hostname"], _parts(before), _parts(facts)
    if was and not identity.likeness(hostname, [was]):
        seen = f"its host name is {hostname}, and was {was}"
    elif old and new and old.isdisjoint(new):
        seen = "it has none of the NICs and GPUs that it had"
    else:
        return
    how = "Correct its ansible_host or, if it was replaced, set fabric_node_replaced"
    _refuse(context, f"{identity.ANOTHER_MACHINE}: {seen} when the repair was opened. {how}")


def prove_to_scheduler(context: Context, state: NodeState, nodes: Mapping[str, NodeState]) -> None:
    """The node that is drained or resumed is the machine whose fault the journal has."""
    if context.opened_on and not context.options.node_replaced:
        host = context.opened_on["host"]
        _refuse(
            context, identity.against_scheduler(identity.of_scheduler(nodes), state, host["hostname"] or "")
        )
        _refuse(context, identity.against_boot(nodes, state, host["boot_id"]))


def wait_unless_idle(context: Context, why: str | None) -> None:
    """`why` is admission's objection to the node. One that cannot take load can still be fixed."""
    if not why or why.startswith(admission.GPUS_SILENT):
        return
    if why.startswith(identity.ANOTHER_MACHINE):
        _refuse(context, why)
    unread = why.startswith(admission.GPUS_UNREAD)
    if not (unread and context.accepts("unread_gpus")):
        how = " Make sure that it is idle, and add unread_gpus to fabric_accept." * unread
        raise Stop("waiting", f"{context.node} is not worked on, because {why}.{how}", "job")


def still_idle(context: Context, partnered: NodeWithPartners) -> Plan[None]:
    """A step can take hours, and a hold keeps off only what the scheduler starts."""
    if (yield from time_now()) - context.now < _FRESH_SECONDS:
        return
    nodes = [partnered.nodes[host] for host in (context.node, *partnered.partners) if host in partnered.nodes]
    for host, why in (yield from admission.admit(nodes, context.site.options, None)).refused.items():
        waiting_for = "job" if host == context.node else "partner"
        raise Stop("waiting", f"No more load is put on {host}, because {why}.", waiting_for)


def load_setup(context: Context, partnered: NodeWithPartners) -> LoadSetup:
    idle = partial(still_idle, context, partnered)
    return LoadSetup(partnered.nodes, context.site.options, partnered.drained, idle, context.open_failures)
