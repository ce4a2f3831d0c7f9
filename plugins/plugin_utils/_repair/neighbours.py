"""Other nodes whose links run through a switch module that is about to be pulled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._schedulers.hold import LASTING
from .._benchmarks.decoupling import NodeWithPartners, failures_of
from .._node.wording import listed
from .._planning import admission
from .._planning.options import LoadOptions
from .._planning.waves import Plan, ask
from .context import Context, Stop
from .ladder import Action

_HOLD_MINUTES = 14 * 24 * 60  # A work order can wait for a part.
_TO_GO_ON = "Make sure that it is idle, and add shared_module to fabric_accept"


def own_hold(context: Context) -> LoadOptions:
    """This hold outlasts the run, so it has a name of its own."""
    return replace(context.site.options, name=context.site.options.name + LASTING)


def hold_idle(context: Context, action: Action, sharers: Sequence[tuple[str | None, str]]) -> Plan[list[str]]:
    site, options = context.site, own_hold(context)
    hosts = sorted({host for host, _ in sharers if host})
    withheld = f"The order '{action.title}' cannot be given yet: the switch's optic also carries"
    if (unknown := [words for host, words in sharers if not host]) and not context.accepts("shared_module"):
        raise Stop(
            "waiting", f"{withheld} {listed(unknown)}, whose host is not known. {_TO_GO_ON}.", "acceptance"
        )
    busy: list[str] = []
    if hosts and admission.has_scheduler(options):
        nodes = (yield from admission.read_scheduler(options, site.simulated)).get("nodes", {})
        names = {host: admission.name_in(nodes, site.scheduler_name(host)) or host for host in hosts}
        hold = admission.scheduler_call(
            options, "scheduler_hold", name=options.name, nodes=list(names.values()), minutes=_HOLD_MINUTES
        )
        result = yield from ask(f"Holding {listed(hosts)}", hold)
        if result.get("failed"):
            raise Stop("failed", f"{withheld} {listed(hosts)}, which cannot be held: {result['msg']}")
        busy = [host for host, name in names.items() if result["nodes"][name]["busy"]]
    work = yield from admission.work_on_gpus(hosts, options)
    busy += [host for host in hosts if work[host].get("busy") and host not in busy]
    if busy:
        raise Stop("waiting", f"{withheld} a link of {listed(busy)}, which still has work.", "neighbour")
    unseen = [host for host in hosts if work[host].get("busy") is None]
    if unseen and not context.accepts("shared_module"):
        why = f"a link of {listed(unseen)}, which is not known to be idle"
        raise Stop("waiting", f"{withheld} {why}. {_TO_GO_ON}.", "neighbour")
    return hosts


def release(context: Context, partnered: NodeWithPartners, hosts: Sequence[str]) -> Plan[None]:
    """Only once their links are good again."""
    for host in hosts:
        broken = [f for f in failures_of(partnered.seen, host) if "rail" in f["ends"][0]]
        if broken or host not in partnered.seen.benchmark_nodes:
            why = [broken[0]["device"], broken[0]["summary"]] if broken else ["it cannot be read"]
            held = f"{host} shares the switch's optic, and stays held until its link is good"
            raise Stop("waiting", f"{held}. {': '.join(filter(None, why))}.", "hands")
    if hosts and (trouble := (yield from admission.release(own_hold(context)))):
        raise Stop("failed", trouble)
