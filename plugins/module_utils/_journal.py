"""A node's repair journals: files of JSON lines that only grow, behind a lock that outlives a task."""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ._formats import too_new
from ._holder import is_alive
from ._lock import locked
from ._machine import Machine

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "folder": {"type": "path", "required": True},
    "node": {"type": "str", "required": True},
    "action": {
        "type": "str",
        "required": True,
        "choices": ["list", "read", "files", "lock", "append", "borrow", "unlock"],
    },
    "holder": {"type": "dict"},
    "in_place_of": {"type": "str"},
    "repair": {"type": "str"},
    "event": {"type": "str"},
    "files": {"type": "dict"},  # To keep beside the journal: by name, in base64.
    "hosts": {"type": "list", "elements": "str"},
    "most": {"type": "int"},
}
# A run that went silent on another controller cannot be seen to be dead. No step is as long as this.
LEASE_SECONDS = 6 * 3600
_FORMAT_OF_A_LOCK = 1
_HOLDER_KEYS = {"id", "user", "controller", "machine", "pid", "started"}
_SUMMARY_KEYS = ("event", "node", "repair", "time", "simulated", "part", "place")


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    root = Path(options["folder"])
    folder = root / quote(options["node"], safe="")
    try:
        if options["action"] == "list":
            return {"changed": False, "open": _open_repairs(root)}
        if options["action"] == "read":
            return {"changed": False, **_read(root, folder)}
        if options["action"] == "files":
            return {"changed": False, "files": files_of(folder, options["repair"])}
        root.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        folder.chmod(0o700)  # Also one that was there before.
        with guard(folder):
            return _under_guard(root, folder, options, machine.now())
    except (OSError, ValueError) as error:
        return {"failed": True, "msg": f"the journal in {folder} cannot be used: {error}"}


def guard(folder: Path) -> contextlib.AbstractContextManager[None]:
    (folder / ".guard").touch(0o600)
    return locked(folder / ".guard")


