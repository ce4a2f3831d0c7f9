"""What has failed more than once, and whether that has predicted anything in this fleet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from ...module_utils._text import natural_order
from .._node.causes import cause_named
from .._node.ends import short_name
from .._node.finding import End
from .._node.grouping import group_by
from .._node.wording import listed, stamp
from .document import Group, Hindsight, Kind, Offender
from .figures import Fleet, per_1000
from .incidents import Incident
from .stretches import DAY, Stretch

REPEATED = 2
# A fault this soon after the last one closed is often its failed retest, and predicting that proves nothing.
_RETEST_SECONDS = DAY


def offenders(numbers: Mapping[Incident, int]) -> list[Offender]:
    involved: dict[tuple[Kind, str], list[tuple[Incident, str]]] = {}
    for incident in numbers:
        parts = (part for ends in reversed(incident.struck) for part in _parts(incident, ends[:2]))
        for part, where in {(kind, name): where for kind, name, where in parts}.items():
            involved.setdefault(part, []).append((incident, where))
    found = [
        Offender(
            kind=kind,
            name=name,
            where=listed(dict.fromkeys(where for _, where in reversed(times) if where), 3),
            incidents=len(times),
            open=sum(each.ending == "open" for each, _ in times),
            causes=dict(Counter(each.cause for each, _ in times).most_common()),
            last_opened=stamp(times[-1][0].opened),
            numbers=[numbers[each] for each, _ in times],
        )
        for (kind, name), times in involved.items()
        if len(times) >= REPEATED
    ]
    kinds = get_args(Kind)
    return sorted(found, key=lambda e: (kinds.index(e["kind"]), -e["incidents"], natural_order(e["name"])))


def _parts(incident: Incident, ends: Sequence[End]) -> Iterator[tuple[Kind, str, str]]:
    """Each with where it was. A port's optic has no part in a fault of the card behind it."""
    of_a_link = cause_named(incident.cause).part == "link"
    if incident.host:
        yield "node", incident.host, ""
    elif incident.shared and len(ends) == 1 and "switch" in ends[0] and "port" not in ends[0]:
        yield "switch", ends[0]["switch"], ""
        return
    names = list(map(short_name, ends))
    if of_a_link and ends and ("port" in ends[0] or "device" in ends[0]):
        # A node's port is known even when its far end is not.
        name = names[0] if "node" in ends[0] else " to ".join(sorted(names))
        label = next((f"label {end['label']}" for end in ends if "label" in end), None)
        far = f"to {names[1]}" if "node" in ends[0] and len(names) > 1 else None
        yield "cable", name, " ".join(filter(None, [far, label]))
    for end, name in zip(ends, names, strict=True):
        if of_a_link and "switch" in end and "port" in end:
            yield "switch_port", name, "".join(f"to {other}" for other in names if other != name)
        if "serial" in end and (of_a_link or "gpu" in end):
            yield "serial", end["serial"], name


def hindsight(incidents: Sequence[Incident], fleet: Fleet, period: Stretch, split: float) -> Hindsight | None:
    """The nodes that were repeat offenders at `split` against the others, by their incidents after it."""
    by_host = group_by(incidents, lambda each: each.host)
    flagged: list[tuple[int, float]] = []
    others: list[tuple[int, float]] = []
    for host in fleet.hosts:
        own, days = by_host.get(host, []), fleet.node_days((split, period[1]), [host])
        if days:
            group = flagged if sum(each.opened < split for each in own) >= REPEATED else others
            group.append((sum(each.opened >= split for each in _without_retests(own)), days))
    if not flagged or not others:
        return None
    return Hindsight(split=stamp(split), flagged=_group(flagged), others=_group(others))


def _without_retests(own: Sequence[Incident]) -> Iterator[Incident]:
    for number, incident in enumerate(own):
        if not any(0 <= incident.opened - each.closed <= _RETEST_SECONDS for each in own[:number]):
            yield incident


def _group(nodes: Sequence[tuple[int, float]]) -> Group:
    later, days = sum(count for count, _ in nodes), sum(days for _, days in nodes)
    return Group(nodes=len(nodes), later_incidents=later, per_1000_node_days=per_1000(later, days))
