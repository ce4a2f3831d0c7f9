"""The fleet's state, as the inventory of a run bounds it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from .._compliance import ledger
from .._model.errors import InputError
from .._model.run_folder import RunFolder
from .actions import Variables
from .fabric import switches_among
from .values import plain


def is_simulated(host: str, variables: Variables) -> bool:
    return "_railcheck_scenario" in variables["hostvars"].raw_get(host)


def begin(run: RunFolder, variables: Variables) -> None:
    hosts, groups = run.plan()["hosts"], variables["groups"]
    everyone = plain(groups["all"])
    fleet = plain(groups.get("gpu_nodes", everyone if "ansible_limit" in variables else []))
    fleet = {*fleet} - {*switches_among(fleet, groups)}
    simulated = any(is_simulated(host, variables) for host in islice(hosts, 1))
    with suppress(InputError):  # Judging meets the same trouble, and says it.
        # A slice of AWX has only its own part of the inventory.
        ledger.begin(run, simulated, *(([], []) if run.is_slice else (everyone, fleet)))


def days_to_keep(given: Mapping[str, Any], days: int, simulated: bool, check_mode: bool) -> int:
    """Zero keeps all. A rehearsal does not know how long the site keeps its runs, unless it is told."""
    return 0 if check_mode or (simulated and "fabric_keep_days" not in given) else days
