"""The technician's sheet: open work orders as one page without scripts, for paper or a phone."""

from __future__ import annotations

import html
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ...module_utils._text import natural_order
from .._node.wording import counted, moment, printable
from .._repair.ladder import ACTIONS
from .page import ASSETS, policy_for, template

Order = Mapping[str, Any]
_Lines = list[tuple[str, object]]


class Sheet(NamedTuple):
    orders: Sequence[Order]
    warnings: Mapping[str, str]  # By an order's long id.
    left_out: Sequence[str]  # Sentences on nodes whose orders are not here.
    runbook: str | None
    simulated: bool
    time: float


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _unbroken(short_id: str) -> str:
    return f'<span class="nowrap">{short_id}</span>'


def _stop(order: Order) -> tuple[str | None, str | None, str]:
    """Where the work begins: a rack, a U and a device. Orders of an earlier release have fewer keys."""
    if ACTIONS[order["action"]].at == ["switch"] and order.get("switch_rack"):
        return order["switch_rack"], order.get("switch_u"), order["switch"]
    return order["rack"], order.get("u"), order["node"]


def in_walking_order(orders: Sequence[Order]) -> list[Order]:
    """Rack by rack, and in each from the top down. What has no known place comes last."""

    def key(order: Order) -> tuple[object, ...]:
        rack, u, device = _stop(order)
        height = re.search(r"\d{1,3}", u or "")
        top_down = -int(height[0]) if height else 1
        return rack is None, natural_order((rack or "").casefold()), rack, top_down, natural_order(device)

    return sorted(orders, key=key)


def parts_to_bring(orders: Sequence[Order]) -> Iterator[tuple[str, list[str]]]:
    """Each with the short ids of the orders that need one."""
    parts: dict[str, list[str]] = {}
    for order in orders:
        if part := order.get("bring", ACTIONS[order["action"]].brings):
            parts.setdefault(part, []).append(order["short_id"])
    tool = ACTIONS["clean_and_reseat"].brings
    for part, ids in sorted(parts.items()):
        yield part if part == tool else f"{len(ids)} \N{MULTIPLICATION SIGN} {part}", ids


def _at_the_node(order: Order) -> _Lines:
    peer = f" (as on {order['place_as_on']})" if order.get("place_as_on") else ""
    slot, module = order.get("slot"), order.get("gpu_module")
    is_a_link = "switch" in ACTIONS[order["action"]].at or order["action"] == "replace_host_optic"
    card_serial = order.get("card_serial")
    return [
        ("Rack", order["rack"] or "not known"),
        ("U", order.get("u")),
        ("Slot", slot and f"{slot}{peer}"),
        ("GPU module", None if module is None else f"{module}{peer}"),
        ("Device", " at ".join(filter(None, [order["port"], order["pci"]])) or None),
        ("Cable label", order["cable_label"]),
        (
            "Optic serial" if order["part_number"] else "Serial",
            order["serial"] if order["serial"] != card_serial else None,
        ),
        ("Card serial", None if is_a_link else card_serial),
        ("Chassis serial", order.get("chassis_serial")),
    ]


def _at_the_switch(order: Order) -> _Lines:
    def place(port: object, cage: object) -> str | None:
        return None if port is None else f"cage {cage} (port {port})" if cage else f"port {port}"

    is_moved = order["to_port"] is not None
    return [
        ("Rack", order.get("switch_rack") or "not known"),
        ("U", order.get("switch_u")),
        ("From" if is_moved else "In", place(order["switch_port"], order["cage"])),
        ("To", place(order["to_port"], order.get("to_cage"))),
        ("Cable label", order["cable_label"]),
    ]


def _end(kind: str, name: str, lines: _Lines) -> str:
    rows = "".join(f"<dt>{label}</dt><dd>{_text(value)}</dd>" for label, value in lines if value is not None)
    return f'<div class="end"><h4><span class="note">{kind}</span> {_text(name)}</h4><dl>{rows}</dl></div>'


