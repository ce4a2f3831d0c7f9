"""ubergemm, which ships with DCGM 4 and measures one GPU's matrix multiplication."""

from __future__ import annotations

import re

from .._machine import Machine
from .._text import UnreadableOutput, first_line, number

_PLUGINS = "/usr/libexec/datacenter-gpu-manager-4/plugins"


def find(machine: Machine) -> str | None:
    try:
        newest_first = machine.entries(_PLUGINS)[::-1]
    except OSError:  # Then nothing in it could be run either.
        newest_first = []
    places = [f"{_PLUGINS}/{cuda}/{part}ubergemm" for cuda in newest_first for part in ("updated/", "")]
    return next(filter(None, map(machine.which, ["ubergemm", *places])), None)


def parse(text: str) -> float:
    """TFLOPS, from the last line that gives a figure."""
    figures = [number(figure) for figure in re.findall(r"GFlops:\s*(\S{1,40}) GFlops", text)]
    if not figures or figures[-1] is None:
        raise UnreadableOutput(f"no GFlops in {first_line(text)!r}")
    return round(figures[-1] / 1000, 3)
