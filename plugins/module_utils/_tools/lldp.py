"""LLDP neighbours, from `lldpctl`."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from .._probe import NotRead, Probe
from .._text import UnreadableOutput, first_line, integer


class Neighbour(TypedDict):
    interface: str  # Ours.
    name: str | None
    chassis_id: str | None
    port: str | None
    port_mac: str | None
    forwards: bool  # It says that it is a bridge or a router.
    frame_bytes: int | None
    addresses: list[str]


def read(probe: Probe) -> list[Neighbour]:
    command = probe.run(["lldpctl", "-f", "json0"])
    if command.exit_code and "No such file" in command.stderr:  # The daemon's socket.
        raise NotRead("missing", "lldpd is not running")
    return probe.understood(command, parse, needs_root=True)


def parse(text: str) -> list[Neighbour]:
    """`-f json0`, or `-f json`, in which one item is an object and several are a list."""
    try:
        [top] = _many(json.loads(text)["lldp"])
        return [_neighbour(*named) for entry in _many(top.get("interface")) for named in _named(entry, "via")]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnreadableOutput(f"not lldpctl's JSON: {first_line(text)!r}") from error


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _texts(value: Any) -> list[str]:
    return [str(item["value"] if isinstance(item, dict) else item) for item in _many(value)]


def _text(value: Any) -> str | None:
    return next(iter(_texts(value)), None)


def _named(entry: Any, field: str) -> list[tuple[Any, Any]]:
    """In `-f json` a name is the key of its object. `field` is one that the object itself has."""
    is_itself = not entry or "name" in entry or field in entry
    return [(_text(entry.get("name")), entry)] if is_itself else list(entry.items())


def _neighbour(interface: Any, entry: Any) -> Neighbour:
    name, chassis = _named(_many(entry["chassis"])[0], "id")[0]
    port = _many(entry["port"])[0]
    identity = _many(port["id"])[0]
    # Hosts, and some switches, send an address or a number, and give the name as the description.
    by_name = identity["type"] in ("ifname", "ifalias") or (
        identity["type"] == "local" and not identity["value"].isdigit()
    )
    abilities = {each["type"] for each in _many(chassis.get("capability")) if each["enabled"]}
    return Neighbour(
        interface=str(interface),
        name=name,
        chassis_id=_text(chassis.get("id")),
        port=(None if by_name else _text(port.get("descr"))) or _text(identity),
        port_mac=_text(identity) if identity["type"] == "mac" else None,
        forwards=bool(abilities & {"Bridge", "Router"}),
        frame_bytes=integer(_text(port.get("mfs"))),
        addresses=_texts(chassis.get("mgmt-ip")),
    )
