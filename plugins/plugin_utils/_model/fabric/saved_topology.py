"""Saved `ibnetdiscover` output, in place of a live sweep."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from ....module_utils._subnet import Subnet
from ....module_utils._text import UnreadableOutput
from ....module_utils._tools import ibnetdiscover
from ..errors import InputError

_MOST_OUTPUTS = 1024


def read_topology(path: Path) -> list[Subnet]:
    """Rails that are separate subnets have one output each, one after the other."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        starts = [match.start() for match in re.finditer(r"^[ \t]*# Initiated from node", text, re.M)]
        if len(starts) > _MOST_OUTPUTS:
            raise UnreadableOutput(f"it holds more than {_MOST_OUTPUTS:,} outputs")
        cuts = [0, *starts[1:], len(text)]
        # Blank lines in front keep a message's line number true.
        parts = ("\n" * text.count("\n", 0, a) + text[a:b] for a, b in pairwise(cuts))
        subnets = [ibnetdiscover.parse(part) for part in parts]
    except UnicodeError as error:
        raise InputError(f"fabric_topology_file {path}: it is not UTF-8 text") from error
    except (OSError, UnreadableOutput) as error:
        raise InputError(f"fabric_topology_file {path}: {error}") from error
    # Sweeps from each port of a node repeat a subnet that its rails share.
    return list({frozenset(node["guid"] for node in s["nodes"]): s for s in subnets}.values())
