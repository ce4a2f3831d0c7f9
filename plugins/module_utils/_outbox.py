"""Which notices in the journals the webhook has yet to get, and which run is posting one."""

from __future__ import annotations

import contextlib
import json
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ._formats import too_new
from ._journal import guard, is_worked_on, lines_with, replace_file
from ._machine import Machine

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "folder": {"type": "path", "required": True},
    "run": {"type": "str", "required": True},
    "simulated": {"type": "bool", "required": True},
    "locked": {"type": "str"},  # The node whose journal this run has locked.
    "posted": {"type": "dict"},  # The `node` and `id` of the notice that it had, and whether that `arrived`.
    "unopened": {"type": "dict"},  # A `notice` of that node which has no journal, and its `earlier` repairs.
    "take": {"type": "str", "default": "none", "choices": ["none", "own", "any"]},
}
FORMAT = 1
# An address that was wrong for a month must not then get the whole month.
KEPT_SECONDS = 7 * 86400
# Far longer than a post can take. After that, the run that claimed a notice counts as dead.
CLAIM_SECONDS = 600


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    """Settles the notice that was `posted`, and claims the next."""
    root = Path(options["folder"])
    try:
        if options["unopened"]:
            _keep_unopened(root / quote(options["locked"], safe=""), options, machine.now())
        if posted := options["posted"]:
            _settle(root / quote(posted["node"], safe=""), posted, options["run"])
        claims = (_claim(folder, options, machine.now()) for folder in _folders(root, options))
        return {"changed": False, "notice": next(filter(None, claims), None)}
    except (OSError, ValueError) as error:
        return {"failed": True, "msg": f"the journals in {root} cannot be used: {error}"}


def _own(root: Path, options: Mapping[str, Any]) -> Path | None:
    return root / quote(options["locked"], safe="") if options["locked"] else None


def _folders(root: Path, options: Mapping[str, Any]) -> list[Path]:
    if options["take"] == "none":
        return []
    files = (path for name in ("*.jsonl", "told.json") for path in root.glob(f"*/{name}"))
    others = sorted({path.parent for path in files}) if options["take"] == "any" else []
    return list(dict.fromkeys(filter(None, [_own(root, options), *others])))


def _record(folder: Path) -> dict[str, Any]:
    """It is written whole. If a crash has damaged it all the same, a repeat is better than silence."""
    found, told, claim, unopened = FORMAT, [], None, None
    with contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        record = json.loads((folder / "told.json").read_bytes())
        found = int(record["format"])  # First, since a newer format may have other keys.
        told, claim, unopened = list(record["told"]), record["claim"], record.get("unopened")
    if found > FORMAT:
        raise ValueError(too_new(f"{folder.name}/told.json", found))
    return {"format": FORMAT, "told": told, "claim": claim, "unopened": unopened}


def _keep_unopened(folder: Path, options: Mapping[str, Any], now: float) -> None:
    """Runs that fail to open the same repair are told of once, for as long as a notice is kept."""
    given = options["unopened"]
    with guard(folder):
        record = _record(folder)
        last = record["unopened"]
        if not last or last["earlier"] != given["earlier"] or abs(now - last["time"]) > KEPT_SECONDS:
            head = {"node": options["locked"], "repair": None, "time": now, "simulated": options["simulated"]}
            notice = {"id": secrets.token_hex(16), **given["notice"]}
            record["unopened"] = {**head, "earlier": given["earlier"], "notice": notice}
            replace_file(folder / "told.json", json.dumps(record).encode())


def _settle(folder: Path, posted: Mapping[str, Any], run: str) -> None:
    with guard(folder):
        record = _record(folder)
        record["told"] += [posted["id"]] * posted["arrived"]
        if record["claim"] and record["claim"]["run"] == run:
            record["claim"] = None
        replace_file(folder / "told.json", json.dumps(record).encode())


def _notices(folder: Path, simulated: bool, since: float) -> Iterator[dict[str, Any]]:
    """Oldest first."""
    recent = (path for path in sorted(folder.glob("*.jsonl")) if path.stat().st_mtime > since)
    events = [event for path in recent for event in lines_with(path, b'"notice": {')]
    with contextlib.suppress(PermissionError):  # Another user's repairs are theirs to tell of.
        if unopened := _record(folder)["unopened"]:
            events.insert(sum(each.get("time", 0) <= unopened["time"] for each in events), unopened)
    for event in events:
        with contextlib.suppress(LookupError, TypeError):
            if event["time"] > since and event["simulated"] == simulated:
                yield {**event["notice"], **{key: event[key] for key in ("node", "repair", "time")}}


def _claim(folder: Path, options: Mapping[str, Any], now: float) -> dict[str, Any] | None:
    """A node's notices go in their order, so only its oldest can be had, and by one run at a time."""
    notices = list(_notices(folder, options["simulated"], now - KEPT_SECONDS))
    if not notices:
        return None
    with guard(folder):
        record = _record(folder)
        notice = next((each for each in notices if each["id"] not in record["told"]), None)
        is_own = folder == _own(folder.parent, options)
        if not notice or _is_claimed(record["claim"], options, now):
            return None
        if not is_own and is_worked_on(folder, now):  # That run tells of it.
            return None
        record["claim"] = {"run": options["run"], "locked": options["locked"], "time": now}
        replace_file(folder / "told.json", json.dumps(record).encode())
    return notice


def _is_claimed(claim: Mapping[str, Any] | None, options: Mapping[str, Any], now: float) -> bool:
    """A run whose lock has passed to this one is over."""
    if not claim or claim["run"] == options["run"] or abs(now - claim["time"]) > CLAIM_SECONDS:
        return False
    return not (options["locked"] and claim["locked"] == options["locked"])
