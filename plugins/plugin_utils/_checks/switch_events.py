"""What Ethernet switches logged of their ports: links that flap, and ports that were error-disabled."""

from __future__ import annotations

from typing import Any

from ...module_utils._switches.base import Disabled
from .._model.fabric.cabling import Cabling
from .._model.fabric.graph import Fabric
from .._model.fabric.port_events import PlacedPort, placed_ports
from .._node.ends import short_name
from .._node.node import STARTING_SECONDS
from .._node.registry import Problem, Results, check, fail, good, warn
from .._node.wording import counted, moment
from .manager_log import CHANGES_THAT_FAIL, CHANGES_THAT_WARN, RECENT_SECONDS


def _changes(fabric: Fabric, port: PlacedPort) -> list[float]:
    """A node's links come and go several times while it starts, and a repair unplugs them."""
    changes = [*port.far.port.get("changes", ()), port.far.port.get("last_change")]
    if not any(changes):
        return []
    since = fabric.evidence["time"] - RECENT_SECONDS
    if port.node:
        since = max(
            since, port.node.repaired_at, (port.node.facts["host"]["boot_time"] or 0) + STARTING_SECONDS
        )
    times = (port.on_our_clock(change["time"]) for change in changes if change)
    return [time for time in times if time > since]


def flapping(switch: str, times: list[float], **place: Any) -> Problem | None:
    if len(times) < CHANGES_THAT_WARN:
        return None
    report = fail if len(times) >= CHANGES_THAT_FAIL else warn
    summary = f"{switch} logged {counted(len(times), 'link change')}, last at {moment(times[-1])}"
    return report("flapping_link", summary, 0, len(times), time=times[-1], **place)


@check(
    "switch.flaps",
    on="fabric",
    about="switch",
    needs=["switches", "switch_log"],
    seen="over_time",
    by_part=True,
)
def flaps(fabric: Fabric, cabling: Cabling) -> Results:
    """An Ethernet switch logged fewer than 4 changes of a rail or an uplink in 24 hours, leaving out those
    up to the node's last start or repair. From 10 changes it fails, and otherwise warns. Onyx dates only
    a port's last change: it warns if that is so recent, and the port has changed 10 times in all."""
    logged: dict[tuple[str, ...], tuple[PlacedPort, list[float]]] = {}
    for port in placed_ports(cabling):
        if port.kind in ("rail", "switches") and (
            "changes" in port.far.port or "last_change" in port.far.port
        ):
            times = _changes(fabric, port)
            if port.keys not in logged or len(times) > len(logged[port.keys][1]):  # Both ends log a link.
                logged[port.keys] = port, times
    for keys, (port, times) in logged.items():
        if not times:
            yield good(*keys)
            continue
        ends = port.ends(cabling)
        yield flapping(port.far.host, times, ends=ends) or _undated(port, times, ends=ends) or good(*keys)


def _undated(port: PlacedPort, times: list[float], **place: Any) -> Problem | None:
    counters = port.far.port["counters"]
    total = (counters and counters["second"].get("carrier_changes")) or 0
    if "last_change" not in port.far.port or not times or total < CHANGES_THAT_FAIL:
        return None
    summary = f"{port.far.host} has counted {total:,} link changes in all, the last at {moment(times[-1])}"
    return warn("flapping_link", summary, 0, total, time=times[-1], **place)


def why_disabled(port: str, disabled: Disabled) -> str:
    summary = f"{port} is error-disabled"
    summary += f" for {disabled['reason']}" if disabled["reason"] else ""
    return summary + (f", since {moment(disabled['time'])}" if disabled["time"] else "")


@check("switch.port_disabled", on="fabric", about="switch", needs=["switches"], by_part=True)
def port_disabled(fabric: Fabric, cabling: Cabling) -> Results:
    """No Ethernet switch has error-disabled a port, or holds it down by protodown. That fails for a rail or
    an uplink, and warns where it is not known what the port leads to."""
    for port in placed_ports(cabling):
        disabled = port.far.port.get("disabled")
        if not disabled:
            yield good(port.key, counted=port.far.port["up"])
        elif port.kind != "other":
            time = disabled["time"] and port.on_our_clock(disabled["time"])
            summary = why_disabled(short_name(fabric.end(port.key)), {**disabled, "time": time})
            report, ends = warn if port.kind == "unknown" else fail, port.ends(cabling)
            yield report("port_disabled", summary, "enabled", disabled["reason"], ends=ends, time=time)
