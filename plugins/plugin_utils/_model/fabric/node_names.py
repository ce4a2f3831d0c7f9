"""A node-name map, as infiniband-diags and OpenSM read it: a GUID and a quoted name on each line."""

from __future__ import annotations

import re
from pathlib import Path

from ....module_utils._text import guid
from ..errors import InputError

_LINE = re.compile(r"""(0x[0-9a-f]{1,16})\s+(?:"([^"]+)"|([^\s"#][^"#]*))(?:(?<=")\s*)?(?:#.*)?""", re.I)


def read_node_names(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"fabric_node_name_map cannot be read as UTF-8 text: {error}") from error
    names: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match or not (node := guid(match[1])):
            raise InputError(
                f'fabric_node_name_map, line {number}: expected 0xGUID "name", and found {line[:60]!r}'
            )
        name = (match[2] or match[3]).strip()
        if names.setdefault(node, name) != name:
            raise InputError(f"fabric_node_name_map, line {number}: {node} is already named {names[node]}")
    return names
