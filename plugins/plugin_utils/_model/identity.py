"""Whether the machine that answered is the one that was named."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .node import Node
from .wording import listed


def _short(name: str | None) -> str:
    return (name or "").partition(".")[0].casefold()


def _is_itself(node: Node) -> bool:
    return _short(node.facts["host"]["hostname"]) in map(
        _short, (node.name, node.declared.scheduler_name or node.name)
    )


def mistaken(nodes: Sequence[Node], inventory: Iterable[str]) -> dict[str, str]:
    """The hosts at whose address another machine answered, and what shows it."""
    named = {_short(host): host for host in inventory}
    by_machine: dict[tuple[str | None, ...], list[Node]] = {}
    wrong = {}
    for node in nodes:
        host = node.facts["host"]
        # Containers share a boot id and cloned images a name, so it takes both and the adapters.
        if host["boot_id"]:
            identity = (host["boot_id"], host["hostname"], *(port["guid"] for port in node.ports))
            by_machine.setdefault(identity, []).append(node)
        other = named.get(_short(host["hostname"]))
        if other and not _is_itself(node) and _short(other) != "localhost":
            wrong[node.name] = f"the machine that answered calls itself {other}"
    for twins in (twins for twins in by_machine.values() if len(twins) > 1):
        rightful = [node for node in twins if _is_itself(node)]
        for node in (node for node in twins if [node] != rightful):
            others = listed(twin.name for twin in twins if twin is not node)
            wrong[node.name] = f"the machine that answered is the same as {others}"
    return wrong
