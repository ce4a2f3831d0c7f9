"""One subnet manager's own account of itself, from `sminfo`."""

from __future__ import annotations

import re

from .._subnet import Manager
from .._text import UnreadableOutput, first_line
from .diags import Address, Origin, flags_for

_STATES = ("inactive", "discovering", "standby", "master")
_ANSWER = re.compile(
    r"sminfo: sm lid (\d{1,5}) sm guid 0x([0-9a-f]{1,16}), activity count \d+ "
    r"priority (\d{1,2}) state ([0-3]) "
)


def read(origin: Origin, address: Address | None = None) -> Manager | None:
    """The manager at an address, or the one that the local port was told of. None if it does not answer."""
    # Never a second number, which changes the manager's state.
    command = origin.run("sminfo", *flags_for(address), *([address] if address else []))
    if "iberror: failed: query" in command.stdout:
        return None
    return origin.understood(command, parse)


def parse(text: str) -> Manager:
    match = _ANSWER.search(text)
    if not match:
        raise UnreadableOutput(f"no subnet manager in {first_line(text)!r}")
    return Manager(
        guid=f"0x{match[2]:0>16}",
        lid=int(match[1]) or None,
        priority=int(match[3]),
        state=_STATES[int(match[4])],
    )
