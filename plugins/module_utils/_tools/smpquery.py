"""What one port is set to do, and its error correction, from `smpquery`."""

from __future__ import annotations

import re

from .._subnet import PortSettings
from .._text import UnreadableOutput, first_line, hexadecimal, integer
from .diags import Address, Origin, fields, flags_for, lane_speeds

_FEC_MODES = {0: "none", 1: "Firecode", 2: "RS(528,514)", 3: "RS(271,257)", 4: "RS(544,514)"}


def read_settings(origin: Origin, address: Address, port: int) -> PortSettings:
    command = origin.run("smpquery", *flags_for(address), "portinfo", address, port)
    return origin.understood(command, parse_settings)


def read_fec(origin: Origin, address: Address, port: int) -> str | None:
    """None if the port does not report it."""
    command = origin.run("smpquery", *flags_for(address), "portinfoextended", address, port)
    return None if "extended not supported" in command.stdout else origin.understood(command, parse_fec)


def parse_settings(text: str) -> PortSettings:
    values = fields(text)
    return PortSettings(
        lanes_enabled=_lanes(values, "Enabled"),
        lanes_supported=_lanes(values, "Supported"),
        lane_gbps_enabled=_speeds(values, "Enabled"),
        lane_gbps_supported=_speeds(values, "Supported"),
    )


def parse_fec(text: str) -> str | None:
    values = fields(text)
    capabilities, mode = hexadecimal(values.get("CapMask")), integer(values.get("FECModeActive"))
    if capabilities is None or mode is None:
        raise UnreadableOutput(f"no FEC mode in {first_line(text)!r}")
    return _FEC_MODES.get(mode, f"mode {mode}") if capabilities & 1 else None


def _lanes(values: dict[str, str], which: str) -> list[int]:
    return sorted(int(lanes) for lanes in re.findall(r"\b(\d{1,2})X", _known(values, f"LinkWidth{which}")))


def _speeds(values: dict[str, str], which: str) -> list[float]:
    names = [f"LinkSpeed{which}", f"LinkSpeedExt{which}"]
    if f"LinkSpeedExt{which}2" in values:  # Only tools that know XDR print it.
        names.append(f"LinkSpeedExt{which}2")
    return sorted(speed for name in names for speed in lane_speeds(_known(values, name)))


def _known(values: dict[str, str], name: str) -> str:
    """A tool that is older than the port leaves speeds out, which would look like a port set to be slow."""
    if name not in values:
        raise UnreadableOutput(f"no {name}")
    if re.search(r"undefined \([1-9]", values[name]):
        raise UnreadableOutput(f"{name} is {first_line(values[name])!r}; the tool may be older than the port")
    return values[name]
