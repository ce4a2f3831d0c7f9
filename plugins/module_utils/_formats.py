"""Every stored file has a format number. docs/reference/formats.md says what becomes of a newer one."""

from __future__ import annotations


def too_new(name: str, found: int) -> str:
    return f"{name} has format {found}, from a newer railcheck.fabric: upgrade to read it"
