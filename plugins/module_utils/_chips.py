"""The chips of a Quantum-3 switch. A sweep shows each as a switch, with one plane of every XDR cable."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ._subnet import SubnetNode

PLANES = 4
_QUANTUM_3 = 0xD2F4
_CHIP = re.compile(r"(MF\d+;[^:]+:Q34[^/]*)/U([1-4])")


def chassis_of(nodes: Iterable[SubnetNode]) -> list[dict[str, int]]:
    """For each such switch, the plane of each chip that was seen, by the chip's GUID."""
    named: dict[str, dict[str, int]] = {}
    by_system: dict[str, dict[str, int]] = {}
    for node in sorted((node for node in nodes if node["kind"] == "switch"), key=lambda node: node["guid"]):
        chip = _CHIP.fullmatch(node["description"])
        if chip:
            named.setdefault(chip[1], {})[node["guid"]] = int(chip[2])
        # A Q3200 is two independent switches in one box.
        if node["device_id"] == _QUANTUM_3 and node["system_guid"] and "Q3200" not in node["description"]:
            chips = by_system.setdefault(node["system_guid"], {})
            chips[node["guid"]] = int(chip[2]) if chip else len(chips) + 1
    # Switches that were never given a name share one, and then only their system GUIDs tell them apart.
    found = [chips for chips in named.values() if _is_one_box(chips)]
    taken = {guid for chips in found for guid in chips}
    others = (chips for chips in by_system.values() if len(chips) > 2 and taken.isdisjoint(chips))
    return [*found, *filter(_is_one_box, others)]


def is_built_in(node: SubnetNode) -> bool:
    """A switch's aggregation node, or the router that a chip can have. No cable leads to either."""
    chip, _, last = node["description"].rpartition("/")
    return node["kind"] == "aggregation" or (last == "RT" and bool(_CHIP.fullmatch(chip)))


def _is_one_box(chips: dict[str, int]) -> bool:
    return len(set(chips.values())) == len(chips) <= PLANES
