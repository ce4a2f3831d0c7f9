"""Which host and which device an output is of, where it does not say so itself."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from ....module_utils._text import short_host
from .readers import READERS, programs
from .shown import NO_NAME, Output

_IN_ORDER = re.compile(
    "read|sample|snap|run|try|time|input|result|file|stat|count|before|after|test|log|out|day|round|pass|step|min"
)
_NOT_A_HOST = re.compile(
    rf"(?i)(?<![a-z])(?:{programs()}|output|kern(?:el)?|syslog|messages)|\.(?:txt|log|out|xml|json"
    r"|gz)\b"
)


def name_hosts(outputs: list[Output], of_job: Iterable[str], suspect: str | None) -> None:
    """Outputs that name no host are of one node, unless a tool that lists a whole node is there twice.
    `suspect` is the one host that a job's logs point to."""
    spelled = {
        short_host(name): name
        for name in (*(each.host for each in outputs if each.host), *of_job)
        if not name[:1].isdigit()
    }
    unnamed = [each for each in outputs if not each.host]
    listings = Counter(each.tool for each in unnamed if READERS[each.tool].of_a_whole_node)
    of_named = {each.tool for each in outputs if each.host and each.tool != "kernel_log"}
    several = any(count > 1 or tool in of_named for tool, count in listings.items())
    alike = {re.sub(r"\d+", "0", name) for name in spelled}
    named = {spelled.get(short_host(each.host), each.host) for each in outputs if each.host}
    only = named.pop() if len(named) == 1 else None if named else suspect
    of_no_host = {*unnamed}
    by_folder = len({PurePath(each.file).parent for each in unnamed}) > 1
    for output in outputs:
        path = PurePath(output.file)
        if output.host:
            output.host = spelled.get(short_host(output.host), output.host)
        elif known := next(
            filter(None, map(spelled.get, map(short_host, (_label(path), path.parent.name)))), None
        ):
            output.host = known
        elif like_them := [
            name
            for name in (_label(path), path.parent.name)
            if re.search(r"\d", name) and re.sub(r"\d+", "0", short_host(name)) in alike
        ]:
            output.host = like_them[0]
        elif several:
            output.host = (path.parent.name if by_folder else _label(path)) or path.name
        else:
            output.host = only or NO_NAME
        if output.repeat and READERS[output.tool].of_a_whole_node and output in of_no_host:
            output.host += f"-{output.repeat + 1}"


def name_devices(outputs: list[Output]) -> None:
    """gpu01.txt and gpu02.txt, or eth0.txt and eth1.txt, are not two readings of one port."""
    for output in outputs:
        path = PurePath(output.file)
        words = re.findall(r"(?:mlx\d_|[a-z]{3,}-?|ib)\d+", f"{path.parent.name} {_label(path)}".lower())
        output.named_after = " ".join(word for word in words if not _IN_ORDER.match(word))


def _label(path: PurePath) -> str:
    return NO_NAME if path.name == "-" else _NOT_A_HOST.sub("", path.name).strip("-_. ")
