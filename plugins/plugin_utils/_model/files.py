"""Our JSON files: written whole, with a format number, and checked before they are trusted."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from ...module_utils._history.folder import write_file as write_file
from .errors import InputError
from .shape import damage

FORMAT = 1

R = TypeVar("R")


def _seal(body: bytes | memoryview) -> bytes:
    return b',"crc32":"%08x"}\n' % zlib.crc32(body)


class NewerFormat(InputError):
    """Such a file is not damaged, and must not be replaced."""


def write_record(path: Path, record: Mapping[str, object]) -> None:
    body = json.dumps({"format": FORMAT, **record}, separators=(",", ":")).encode()[:-1]
    content = body + _seal(body)
    write_file(path, gzip.compress(content, 3, mtime=0) if path.suffix == ".gz" else content)


def read_record(path: Path, record: type[R], format: int = FORMAT) -> R | None:
    """None if there is no such file. Checking the shape is slow, so a file as we wrote it is spared."""
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        document = json.loads(content)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} cannot be read: {error}") from error
    found = document.get("format") if isinstance(document, dict) else None
    if isinstance(found, int) and found > format:
        raise NewerFormat(
            f"{path.name} has format {found}, from a newer railcheck.fabric: upgrade to read it"
        )
    if found != format:
        raise InputError(f"{path.name} is damaged, or was not written by railcheck.fabric")
    intact = content.endswith(_seal(memoryview(content)[: -len(_seal(b""))]))
    if not intact and (wrong := damage(document, record)):
        raise InputError(f"{path.name} is damaged at {wrong}")
    document.pop("crc32", None)
    typed: R = document
    return typed
