"""The optics for which `optics.decay` is open, each with the readings that the runs have kept of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils._text import natural_order
from .._node.light import Light
from .document import FadingOptic, Power
from .episodes import Stay
from .summaries import FADING, DatedFinding


def fading(stays: Iterable[list[Stay]], light_of: Callable[[str], Light]) -> list[FadingOptic]:
    """Each by its weakest fading lane, and the weakest first."""
    still_open = (stay.seen for same in stays for stay in same if stay.ending == "open")
    lanes = [_lane(seen, light_of) for seen in still_open if seen.cause == FADING]
    lanes.sort(key=lambda e: (e["readings"][-1]["dbm"] if e["readings"] else 99, natural_order(e["host"])))
    optics: dict[tuple[str, str], FadingOptic] = {}
    for each in lanes:
        optics.setdefault((each["host"], each["device"]), each)
    return list(optics.values())


def _lane(seen: DatedFinding, light_of: Callable[[str], Light]) -> FadingOptic:
    end, host = seen.ends[0], seen.host or ""
    lane, module = end.get("lane", 0), f"/{end.get('port')}/{end.get('serial')}"
    own = (name for name in light_of(host) if name.endswith(module) and name.startswith(end.get("guid", "")))
    readings = [
        Power(time=each["time"], dbm=dbm)
        for each in light_of(host).get(next(own, ""), [])
        for dbm in each["rx_dbm"][lane : lane + 1]
        if dbm is not None
    ]
    return FadingOptic(
        host=host, device=seen.device or "", serial=end.get("serial"), summary=seen.summary, readings=readings
    )
