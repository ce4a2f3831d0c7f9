"""Peers say mostly the same. Holding each repeated part once lets a large fleet fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
# Readings that differ have nothing to share.
_OF_NUMBERS = frozenset(["first", "second", "values", "light", "counts"])
_BY_IDENTITY = "last_seen"  # Its keys are a host's own, and its parts come in the same order as its peers'.


def sharing(documents: Iterable[T]) -> Iterator[T]:
    """Each takes over the parts that equal those of the one before it, so none may be changed afterwards."""
    before = None
    for document in documents:
        _take_over(document, before)
        yield (before := document)


def _take_over(new: Any, old: Any) -> None:
    if type(new) is not type(old):
        return
    for key, theirs in old.items() if type(old) is dict else enumerate(old[: len(new)]):
        kind = type(theirs)
        if kind is str or kind is dict or kind is list:
            ours = new.get(key) if type(new) is dict else new[key]
            if ours == theirs:
                new[key] = theirs
            elif key == _BY_IDENTITY and type(ours) is kind is dict:
                _take_over([*ours.values()], [*theirs.values()])
            elif kind is not str and key not in _OF_NUMBERS:
                _take_over(ours, theirs)
