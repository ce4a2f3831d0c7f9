"""What NVIDIA's Xid catalogue recommends as the immediate action, and what each Xid means for a node."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple


class Xid(NamedTuple):
    action: str
    status: Literal["fail", "warn"] | None
    cause: str


_RESTART = "restart the application"
_RESET = "reset the GPU"

_CATALOG = {
    code: xid
    for xid, codes in (
        (Xid("ignore it", None, ""), "37 38 43 44 63 66 67 93 106 107 121 137 141 152 153 157 160 161"),
        (Xid("follow the Xid that caused this clean-up", None, ""), "45"),
        (Xid(_RESTART, "warn", "application_error"), "11 13 25 31 32 60 69 80"),
        # The catalogue sends these to support, and not to the application's author.
        (
            Xid(f"{_RESTART}, and ask support if it repeats", "warn", "gpu_unclassified_error"),
            "8 39 40 41 68 70 71 72 75 76 77 82 83 84 85 86 88 89 96 97 98 99 "
            "100 101 102 103 104 105 126 127 128 129 130 131 132 133 134 135 139",
        ),
        (Xid(_RESTART, "warn", "gpu_memory_error"), "94"),
        (Xid("ignore it, and ask support if it repeats", "warn", "gpu_memory_error"), "92"),
        (Xid("drain the node and reset the GPU", "fail", "gpu_memory_error"), "48 171 172"),
        (Xid(_RESET, "fail", "gpu_memory_error"), "64 95 140"),
        (Xid(_RESET, "fail", "gpu_needs_reset"), "46 62 109 110 119 120 143 156 158"),
        (Xid(_RESET, "fail", "nvlink_errors"), "136 155"),
        (Xid("follow the NVLink workflow", "fail", "nvlink_errors"), "74 144 145 146 147 148 149 150"),
        (Xid("restart the host", "fail", "gpu_lost"), "79"),
        (Xid("restart the virtual machine", "fail", "gpu_needs_reset"), "151"),
        (Xid("check the power cables and seating", "fail", "gpu_power_brake"), "54"),
        (Xid("take the recovery action that the line names", "fail", "gpu_needs_reset"), "154"),
        (Xid("update the driver and firmware", "warn", "gpu_unclassified_error"), "78"),
    )
    for code in map(int, codes.split())
}


def look_up(code: int, line: str = "") -> Xid:
    """Some lines name their own action."""
    if code == 154 and (named := re.search(r"to 0x(\w+)(?: \(([\w ]{1,40})\))?", line)):
        needed = _CATALOG[code]._replace(action=named[2] or _CATALOG[code].action)
        return Xid("none is needed any more", None, "") if named[1] == "0" else needed
    if code == 94 and "RST: Yes" in line:
        return _CATALOG[48]
    return _CATALOG.get(code, Xid("ask support", "warn", "gpu_unclassified_error"))
