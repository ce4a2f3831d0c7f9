"""What `install_gate` leaves beside the program for one node. formats.md describes the file."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from ...module_utils._formats import too_new
from ...module_utils._gate_files import FORMAT, STATE_DIR, expectations_file, expectations_folder, name_of
from ...module_utils._machine import Machine
from .._node.evidence import Observation
from .._node.norms import Norms, Shape
from .._node.waiver import Waiver


class PeerShape(TypedDict):
    """Healthy peers that showed the same. Their names would make each node's file as large as the fleet."""

    nodes: int
    readings: dict[str, list[Any]]


class Expectations(TypedDict):
    format: int
    host: str
    hostname: str | None
    declared: dict[str, Any]
    own: Shape | None  # Only the most that it has ever shown counts, so its faults lower nothing.
    peers: list[PeerShape]
    waivers: list[Waiver]
    repaired: Observation | None
    drains: bool
    max_drained_percent: float
    state_dir: str
    textfile: str | None
    environment: dict[str, str]  # Slurm starts its scripts without a PATH.


class NoExpectations(Exception):
    pass


def none_for(host: str) -> Expectations:
    return Expectations(
        format=FORMAT,
        host=host,
        hostname=None,
        declared={},
        own=None,
        peers=[],
        waivers=[],
        repaired=None,
        drains=False,
        max_drained_percent=0,
        state_dir=STATE_DIR,
        textfile=None,
        environment={},
    )


def load(files: Machine, folder: str, name: str) -> Expectations:
    """A copy of one node's image has only that node's file. It is judged by it, and drains nothing."""
    path = expectations_file(folder, name)
    try:
        there = [each for each in files.entries(expectations_folder(folder)) if not each.startswith(".")]
        path = f"{expectations_folder(folder)}/{there[0]}" if len(there) == 1 else path
        if (text := files.load(path)) is None:
            raise NoExpectations(f"{path} does not exist")
        saved = json.loads(text)
    except (OSError, ValueError) as error:
        raise NoExpectations(f"{path} cannot be read: {error}") from error
    found = saved.get("format") if isinstance(saved, dict) else None
    if isinstance(found, int) and found > FORMAT:
        raise NoExpectations(too_new(path, found))
    if found != FORMAT or none_for(name).keys() - saved.keys():
        raise NoExpectations(f"{path} is damaged")
    expectations: Expectations = {**none_for(name), **saved}
    if name_of(expectations["hostname"]) == name:
        return expectations
    return {**expectations, "host": name, "waivers": [], "repaired": None, "drains": False}


def norms_of(expectations: Expectations) -> Norms:
    own = expectations["own"]
    if own is None:
        return Norms(inventory=[], fleet=[], shapes=[])
    peers = [
        Shape(hosts=[""] * each["nodes"], kind=own["kind"], readings=each["readings"], best={})
        for each in expectations["peers"]
    ]
    return Norms(inventory=[], fleet=[], shapes=[{**own, "hosts": [expectations["host"]]}, *peers])
