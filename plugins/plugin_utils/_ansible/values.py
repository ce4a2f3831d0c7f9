"""Between Ansible's lazy, tagged values and plain Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_PLAIN = frozenset([str, int, float, bool, type(None)])


def plain(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return str.__str__(value)  # str() would keep Ansible's subclass.
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    return next((kind(value) for kind in (bool, int, float) if isinstance(value, kind)), value)