def _holder_of(lock: Path) -> dict[str, Any] | None:
    """A lock is written whole, so one that is damaged was left by a crash, and is nobody's."""
    try:
        holder = dict(json.loads(lock.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError, RecursionError):
        return None
    if isinstance(found := holder.pop("format", None), int) and found > _FORMAT_OF_A_LOCK:
        raise ValueError(too_new(f"{lock.parent.name}/lock", found))
    return holder if holder.keys() >= _HOLDER_KEYS else None


def _has_expired(lock: Path, now: float) -> bool:
    return now - lock.stat().st_mtime > LEASE_SECONDS


def _under_guard(root: Path, folder: Path, options: Mapping[str, Any], now: float) -> dict[str, Any]:
    """The controller decides whether another run's lock may be taken, since it may see that run."""
    lock, ours, action = folder / "lock", options["holder"], options["action"]
    holder = _holder_of(lock)
    held = bool(holder and holder["id"] == ours["id"])
    if action == "lock" and (held or not holder or holder["id"] == options["in_place_of"]):
        # A dead run's partners are still held in the scheduler.
        _write_lock(lock, {**ours, "partners": (holder or {}).get("partners", [])})
        return {"changed": False, "holder": None, **_read(root, folder)}
    if not held:
        if action in ("append", "borrow"):
            return {"failed": True, "msg": "another run has taken over this repair"}
        return {"changed": False, "holder": holder, "expired": bool(holder) and _has_expired(lock, now)}
    if action == "borrow":
        return _borrow(root, lock, options, now)
    if action == "unlock":
        lock.unlink()
    else:
        for name, content in (options["files"] or {}).items():  # First, since the line may name them.
            (folder / options["repair"]).mkdir(0o700, exist_ok=True)
            replace_file(folder / options["repair"] / name, base64.b64decode(content))
        _append(folder / f"{options['repair']}.jsonl", options["event"])
        lock.touch()
    return {"changed": action == "append", "holder": None}


def _write(path: Path, mode: str, content: bytes) -> None:
    """For its owner alone, and on the disk before anything is done on the strength of it."""
    path.touch(0o600)
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    """A new name is not on the disk until its folder is. Some network file systems cannot be asked."""
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all. The caller holds the guard."""
    partial = path.with_name(f".{path.name}")
    _write(partial, "wb", content)
    partial.replace(path)
    _sync(path.parent)


def _write_lock(lock: Path, holder: Mapping[str, Any]) -> None:
    replace_file(lock, json.dumps({"format": _FORMAT_OF_A_LOCK, **holder}).encode())


def is_worked_on(folder: Path, now: float) -> bool:
    """By a run that is alive, or that cannot be seen from here and still has its lease."""
    holder = _holder_of(folder / "lock")
    alive = is_alive(holder) if holder else False
    return not _has_expired(folder / "lock", now) if alive is None else alive


def _other_locks(root: Path, own: Path, now: float) -> Iterator[tuple[str, list[str]]]:
    """Each other node that a run is working on, with its partners."""
    for lock in root.glob("*/lock"):
        with contextlib.suppress(OSError):  # That run has just ended, or is another user's.
            holder = _holder_of(lock) if lock != own else None
            if holder and (is_alive(holder) or not _has_expired(lock, now)):
                yield unquote(lock.parent.name), holder.get("partners", [])


def _borrow(root: Path, lock: Path, options: Mapping[str, Any], now: float) -> dict[str, Any]:
    """Partners are noted in the lock, so they are given back with it."""
    with guard(root):
        others = dict(_other_locks(root, lock, now))
        lent = {host for partners in others.values() for host in partners}
        free = [host for host in options["hosts"] if host not in lent and host not in others]
        if options["most"] is not None:
            free = free[: options["most"]]
            _write_lock(lock, {**options["holder"], "partners": free})
    return {"changed": False, "free": free, "lent": sorted(lent)}


def _append(path: Path, event: str) -> None:
    """A line counts once it has its end. One that a kill tore is marked, and nothing is ever removed."""
    torn = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    _write(path, "ab", (" #torn\n" * torn + event + "\n").encode())
    _sync(path.parent)


def _events(path: Path) -> list[Any]:
    events = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], start=1):
        try:
            events += [] if line.endswith(b" #torn") else [dict(json.loads(line))]
        except (ValueError, TypeError) as error:
            raise ValueError(f"line {number} of {path.name} is damaged") from error
    return events


def lines_with(path: Path, words: bytes) -> Iterator[dict[str, Any]]:
    """Those events. Damage in one node's journal stops no other node's repair."""
    with contextlib.suppress(OSError):
        for line in (line for line in path.read_bytes().split(b"\n")[:-1] if words in line):
            with contextlib.suppress(ValueError, TypeError):
                yield dict(json.loads(line))


def _parts_named(path: Path) -> Iterator[dict[str, Any]]:
    for event in lines_with(path, b'"event": "part_named"'):
        if all(key in event for key in _SUMMARY_KEYS):
            yield {key: event[key] for key in _SUMMARY_KEYS}


def _open_repairs(root: Path) -> dict[str, dict[str, Any]]:
    """By node. A journal that is damaged is left out here, and stops its own node's repair."""
    latest = {unquote(path.parent.name): path for path in sorted(root.glob("*/*.jsonl"))}
    repairs = {}
    for node, path in latest.items():
        with contextlib.suppress(OSError, ValueError):
            events = _events(path)
            kinds = {event.get("event") for event in events}
            if kinds and kinds.isdisjoint(("closed", "abandoned")):
                repairs[node] = {
                    "repair": path.stem,
                    "drained": "drained" in kinds,
                    "opened": events[0].get("time"),
                    "simulated": events[0].get("simulated"),
                    "waits_for_hands": _waits_for_a_technician(events),
                }
    return repairs


def _waits_for_a_technician(events: list[Any]) -> bool:
    """An order was given, or its report was not believed, and nothing has been reported since."""
    last: dict[str, Any] = next(
        (each for each in reversed(events) if str(each.get("event")).startswith("step_")), {}
    )
    return bool(last.get("order")) or last.get("event") == "step_not_seen"


def repairs_in(folder: Path) -> list[list[Any]]:
    """One node's, oldest first."""
    try:  # A glob would take a folder that may not be read for an empty one.
        own = sorted(path for path in folder.iterdir() if path.suffix == ".jsonl")
    except FileNotFoundError:
        own = []
    return [events for path in own if (events := _events(path))]


def files_of(folder: Path, repair: str) -> dict[str, str]:
    """Those beside one journal, in base64."""
    kept = sorted((folder / repair).glob("[!.]*"))
    return {path.name: base64.b64encode(path.read_bytes()).decode() for path in kept}


def _read(root: Path, folder: Path) -> dict[str, Any]:
    """This node's repairs, and the parts that any repair has named."""
    return {
        "repairs": repairs_in(folder),
        "named": [part for path in sorted(root.glob("*/*.jsonl")) for part in _parts_named(path)],
    }
