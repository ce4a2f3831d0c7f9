"""The node takes itself out of Slurm, under the policy of every other drain."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from ...module_utils._machine import Machine
from ...module_utils._probe import NotRead, Probe
from ...module_utils._schedulers.base import GATE_MARK, NodeState
from ...module_utils._schedulers.drain import drain_under_lock, is_out, marked, past_the_share
from ...module_utils._schedulers.hold import PREFIX
from ...module_utils._schedulers.slurm import Slurm
from .._node import identity
from .._node.causes import cause_named
from .._node.finding import Finding
from .._node.wording import listed, stamp, time_of
from .callers import Drain
from .expectations import Expectations

# From four nodes on, a validation blames what they share.
_MOST_ALIKE = 3
_ALIKE_SECONDS = 24 * 3600
_LONGEST_WAIT_FOR_THE_LOCK = 15


class Fault(NamedTuple):
    finding: Finding
    first_seen: float


def left(why: str) -> Drain:
    return Drain(outcome="left", why=why)


def drain(
    machine: Machine,
    expectations: Expectations,
    faults: Sequence[Fault],
    slurm_name: str | None,
    seconds: float,
) -> Drain:
    """For the first of these faults that other nodes do not share."""
    slurm, deadline = Slurm(Probe(machine, round(seconds, 1))), machine.monotonic() + seconds
    cap, names = expectations["max_drained_percent"], [slurm_name] if slurm_name else _names(expectations)
    try:
        nodes = slurm.nodes()
        if not (name := next((each for each in names if each in nodes), "")):
            return left(f"Slurm has no node {names[0]}: set fabric_scheduler_name, and run install_gate")
        if is_out(nodes[name]):
            return _as_it_is(nodes[name])
        shared = [each for each in faults if _shared(nodes, each)]
        own = [each for each in faults if not any(_goes_with(each.finding, one.finding) for one in shared)]
        fault = (own or shared)[0]

        def objection(nodes: dict[str, NodeState]) -> str | None:
            return _under_maintenance(nodes[name]) or _shared(nodes, fault)

        # slurmd names its own node. Any other name is only what the inventory said.
        hostname = None if slurm_name else expectations["hostname"]
        wrong_machine = hostname and identity.against_scheduler(
            identity.of_scheduler(nodes), nodes[name], hostname
        )
        if refusal := wrong_machine or past_the_share(nodes, cap) or objection(nodes):
            return left(refusal)
        patience = min(deadline - machine.monotonic() - 1, _LONGEST_WAIT_FOR_THE_LOCK)
        why = reason(fault.finding, machine.now())
        needed, refusal = drain_under_lock(slurm, machine, name, why, cap, objection, patience)
        if refusal:
            return left(refusal)
        return _read_back(slurm, name, marked(why)) if needed else _as_it_is(slurm.nodes()[name])
    except NotRead as problem:
        return left(f"Slurm could not be asked: {problem}")


def _names(expectations: Expectations) -> list[str]:
    names = [
        expectations["declared"].get("scheduler_name") or expectations["host"],
        expectations["hostname"] or "",
    ]
    return [*names, *(name.partition(".")[0] for name in names)]


def _read_back(slurm: Slurm, name: str, why: str) -> Drain:
    """Slurm has taken the drain, so the job stays off even if it is now too busy to say so."""
    try:
        return _as_it_is(slurm.nodes()[name], "drained")
    except NotRead:
        return Drain(outcome="drained", why=why)


def _as_it_is(node: NodeState, outcome: Literal["drained", "already_drained"] = "already_drained") -> Drain:
    if node["drained"]:
        return Drain(outcome=outcome, why=node["reason"] or "")
    return left(f"Slurm has it as {node['state']}: {node['reason'] or 'no reason'}")


def reason(fault: Finding, now: float) -> str:
    """`mlx5_3 (rail 3) degraded link at 2026-01-14T06:00:00Z: it runs at 200 Gb/s`. Other nodes read it."""
    words = [_device(fault), _rail(fault), _in_words(fault), f"at {stamp(now)}:", fault["summary"]]
    return GATE_MARK + " ".join(filter(None, words))


def _device(fault: Finding) -> str:
    """A GPU that has left the bus has only its address."""
    return fault["device"] or fault["ends"][0].get("pci") or ""


def _rail(fault: Finding) -> str:
    end = fault["ends"][0]
    return f"(rail {end['rail']})" if "rail" in end else ""


def _in_words(fault: Finding) -> str:
    return fault["cause"].replace("_", " ")


def _under_maintenance(node: NodeState) -> str | None:
    """No job can land on it, and a repair of its neighbour or a technician may have pulled its cable."""
    held = [hold for hold in node["holds"] if node["usable"] or hold.startswith(PREFIX)]
    return f"it is in the maintenance reservation {listed(held, 2)}" if held else None


def _goes_with(fault: Finding, shared: Finding) -> bool:
    """Or one cause outside the node would cost three more nodes for each of its symptoms."""
    of_one_device = bool(shared["device"]) and fault["device"] == shared["device"]
    return of_one_device or fault["cause"] in (shared["cause"], *cause_named(shared["cause"]).explains)


def _shared(nodes: Mapping[str, NodeState], fault: Fault) -> str | None:
    """A node cannot see its leaf or its rack. It can see that others drained themselves alike about then."""
    finding = fault.finding
    # A large fleet loses several GPUs each day, and nothing outside the nodes does that to different ones.
    by_itself = cause_named(finding["cause"]).repair in ("gpu", "worn_gpu", "pcie") and not _rail(finding)
    symptom = " ".join(filter(None, [_device(finding) if by_itself else _rail(finding), _in_words(finding)]))
    any_device = "" if by_itself else r"(?:\S+ )?"
    pattern = re.compile(rf"{re.escape(GATE_MARK)}{any_device}{re.escape(symptom)} at (\S+Z): ")
    alike = []
    for name, node in nodes.items():
        if node["ours"] and (match := pattern.match(node["reason"] or "")):
            with suppress(ValueError):  # Somebody has edited it.
                alike += [name] * (time_of(match[1]) > fault.first_seen - _ALIKE_SECONDS)
    if len(alike) < _MOST_ALIKE:
        return None
    return (
        f"{listed(alike, _MOST_ALIKE)} have the same fault, so its cause may be shared: run validate_fabric"
    )
