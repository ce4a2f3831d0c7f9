"""Patterns that tell the outputs of `amd-smi` apart, as text or as JSON."""

from __future__ import annotations

# A document starts in the first column, and its first key may be a wrapper's.
_JSON = r'^[\[{][\s\[{]{0,80}(?:"\w{1,20}": ?[\s\[{]{1,80})?"gpu": ?\d+,\s{0,40}'
_AFTER_THE_ADDRESS = r'"bdf": ?"[\w:.]{12}",\s{0,40}'
NO_DRIVER = (
    r"(?:ERROR:root:)?(?:Unable to (?:detect|get) .{0,80}amdgpu|Drivers? not (?:loaded|initialized) \(amdgpu)"
)


def _starting_with(*sections: str) -> str:
    names = "|".join(sections)
    return rf'{_JSON}"(?:{names})"|^GPU: \d+\n +(?:{names.upper()}):'


LIST = rf'{_JSON}{_AFTER_THE_ADDRESS}"uuid"|^GPU: \d+\n +BDF: |^{NO_DRIVER}'
STATIC = _starting_with("asic", "bus", "vbios", "ifwi", "limit", "board", "ras") + '|"oam_id": '
METRIC = _starting_with("usage", "power", "clock", "temperature", "pcie", "ecc", "ecc_blocks", "throttle")
BAD_PAGES = _starting_with("retired", "pending", "un_res")
XGMI = (
    rf'{_JSON}{_AFTER_THE_ADDRESS}"link(?:s|_metrics|_status)"'
    r"|^(?:LINK METRIC TABLE|XGMI LINK STATUS|GPU LINK PORT STATUS|LINK TYPE TABLE):"
)