def _ends(order: Order) -> Iterator[str]:
    """A link's order has both, since the cable is found by either."""
    at = ACTIONS[order["action"]].at
    ends = {"node": _end("Node", order["node"], _at_the_node(order))}
    if order["switch"] and ("switch" in at or order["action"] == "replace_host_optic"):
        ends["switch"] = _end("Switch", order["switch"], _at_the_switch(order))
    return (ends[kind] for kind in sorted(ends, key=lambda kind: kind not in at))


def _tick(label: str) -> str:
    return f'<label><input type="checkbox"><span>{label}</span></label>'


def _order(order: Order, warning: str | None) -> str:
    heading = f'<b class="id">{_text(order["short_id"])}</b> {_text(order["title"])}'
    blanks = "".join(f"<p>{label}</p>" for label in ("Name", "Did this instead", "Note"))
    return (
        f'<article class="card"><h3>{_tick(heading)}</h3>'
        + f'<p class="warning">{_text(warning)}</p>' * bool(warning)
        + f'<p class="instruction">{_text(order["instruction"])}</p>'
        f'<div class="ends">{"".join(_ends(order))}</div>'
        f'<p class="note why">Why: {_text(order["why"])}</p><div class="blanks">{blanks}</div></article>'
    )


def _warning(order: Order, sheet: Sheet) -> str:
    is_shared = sum(other["short_id"] == order["short_id"] for other in sheet.orders) > 1
    twin = f"Another order has this number, so report this one as {order['id']}." * is_shared
    return " ".join(filter(None, [sheet.warnings.get(order["id"]), twin]))


def _sections(sheet: Sheet) -> Iterator[str]:
    orders = in_walking_order(sheet.orders)
    if sheet.left_out:
        lines = "".join(f"<li>{_text(line)}</li>" for line in sheet.left_out)
        yield f'<section id="left-out"><h2>Not on this sheet</h2><ul class="card">{lines}</ul></section>'
    ticks = (
        _tick(f'{_text(part)} <span class="note">for {", ".join(map(_unbroken, ids))}</span>')
        for part, ids in parts_to_bring(orders)
    )
    if parts := "".join(f"<li>{tick}</li>" for tick in ticks):
        yield f'<section id="parts"><h2>Bring</h2><ul class="card">{parts}</ul></section>'
    for rack, theirs in groupby(orders, lambda order: _stop(order)[0]):
        cards = "\n".join(_order(order, _warning(order, sheet)) for order in theirs)
        yield f'<section class="rack"><h2>Rack {_text(rack or "not known")}</h2>\n{cards}</section>'
    if orders:
        yield f'<section id="afterwards"><h2>Afterwards</h2>{_how_to_report(sheet)}</section>'


def _how_to_report(sheet: Sheet) -> str:
    command = (
        f"railcheck done {shlex.quote(sheet.runbook)} ID --by NAME [--instead ACTION] [--note TEXT]"
        if sheet.runbook
        else "ansible-playbook railcheck.fabric.repair_node -e fabric_confirm=true -e fabric_node=NODE "
        "-e fabric_step_done=ID"
    )
    return (
        "<p>Do only what an order says, since the repair finds the bad part by changing one thing at a time. "
        "Give the operator each order's number, your name, and anything else that you did.</p>"
        f"<p><code>{_text(command)}</code></p>"
    )


def render(sheet: Sheet) -> str:
    style = "\n".join((ASSETS / f"{name}.css").read_text("utf-8") for name in ("page", "sheet"))
    headline = counted(len(sheet.orders), "work order") if sheet.orders else "No work order is open"
    return template("sheet").substitute(
        policy=policy_for(style),
        style=style,
        title="SIMULATED " * sheet.simulated + headline,
        banner="" if sheet.simulated else "hidden",
        written=moment(sheet.time),
        headline=headline,
        sections="\n".join(_sections(sheet)),
    )
