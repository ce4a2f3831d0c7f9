"""The summary of NVIDIA's `ibdiagnet`, which makes its own sweep of a subnet."""

from __future__ import annotations

import contextlib
import re
from typing import TypedDict

from .._probe import NotRead, Probe
from .._text import UnreadableOutput, first_line
from .diags import Origin

_MOST_MESSAGES = 50
_FOLDER_PREFIX = "railcheck-ibdiagnet."
# It names adaptive routing only when it reads the routing tables. Checking them too would take minutes.
_ROUTING = ("--routing", "--r_opt=dump_only")
_SWITCHES = re.compile(r"^IB Switches +: (\d{1,6})\s*$", re.M)
_ADAPTIVE = re.compile(r"^(?:-I- )?Adaptive Routing is enabled on (\d{1,6}) switch", re.M)
_HEADING = re.compile(r"^-I- Stage +Warnings +Errors\b.*\n", re.M)
_STAGE = re.compile(r"-I- (\S+(?: \S+)*?)(?: +(\d{1,9}) +(\d{1,9})(?: +(\S.*))?| {2,}([^\d\s].*))")


class Stage(TypedDict):
    """A stage that did not run has a comment in place of its counts."""

    name: str
    warnings: int | None
    errors: int | None
    comment: str | None


class AdaptiveRouting(TypedDict):
    switches: int
    enabled_on: int


class _IfItSays(TypedDict, total=False):
    adaptive_routing: AdaptiveRouting


class Summary(_IfItSays):
    """`warnings` and `errors` are the first messages of each kind; the stages count them all."""

    device: str | None
    stages: list[Stage]
    warnings: list[str]
    errors: list[str]


def read(origin: Origin) -> Summary:
    probe = origin.probe
    folder = _temporary_folder(probe)
    try:
        # Its -P is a counter threshold. Never -pc or --scr, which clear counters across the fabric.
        command = probe.run(
            ["ibdiagnet", "-i", origin.device, "-p", str(origin.port), "-o", folder, *_ROUTING]
        )
        return probe.understood(command, parse, needs_root=True)
    finally:
        with contextlib.suppress(NotRead):
            probe.run(["rm", "-rf", "--", folder])


def parse(text: str) -> Summary:
    heading = _HEADING.search(text)
    table, ended, _ = text[heading.end() :].partition("\n\n") if heading else ("", "", "")
    if not ended:
        raise UnreadableOutput(f"no complete summary of stages after {first_line(text)!r}")
    summary = Summary(
        device=None,
        stages=[_stage(line.strip()) for line in table.split("\n")],
        warnings=_messages(text, "W"),
        errors=_messages(text, "E"),
    )
    switches, adaptive = _SWITCHES.search(text), _ADAPTIVE.search(text)
    if switches and adaptive:
        summary["adaptive_routing"] = AdaptiveRouting(switches=int(switches[1]), enabled_on=int(adaptive[1]))
    return summary


def _temporary_folder(probe: Probe) -> str:
    command = probe.run(["mktemp", "-d", "-t", f"{_FOLDER_PREFIX}XXXXXXXX"])
    folder = command.stdout.strip()
    if command.exit_code or not folder.rpartition("/")[2].startswith(_FOLDER_PREFIX):
        raise probe.failure(command)
    return folder


def _stage(line: str) -> Stage:
    match = _STAGE.fullmatch(line[:300])
    if not match:
        raise UnreadableOutput(f"not a stage: {first_line(line)!r}")
    warnings, errors = (int(count) if count else None for count in match.group(2, 3))
    return Stage(name=match[1], warnings=warnings, errors=errors, comment=match[4] or match[5])


def _messages(text: str, level: str) -> list[str]:
    return [line.strip()[:300] for line in re.findall(rf"^-{level}- (.+)", text, re.M)[:_MOST_MESSAGES]]
