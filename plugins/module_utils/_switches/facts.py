"""Everything that one call learns about an Ethernet switch. docs/reference/facts.md lists the keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, TypedDict

from .. import _facts
from .._machine import Machine
from .._probe import Gap, NotRead, Probe, file_problem
from .base import SwitchPort, System
from .cumulus import Cumulus
from .eos import Eos
from .onyx import Onyx
from .sonic import Sonic

SYSTEMS: dict[str, System] = {system.name: system for system in (Cumulus(), Sonic(), Eos(), Onyx())}
ARGUMENT_SPEC = {name: spec for name, spec in _facts.ARGUMENT_SPEC.items() if name != "gather_subset"}
# What Ansible says of a Python that is too old for it, and what one says of these files.
_OLD_PYTHON = re.compile(r"requires (?:a minimum of )?Python|SyntaxError|'type' object is not subscriptable")
_OF_A_CLI = re.compile(r"% (?:Invalid input|Unrecognized command)|UNIX shell commands cannot be executed")
_USE_A_NETWORK_CONNECTION = (
    "for Arista EOS or NVIDIA Onyx, set ansible_connection to ansible.netcommon.network_cli, and "
    "ansible_network_os to arista.eos.eos or mellanox.onyx.onyx"
)


class _SinceFormat1(TypedDict, total=False):
    time: float  # When the reading ended.


class SwitchFacts(_SinceFormat1):
    format: int
    hostname: str | None
    system: str
    ports: list[SwitchPort]
    gaps: list[Gap]


def explained(result: dict[str, Any]) -> dict[str, Any]:
    """On the controller, since the module does not start on such a switch."""
    said = " ".join(str(result.get(key)) for key in ("msg", "module_stderr", "module_stdout"))
    if result.get("failed") and _OLD_PYTHON.search(said):
        return {**result, "msg": "its Python is older than 3.9: Cumulus Linux must be 5.9 or newer"}
    if result.get("failed") and _OF_A_CLI.search(said):
        return {**result, "msg": f"it has no shell: {_USE_A_NETWORK_CONNECTION}"}
    return result


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    if mistake := _facts.mistaken_timing(options):
        return {"failed": True, "msg": mistake}
    system = next((system for system in SYSTEMS.values() if machine.which(system.tool)), None)
    if system is None:
        return {
            "failed": True,
            "msg": f"it runs neither Cumulus Linux nor SONiC; {_USE_A_NETWORK_CONNECTION}",
        }
    probe = Probe(machine, options["command_timeout"])
    neighbours = probe.plan("lldp", partial(system.neighbours, probe))
    try:
        ports = system.read(probe, options["sample_seconds"])
    except NotRead as problem:
        return {"failed": True, "msg": str(problem)}
    except OSError as error:
        return {"failed": True, "msg": str(file_problem(error))}
    probe.run_planned()
    if neighbours.value is not None:
        for port in ports:
            port["neighbours"] = [each for each in neighbours.value if each["interface"] == port["name"]]
    hostname = system.hostname(probe)
    facts = SwitchFacts(
        format=_facts.FORMAT,
        hostname=hostname,
        system=system.name,
        ports=ports,
        gaps=probe.gaps,
        time=round(machine.now(), 3),
    )
    raw = {"raw_output": probe.raw_output()} if options["raw_output"] else {}
    return {"changed": False, "switch": facts, **raw}
