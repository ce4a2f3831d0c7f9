"""NCCL's settings file."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._machine import Machine
from .._probe import read_if_there

PATH = "/etc/nccl.conf"
NAME = r"NCCL_\w+"


def read(machine: Machine) -> dict[str, str]:
    return parse(read_if_there(machine, PATH) or "")


def parse(text: str) -> dict[str, str]:
    """As NCCL reads it: the first line for a name wins, and a value keeps any quotes."""
    return dict(reversed(re.findall(rf"^({NAME})=(.*)$", text, re.M | re.A)))


def number(value: str | None) -> int | None:
    """As NCCL reads one: 0x is hexadecimal, a leading 0 is octal, and what follows the digits is ignored."""
    match = re.match(r"\s*([-+]?)(?:0[xX]([0-9a-fA-F]{1,16})|(0[0-7]{0,20})|([0-9]{1,20}))", value or "")
    if not match:
        return None
    return int(match[1] + (match[2] or match[3] or match[4]), 16 if match[2] else 8 if match[3] else 10)


def edited(text: str, settings: Mapping[str, str | None]) -> str:
    """Every other line stays as it is. None removes a setting."""
    left, lines = dict(settings), []
    for line in text.removesuffix("\n").split("\n") if text else []:
        name = line.partition("=")[0]
        if name not in settings or "=" not in line:
            lines.append(line)
        elif (value := left.pop(name, None)) is not None:
            lines.append(f"{name}={value}")
    lines += [f"{name}={value}" for name, value in left.items() if value is not None]
    return "".join(f"{line}\n" for line in lines)
