"""Ranks that call different collectives, by the lines of NCCL_DEBUG_SUBSYS=COLL."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from .._node.wording import listed
from .evidence import Event, event
from .message_sizes import DATATYPE_BYTES

_CALL = (
    rb"(?<![\w.-])([\w.-]{1,64}):(\d{1,9}):\d+ \[(\d{1,3})\] NCCL INFO (\w{1,30}): opCount (\w+) "
    rb"sendbuff \S+ recvbuff \S+ (?:acc \S+ )?count (\d{1,15}) datatype (\d\d?) op \d+ root (\d{1,7}) "
    rb"comm (\S+) \[nranks=(\d{1,7})\]"
)
_MOST_CALLS = 20_000  # A job that got further has no mismatch near its start.


class _Member(NamedTuple):
    host: str
    process: str
    gpu: str
    communicator: str
    ranks: int


class Calls:
    """The lines do not say which communicators belong together, and opCount often stands still. So calls
    are compared in their order, and only where the logs have one whole communicator and no other."""

    def __init__(self) -> None:
        self._calls: dict[_Member, list[str]] = {}
        self._count, self._comparable = 0, True

    def add(self, block: bytes) -> None:
        count = block.count(b": opCount ") if self._comparable else 0
        self._count += count
        self._comparable &= self._count <= _MOST_CALLS
        found = re.findall(_CALL, block) if count and self._comparable else []
        self._comparable &= len(found) == count  # A line that was cut would shift the calls after it.
        for fields in found:
            *who, name, number, elements, datatype, root, communicator, ranks = map(bytes.decode, fields)
            member = _Member._make([*who, communicator, int(ranks)])
            if member.ranks == 1 or name in ("Send", "Recv"):
                continue
            if int(datatype) >= len(DATATYPE_BYTES) or (member not in self._calls and number != "0"):
                self._comparable = False
                return
            size = int(elements) * DATATYPE_BYTES[int(datatype)]
            rooted = f" with root {root}" if name in ("Broadcast", "Reduce") else ""
            self._calls.setdefault(member, []).append(f"{name} of {size:,} bytes{rooted}")

    def disagreement(self) -> list[Event]:
        members = list(self._calls)
        is_whole = {each.ranks for each in members} == {len(members)} == {len({each[:3] for each in members})}
        if not (self._comparable and is_whole):
            return []
        for number, calls in enumerate(zip(*self._calls.values(), strict=False), 1):
            (usual, votes), *others = Counter(calls).most_common()
            if not others:
                continue
            rare = others[0][0]
            odd = [member for member, call in zip(members, calls, strict=True) if call == rare]
            # Ranks make the same calls in turn, so an excerpt may only begin at another one.
            if rare in self._calls[members[calls.index(usual)]] and number == 1:
                return []
            names = listed((f"{each.host} GPU{each.gpu}" for each in odd), 4)
            text = (
                f"logged call {number} is {rare} on {names}, and {usual} on {votes} of {len(members)} ranks"
            )
            hosts = {each.host for each in (odd if votes > len(odd) else members)}
            host = hosts.pop() if len(hosts) == 1 else None
            return [event("mismatch", "job log", text, None, host=host, details={"inferred": "yes"})]
        return []
