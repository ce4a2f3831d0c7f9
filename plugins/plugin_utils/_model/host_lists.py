"""Host lists as Slurm and pdsh take them."""

from __future__ import annotations

import math
import re

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from .errors import InputError

MOST_NODES = 16_384
_MOST_WRITTEN = 4 * MOST_NODES  # A list may name a node twice, or take some away.
_PATTERN = re.compile(r"(?:\[[^\[\]]*\]|[^,!&^])+")
_RANGE = re.compile(r"(\d+)-(\d+)")


def expand(host_list: str, what: str) -> list[str]:
    """A list is measured before it is built, since a wrong digit can make it billions long."""
    pattern = re.sub(r"[\s,]+", ",", host_list).strip(",")
    too_many = InputError(f"{what} names more than {MOST_NODES:,} nodes")
    if sum(map(_size, _PATTERN.findall(pattern))) > _MOST_WRITTEN:
        raise too_many
    try:
        nodes = NodeSet(pattern, resolver=RESOLVER_NOGROUP)
    except NodeSetException as error:
        raise InputError(f"{what} is no host list such as su[3-4]-n[01-32]: {error}") from error
    if len(nodes) > MOST_NODES:
        raise too_many
    return list(nodes)


def _size(pattern: str) -> float:
    brackets = re.findall(r"\[([^\[\]]*)\]", pattern)
    return math.prod(sum(map(_span, ranges.split(","))) for ranges in brackets)


def _span(written: str) -> float:
    found = _RANGE.match(written)
    if not found:
        return 1.0
    first, last = found.groups()
    return math.inf if max(len(first), len(last)) > 18 else max(int(last) - int(first) + 1.0, 1)
