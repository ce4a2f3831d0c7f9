"""What is refused in any YAML file of a user's, before a loader builds it."""

from __future__ import annotations

from dataclasses import dataclass, field

import yaml

from .errors import InputError

_DEEPEST = 50
# In characters, what aliases may add beyond ten times the file itself.
_MOST_REPEATED = 1_000_000


@dataclass
class _Open:
    """A list or a mapping whose end has not come yet."""

    anchor: str | None = None
    is_mapping: bool = False
    size: int = 1
    children: int = 0
    key_lines: dict[str, int] = field(default_factory=dict)


def refuse_traps(text: str | bytes, loader: type = yaml.SafeLoader) -> None:
    """Ten lines of aliases can stand for a billion values, deep nesting overflows the stack, and of two
    equal keys, as after a forgotten dash, a loader silently keeps the last."""
    stack, sizes, repeated = [_Open()], dict[str | None, int](), 0
    for event in yaml.parse(text, loader):
        line, size = event.start_mark.line + 1 if event.start_mark else 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            if len(stack) > _DEEPEST:
                raise InputError(f"line {line}: it is nested more than {_DEEPEST} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = stack.pop()
            size = sizes[ended.anchor] = ended.size
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = 1 + len(event.value)
            _refuse_a_second(stack[-1], event.value, line)
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in stack):
                raise InputError(f"line {line}: a value contains itself")
            size = sizes.get(event.anchor, 1)
            repeated += size
            if repeated > _MOST_REPEATED + 10 * len(text):
                raise InputError(f"line {line}: its aliases repeat too much. Write the values out")
        stack[-1].size += size
        stack[-1].children += bool(size)


def _refuse_a_second(parent: _Open, key: str, line: int) -> None:
    if parent.is_mapping and parent.children % 2 == 0 and key != "<<":
        if key in parent.key_lines:
            raise InputError(f"line {line}: {key} is given twice, first in line {parent.key_lines[key]}")
        parent.key_lines[key] = line
