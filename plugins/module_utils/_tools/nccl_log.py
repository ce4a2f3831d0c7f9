"""What NCCL's log says each host offered and really used."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import TypedDict

from .._text import quoted

# Without the look behind, every word would be tried again from each of its letters.
# Plugins give a function's whole signature where NCCL gives its file.
HEADER = re.compile(
    r"(?<![\w.-])([\w.-]+):(\d+):\d+ \[-?\d+\] "
    r"(?:\S+ (?:\(\w+\) )?|[^\[\]]{1,300}?\):\d+ )?NCCL (INFO|WARN) ",
    re.A,
)
_PORT = re.compile(r"(?<![\w.-])([\w.-]+):(\d+)(?::\d+){0,4}/(IB|RoCE)", re.A)
_DEVICE = re.compile(r"\[(\d+)\](?:=\{([^{}]*)\}|([^\s{}]+))")
_CHANNEL = re.compile(r" via NET/([^/]+)/(\d+)(?:\(\d+\))?(/GDRDMA)?")
_WHY_SOCKETS = {
    "Failed to open libibverbs": "libibverbs is missing",
    "NCCL_IB_DISABLE set by environment to 1": "NCCL_IB_DISABLE is set",
    "Unable to open device": "a device could not be opened",
    "is incompatible with the local": "the link layers are mixed",
    "NET/IB : No device found": "no RDMA device was found",
}
_NO_LIBFABRIC = re.compile(r"NET/OFI (?:.*find any \w+ provider|aws-ofi-nccl initialization failed)")
_PROVIDER = re.compile(r"NET/OFI Selected [Pp]rovider is (\w{1,40})")
_OVER_TCP = ("tcp", "sockets", "net", "udp")
_PLUGIN_NAMED = re.compile(
    r"(?:Plugin name set by env|NCCL_NET_PLUGIN set by environment) to (?!none)([\w./-]*\w)"
)
_PLUGIN_FAILED = re.compile(r"NET/Plugin ?:.*(?:No plugin found|Could not find|Plugin load)")
_LONGEST_NAME, _LONGEST_SPLICE = 300, 9
_MOST_WARNINGS = 20
_LONGEST_MESSAGE = 4000


class _WithLibfabric(TypedDict, total=False):
    provider: str


class HostLog(_WithLibfabric):
    """`used` and `gpudirect` come from the channels, so they are empty and null in a job on one node."""

    network: str | None
    offered: dict[str, str]  # Each port's link layer.
    used: list[str]
    sockets: bool
    why_sockets: str | None
    gpudirect: bool | None
    hca_filter: str | None
    warnings: list[str]


def messages(text: str) -> Iterator[tuple[str, str, str, str]]:
    """Host, process, level and text. Ranks write to one pipe, so a line can hold several."""
    for line in text.splitlines():
        if headers := line.count("NCCL INFO ") + line.count("NCCL WARN "):
            parts = HEADER.split(line, headers)  # Searching the last message for one more is slow.
            yield from zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4])


def parse(text: str) -> dict[str, HostLog]:
    found = list(messages(text))
    real = spliced_names(Counter((host, process) for host, process, _, _ in found))
    return by_host((real.get(host, host), process, level, said) for host, process, level, said in found)


def spliced_names(seen: Mapping[tuple[str, str], int]) -> dict[str, str]:
    """The real host for each name that another rank's output stuck to or landed in. `seen` counts the lines
    of each host and process. Such a name is rare, and has the process id of a name that is not."""
    usual = {key for key, count in seen.items() if count > 1}
    busy, hosts = {process for _, process in usual}, {host for host, _ in usual}
    real: dict[str, str] = {}
    for name, process in seen:
        if name not in hosts and process in busy and len(name) < _LONGEST_NAME:
            cuts = [(0, end) for end in range(1, len(name))]
            # Containers share process ids, and their names differ in digits or in whole words.
            inside = (
                (start, start + size) for start in range(1, len(name)) for size in range(1, _LONGEST_SPLICE)
            )
            cuts += [(start, end) for start, end in inside if name[start:end].isalpha()]
            shorter = (name[:start] + name[end:] for start, end in cuts)
            real.update((name, each) for each in shorter if (each, process) in usual)
    return real


def by_host(found: Iterable[tuple[str, str, str, str]]) -> dict[str, HostLog]:
    hosts: dict[str, HostLog] = {}
    # A channel names a place in its process's list.
    devices: dict[tuple[str, str], dict[str, list[str]]] = {}
    plugins: dict[str, str] = {}
    for host, process, level, message in found:
        if host not in hosts:
            hosts[host] = HostLog(
                network=None,
                offered={},
                used=[],
                sockets=False,
                why_sockets=None,
                gpudirect=None,
                hca_filter=None,
                warnings=[],
            )
        log, known = hosts[host], devices.setdefault((host, process), {})
        if " via " in message and (channel := _CHANNEL.search(message)):
            log["sockets"] |= channel[1] == "Socket"
            log["gpudirect"] = bool(channel[3]) and log["gpudirect"] is not False
            log["used"] += [
                name
                for name in known.get(channel[2], [])
                if name not in log["used"] and channel[1] != "Socket" and not is_libfabric(channel[1])
            ]
        elif provider := _PROVIDER.match(message):
            if log.get("provider") not in _OVER_TCP:  # One rank that falls back slows them all.
                log["provider"] = provider[1]
        elif named := _PLUGIN_NAMED.match(message):
            plugins[host] = quoted(named[1], 200)
        elif host in plugins and _PLUGIN_FAILED.match(message):
            log["why_sockets"] = f"the network plugin {plugins[host]} could not be loaded"
        else:
            _note(log, known, level, message)
    for log in hosts.values():
        if log["hca_filter"] and log["why_sockets"] == _WHY_SOCKETS["NET/IB : No device found"]:
            log["why_sockets"] = f"NCCL_IB_HCA={log['hca_filter']} matches no active port"
        if any(map(_NO_LIBFABRIC.match, log["warnings"])):  # Images bring the plugin to other adapters too.
            reasons = ["libfabric offers no provider", log["why_sockets"]]
            log["why_sockets"] = ", and ".join(filter(None, reasons))
        if log.get("provider") in _OVER_TCP and is_libfabric(log["network"]):
            log["sockets"], log["why_sockets"] = True, f"libfabric offers only its provider {log['provider']}"
    return hosts


def is_libfabric(network: str | None) -> bool:
    """The plugin has gone by `AWS Libfabric`, `Libfabric` and `OFI`."""
    return (network or "").endswith(("Libfabric", "OFI"))


def _note(log: HostLog, known: dict[str, list[str]], level: str, message: str) -> None:
    if message.startswith(("NET/IB : Using ", "NET/IB: Using ")):
        for index, ports in _devices(message.partition(" OOB ")[0]).items():
            known[index] = list(ports)
            log["offered"].update(ports)
        return
    if fused := re.search(r"Made virtual device \[(\d+)\] name=(\S+)", message):
        known[fused[1]] = list(dict.fromkeys(map(sysfs_name, fused[2].split("+"))))
    elif network := re.match(r"Using (?:internal )?[Nn]etwork (.+)", message):
        log["network"] = network[1].strip()
    elif re.match(r"NET/Socket ?: Using ", message):  # Before 2.5, NCCL says no more than this.
        log["network"] = log["network"] or "Socket"
    elif chosen := re.match(r"NCCL_IB_HCA set (?:by environment )?to (\S+)", message):
        log["hca_filter"] = chosen[1]
    elif level == "WARN" and len(log["warnings"]) < _MOST_WARNINGS:
        log["warnings"] = list(dict.fromkeys([*log["warnings"], quoted(message, _LONGEST_MESSAGE)]))
    log["why_sockets"] = log["why_sockets"] or next(
        (why for sign, why in _WHY_SOCKETS.items() if sign in message), None
    )


@lru_cache(maxsize=256)
def _devices(listed: str) -> dict[str, dict[str, str]]:
    """Each device's ports and their link layers. Every rank of a job prints much the same list."""
    return {
        index: {_name(*port[:2]): port[2] for port in _PORT.findall(merged or single)}
        for index, merged, single in _DEVICE.findall(listed)
    }


def _name(device: str, port: str) -> str:
    return sysfs_name(device) + ("" if port == "1" else f":{port}")


def sysfs_name(device: str) -> str:
    """NCCL lists an adapter's Data Direct path under a name of its own."""
    return device.removesuffix("_dma")
