"""Directed routes through a swept subnet. On a multi-plane fabric, management packets cannot go by LID."""

from __future__ import annotations

from ._subnet import Subnet, SubnetPort

_MOST_HOPS = 63


class Routes:
    """From the port that the sweep left from, which on a multi-plane adapter is its first linked plane."""

    def __init__(self, subnet: Subnet) -> None:
        linked = sorted((port for port in subnet["ports"] if port["peer_guid"]), key=lambda p: int(p["port"]))
        exits: dict[str, list[SubnetPort]] = {n["guid"]: [] for n in subnet["nodes"] if n["kind"] == "switch"}
        for port in linked:
            exits.get(port["node_guid"], []).append(port)
        self._start = next((port for port in linked if port["guid"] == subnet["seen_from"]), None)
        self._to_switch: dict[str, tuple[int, ...]] = {}
        queue: list[tuple[tuple[int, ...], SubnetPort]] = [((0,), self._start)] if self._start else []
        for path, port in queue:
            switch = port["peer_guid"] or ""
            if switch in exits and switch not in self._to_switch and len(path) < _MOST_HOPS:
                self._to_switch[switch] = (*path, int(port["port"]))
                queue += [(self._to_switch[switch], onward) for onward in exits[switch]]

    def to(self, port: SubnetPort) -> str | None:
        """Such as `0,1,37`. An adapter's port is reached over its own link."""
        if port is self._start:
            return "0"
        path = self._to_switch.get(port["node_guid"])
        if path is None and (before := self._to_switch.get(port["peer_guid"] or "")):
            path = (*before, int(port["peer_port"] or 0))
        return ",".join(map(str, path)) if path else None
