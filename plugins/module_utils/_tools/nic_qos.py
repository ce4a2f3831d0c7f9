"""A NIC's trust, DSCP map, PFC, ETS and buffers, through `mlnx_qos`, or `dcb` without it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, TypedDict

from .._machine import Machine
from .._probe import NotRead, Probe, is_unsupported
from .._text import UnreadableOutput, first_line, in_whole_lines, integer, number

PRIORITIES, DSCPS = range(8), range(64)


class _OfSomeTools(TypedDict, total=False):
    limit_percent: int  # Of the link's rate.


class TrafficClass(_OfSomeTools):
    number: int
    priorities: list[int]
    algorithm: str
    percent: int | None
    limit_gbps: float | None


class _OfDcb(TypedDict, total=False):
    without_limits: bool  # The rate limits of its classes were not read.


class Qos(_OfDcb):
    trust: str | None
    dscp_priorities: list[int | None] | None  # By DSCP.
    pfc_priorities: list[int]
    priority_buffers: list[int] | None
    buffer_bytes: list[int] | None
    ets: list[TrafficClass]
    dcbx: str | None
    lldpad: bool


def _is_for_mlnx_qos(machine: Machine, interface: str) -> bool:
    """NVIDIA's tool is not run on another maker's NIC. A bond or a VLAN shows no maker."""
    maker = machine.read(f"/sys/class/net/{interface}/device/vendor")
    return maker in (None, "0x15b3") and bool(machine.which("mlnx_qos"))


def read(probe: Probe, interface: str) -> Qos:
    if _is_for_mlnx_qos(probe.machine, interface):
        return probe.parsed(["mlnx_qos", "-i", interface], in_whole_lines(parse), needs_root=True)
    if not probe.machine.which("dcb"):
        is_foreign = probe.machine.which("mlnx_qos")
        raise NotRead(
            "missing", "dcb is not installed" if is_foreign else "neither mlnx_qos nor dcb is installed"
        )
    return read_dcb(probe, interface)


def read_dcb(probe: Probe, interface: str) -> Qos:
    shown = {}
    for part in ("pfc", "app", "ets", "buffer"):
        command = probe.run(["dcb", "-j", part, "show", "dev", interface])
        if part == "pfc" or not is_unsupported(command):
            shown[part] = probe.understood(command, _json)
    try:
        return _from_dcb(shown, "lldpad" in probe.processes)
    except (LookupError, TypeError, ValueError) as error:
        raise NotRead("garbled", "dcb printed something unexpected") from error


def parse(text: str) -> Qos:
    """The text of `mlnx_qos`."""

    def row(label: str) -> list[int] | None:
        match = re.search(rf"^[ \t]+{label}((?: +[0-7]){{8}})\s", text, re.M)
        return [int(cell) for cell in match[1].split()] if match else None

    enabled = row("enabled")
    if enabled is None:
        raise UnreadableOutput(f"no PFC settings in {first_line(text)!r}")
    trust = re.search(r"Priority trust state: (dscp|pcp)", text)
    dcbx = re.search(r"DCBX mode: (OS|Firmware)", text)
    buffers = re.search(r"Receive buffer size \(bytes\): ((?:[0-9]{1,10},){8})", text)
    mapped = {
        int(dscp): int(priority)
        for priority, listed in re.findall(r"prio:([0-7]) dscp:([0-9,]+)", text)
        for dscp in re.findall(r"([0-9]{2}),", listed)
    }
    classes = re.findall(
        r"^tc: ([0-7]) ratelimit: (.*?), tsa: (\w+)(?:, bw: (\d+)%)?((?:\s+priority: +[0-7])*)", text, re.M
    )
    return Qos(
        trust=trust[1] if trust else None,
        dscp_priorities=[mapped.get(dscp) for dscp in DSCPS] if mapped else None,
        pfc_priorities=[priority for priority in PRIORITIES if enabled[priority]],
        priority_buffers=row("buffer"),
        buffer_bytes=[int(size) for size in buffers[1].split(",")[:8]] if buffers else None,
        ets=[
            TrafficClass(
                number=int(tc),
                priorities=[int(priority) for priority in re.findall(r"[0-7]", members)],
                algorithm=algorithm,
                percent=integer(percent),
                limit_gbps=number(limit),
            )
            for tc, limit, algorithm, percent, members in classes
        ],
        dcbx=dcbx[1].lower() if dcbx else None,
        lldpad="lldpad service is running" in text,
    )


def _json(text: str) -> Any:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise UnreadableOutput(f"not a JSON object: {first_line(text)!r}") from error


def _from_dcb(shown: dict[str, Any], lldpad: bool) -> Qos:
    """The driver trusts DSCP exactly while its table has an entry for one."""
    mapped = {int(dscp): int(priority) for dscp, priority in shown.get("app", {}).get("dscp_prio", [])}
    ets, buffers, enabled = shown.get("ets", {}), shown.get("buffer", {}), shown["pfc"]["prio_pfc"]
    if [type(flag) for flag in enabled] != [bool] * len(PRIORITIES):
        raise ValueError(enabled)
    return Qos(
        trust="dscp" if mapped else "pcp" if "app" in shown else None,
        dscp_priorities=[mapped.get(dscp) for dscp in DSCPS] if mapped else None,
        pfc_priorities=[priority for priority in PRIORITIES if enabled[priority]],
        priority_buffers=[int(buffer) for buffer in buffers.get("prio_buffer", [])] or None,
        buffer_bytes=[int(size) for size in buffers.get("buffer_size", [])] or None,
        ets=[
            TrafficClass(
                number=tc,
                priorities=[priority for priority in PRIORITIES if ets["prio_tc"][priority] == tc],
                algorithm=str(ets["tc_tsa"][tc]),
                percent=int(ets["tc_bw"][tc]) or None,
                limit_gbps=None,
            )
            for tc in sorted(set(ets.get("prio_tc", [])))
        ],
        dcbx=None,
        lldpad=lldpad,
        without_limits=True,
    )


def trust_command(machine: Machine, interface: str, trust: str) -> list[str]:
    """Trusting DSCP starts from the usual map of eight values to a priority."""
    if _is_for_mlnx_qos(machine, interface):
        return ["mlnx_qos", "-i", interface, "--trust", trust]
    verb, entries = (
        ("replace", [f"{dscp}:{dscp // 8}" for dscp in DSCPS]) if trust == "dscp" else ("flush", [])
    )
    return ["dcb", "app", verb, "dev", interface, "dscp-prio", *entries]


def map_command(
    machine: Machine, interface: str, dscp: int, priority: int, remove: bool = False
) -> list[str]:
    if _is_for_mlnx_qos(machine, interface):
        return ["mlnx_qos", "-i", interface, "--dscp2prio", f"{'del' if remove else 'set'},{dscp},{priority}"]
    return ["dcb", "app", "del" if remove else "replace", "dev", interface, "dscp-prio", f"{dscp}:{priority}"]


def pfc_command(machine: Machine, interface: str, priorities: Sequence[int]) -> list[str]:
    if _is_for_mlnx_qos(machine, interface):
        return ["mlnx_qos", "-i", interface, "--pfc", ",".join(str(int(n in priorities)) for n in PRIORITIES)]
    return ["dcb", "pfc", "set", "dev", interface, "prio-pfc", "all:off", *(f"{n}:on" for n in priorities)]


def buffer_command(machine: Machine, interface: str, of_sizes: bool, values: Sequence[int]) -> list[str]:
    """Sets each buffer's size, or else each priority's buffer."""
    if _is_for_mlnx_qos(machine, interface):
        option = "--buffer_size" if of_sizes else "--prio2buffer"
        return ["mlnx_qos", "-i", interface, option, ",".join(map(str, values))]
    pairs = [f"{number}:{value}" for number, value in enumerate(values)]
    return ["dcb", "buffer", "set", "dev", interface, "buffer-size" if of_sizes else "prio-buffer", *pairs]
