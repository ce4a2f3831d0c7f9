"""Before any load: which nodes are idle, and keeping jobs off them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._schedulers.base import NodeState
from ...module_utils._schedulers.hold import PREFIX
from .._model.load.benchmark_node import BenchmarkNode
from .._node import identity
from .._node.wording import counted
from .options import LoadOptions
from .waves import Call, Plan, Result, ask, ask_all

NOT_KNOWN_IDLE = "it is not known to be idle"
GPUS_UNREAD = "railcheck cannot tell whether its GPUs are in use"
GPUS_SILENT = "it is idle, but its GPUs do not answer"


@dataclass
class Admission:
    idle: dict[str, BenchmarkNode]
    refused: dict[str, str] = field(default_factory=dict)
    drained: list[str] = field(default_factory=list)
    others_busy: bool = False

    def refuse(self, reasons: Mapping[str, str | None]) -> None:
        self.refused |= {host: why for host, why in reasons.items() if why}
        self.idle = {host: node for host, node in self.idle.items() if host not in self.refused}


def has_scheduler(options: LoadOptions) -> bool:
    return options.scheduler not in (None, "none")


def scheduler_call(options: LoadOptions, module: str, **given: Any) -> Call:
    return Call(options.scheduler_host, module, {"scheduler": options.scheduler, **given})


def name_in(nodes: Mapping[str, object], *names: str) -> str | None:
    """A scheduler may know a node by its inventory name or its host name, with or without the domain."""
    return next(
        (name for name in (*names, *(name.partition(".")[0] for name in names)) if name in nodes), None
    )


def read_scheduler(options: LoadOptions, simulated: bool, jobs_of: Sequence[str] = ()) -> Plan[Result]:
    call = scheduler_call(options, "scheduler_info", jobs_of=list(jobs_of))
    result = yield from ask("Asking the scheduler", call)
    if not result.get("failed") and result.get("simulated", False) != simulated:
        return {"failed": True, "msg": "either the nodes or the scheduler is simulated, but not both"}
    return result


def wrong_machines(nodes: Sequence[BenchmarkNode], inventory: Sequence[str]) -> dict[str, str]:
    """The hosts for which another host of the inventory has answered, and what shows it."""
    names = identity.of_inventory([*inventory, *(node["host"] for node in nodes)])
    return {
        node["host"]: why
        for node in nodes
        if (why := identity.against_inventory(names, node["host"], node["scheduler_name"], node["hostname"]))
    }


def admit(
    nodes: Sequence[BenchmarkNode], options: LoadOptions, minutes: float | None, inventory: Sequence[str] = ()
) -> Plan[Admission]:
    """A node whose work cannot be read is busy. Without `minutes`, the nodes must be held already."""
    admission = Admission({node["host"]: node for node in nodes})
    admission.refuse(wrong_machines(nodes, inventory))
    if has_scheduler(options):
        yield from _hold(admission, options, minutes, any(node["simulated"] for node in nodes))
    elif options.scheduler is None:
        why = "it runs under {}: set fabric_scheduler, or set it to none"
        admission.refuse(
            {node["host"]: node["scheduler"] and why.format(node["scheduler"]) for node in nodes}
        )
    work = yield from work_on_gpus(list(admission.idle), options)
    admission.refuse(
        {host: gpu_objection(work[host], bool(node["gpus"])) for host, node in admission.idle.items()}
    )
    # Without a scheduler to ask, jobs may run on nodes outside the run.
    admission.others_busy |= bool(admission.refused) or not has_scheduler(options)
    return admission


def likely_idle(nodes: Sequence[BenchmarkNode], options: LoadOptions) -> Plan[list[BenchmarkNode]]:
    """To choose partners from, before any is held. A drained node is out for a reason."""
    if not nodes or not has_scheduler(options):
        work = yield from work_on_gpus([node["host"] for node in nodes], options)
        return [node for node in nodes if not gpu_objection(work[node["host"]])]
    admission = Admission({node["host"]: node for node in nodes})
    states = _sort_out(admission, (yield from read_scheduler(options, nodes[0]["simulated"])), options)
    return [admission.idle[host] for host, state in states.items() if not state["drained"]]


def work_on_gpus(hosts: Sequence[str], options: LoadOptions) -> Plan[dict[str, Result]]:
    """Also of a node whose facts show no GPU, since a tool that hangs shows none either."""
    calls = [Call(host, "gpu_jobs_info", {"command_timeout": options.command_timeout}) for host in hosts]
    results = yield from ask_all("Looking for work on the GPUs", calls, 4 * options.command_timeout)
    return dict(zip(hosts, results, strict=True))


def gpu_objection(result: Result, for_gpu_tests: bool = False) -> str | None:
    if result.get("failed"):
        return f"{NOT_KNOWN_IDLE}: {result['msg']}"
    if result["busy"] is not False:
        return f"{'it is busy' if result['busy'] else GPUS_UNREAD}: {result['detail']}"
    return f"{GPUS_SILENT}: {result['unread']}" if result["unread"] and for_gpu_tests else None


def _hold(admission: Admission, options: LoadOptions, minutes: float | None, simulated: bool) -> Plan[None]:
    """A job can start between the look and the hold, so the nodes are looked at again afterwards."""
    result = yield from read_scheduler(options, simulated)
    states = _sort_out(admission, result, options)
    names = [state["name"] for state in states.values() if not state["drained"]]
    if minutes is None:
        lapsed = (host for host, s in states.items() if not s["drained"] and options.name not in s["holds"])
        admission.refuse(dict.fromkeys(lapsed, f"{NOT_KNOWN_IDLE}: its hold has ended"))
    elif names:
        hold = scheduler_call(
            options, "scheduler_hold", name=options.name, nodes=names, minutes=int(minutes) + 1
        )
        result = yield from ask(f"Holding {counted(len(names), 'idle node')}", hold, 600)
        states = _sort_out(admission, result, options)
    admission.drained = [host for host, state in states.items() if state["drained"]]
    admission.idle = {
        host: {**benchmark_node, "scheduler_name": states[host]["name"]}
        for host, benchmark_node in admission.idle.items()
    }
    admission.others_busy = any(node["busy"] for node in result.get("nodes", {}).values())


def _sort_out(admission: Admission, result: Result, options: LoadOptions) -> dict[str, NodeState]:
    if result.get("failed"):
        admission.refuse(dict.fromkeys(admission.idle, f"{NOT_KNOWN_IDLE}: {result['msg']}"))
        return {}
    nodes = result["nodes"]
    states = {
        host: nodes.get(name_in(nodes, node["scheduler_name"], node["hostname"]))
        for host, node in admission.idle.items()
    }
    admission.refuse({host: objection(state, options.name) for host, state in states.items()})
    names = identity.of_scheduler(nodes)
    admission.refuse(
        {
            host: identity.against_scheduler(names, states[host], node["hostname"])
            for host, node in admission.idle.items()
        }
    )
    return {host: states[host] for host in admission.idle}


def objection(state: NodeState | None, own_hold: str) -> str | None:
    if state is None:
        return "the scheduler does not know it: set fabric_scheduler_name"
    if state["busy"]:
        return "it is busy: it has a job"
    if any(hold.startswith(PREFIX) and hold.partition(".")[0] != own_hold for hold in state["holds"]):
        return "it is busy: another run of railcheck holds it"
    return None if state["usable"] or state["drained"] else f"the scheduler has it as {state['state']}"


def release(options: LoadOptions) -> Plan[str | None]:
    """Returns what went wrong."""
    if not has_scheduler(options):
        return None
    call = scheduler_call(options, "scheduler_hold", name=options.name, state="absent")
    result = yield from ask("Releasing the nodes", call, 600)
    if result.get("failed"):
        result = yield from ask("Releasing the nodes, again", call, 600)
    return f"the hold {options.name} could not be removed: {result['msg']}" if result.get("failed") else None
