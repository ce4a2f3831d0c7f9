"""Variables whose names are nearly those of a setting. Ansible would ignore them in silence."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cache

from .._model.errors import InputError
from .settings import PREFIX, names

_OTHER_NAMES = (
    "fabric_acceptance",
    "fabric_gate_result",
    "fabric_result",
    "fabric_verdict",
    "fabric_node_to_repair",
    "fabric_repair",
    "fabric_hook",
    "fabric_drain_result",
    "fabric_drain_outcome",
    "fabric_configure_result",
    "fabric_repair_outcome",
    "fabric_drill_action",
    "fabric_drill_port",
)


def refuse_near_misses(variables: Iterable[str], where: str = "") -> None:
    for name in variables:
        if meant := _meant(name):
            raise InputError(f"{name} is not a setting of railcheck.fabric. Did you mean {meant}?{where}")


@cache
def _meant(name: str) -> str | None:
    """Other roles use `fabric_` too, so only a close likeness counts."""
    known = [*names(), *_OTHER_NAMES]
    spelt = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if name in known or name.startswith("_"):
        return None
    prefix, _, rest = spelt.partition("_")
    if prefix != "fabric":
        typo = len(prefix) > 4 and SequenceMatcher(None, prefix, "fabric").ratio() >= 0.8
        return PREFIX + rest if typo and PREFIX + rest in known else None
    likeness = {ours: SequenceMatcher(None, rest, ours.removeprefix(PREFIX)).ratio() for ours in known}
    best = max(likeness, key=likeness.__getitem__)
    # In a short name one letter changes the word: fabric_mode is not fabric_node.
    return best if likeness[best] >= (0.75 if len(best) >= len(PREFIX) + 10 else 0.8) else None
