"""The command that follows from a diagnosis."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from .._node.finding import Diagnosis
from .._node.registry import check_of
from .case import JobCase
from .job_checks.transport import OWN_TO_A_NODE
from .trends import telling

_LONGEST_ARGUMENT = 400
_MOST_SIZES = 4
# A single occurrence is not enough to repair a node.
_TO_NARROW_DOWN = ("cuda_error", "node_restarted", "hardware_event", "lagging_rank", "rank_stalled")
# They are fixed in the job, or by somebody at a switch or a BMC.
_BY_HAND = (
    *("management_path", "node_down", "rack_fault", "no_subnet_manager", "port_not_configured"),
    *("switch_lost", "switch_fault", "uplink_missing", "fabric_split", "pause_storm_elsewhere"),
    "link_or_leaf_down",
)
# What configure_fabric changes, or prints a switch's commands for.
_CORRECTED = (
    *("acs_enabled", "gpudirect_blocked", "gpudirect_missing", "memlock_limit", "traffic_class"),
    *(f"{at}_{name}" for at in ("nic", "switch") for name in ("trust", "dscp_map", "pfc", "ecn", "mtu")),
)

# Saves variables under a name, and returns the file's path.
Save = Callable[[str, Mapping[str, object]], str]


def message_bytes(case: JobCase) -> list[int]:
    inspected = [s["bytes"] for s in telling(case.job["bandwidth"] or []) if s["nodes"] != 1 and s["bytes"]]
    return (case.logs and case.logs["message_bytes"]) or sorted(set(inspected[:_MOST_SIZES]))


def _command(case: JobCase, playbook: str, variables: Mapping[str, object], save: Save | None) -> str:
    given = json.dumps(variables)
    if len(variables) == 1:
        given = "=".join(map(str, *variables.items()))
    if save and len(given) > _LONGEST_ARGUMENT:
        given = "@" + save(playbook, variables)
    return shlex.join(
        [*(word.replace("PLAYBOOK", playbook) for word in case.job["wishes"]["command"]), "-e", given]
    )


def _plain(hosts: Sequence[str]) -> bool:
    return bool(hosts) and all(
        host.replace("-", "").replace(".", "").replace("_", "").isalnum() for host in hosts
    )


def _lacks_its_peers(case: JobCase, hosts: Sequence[str]) -> bool:
    """The logs may name only the node that complained. Alone, it would pass without using the network."""
    alone = case.job["declared_nodes"] or (case.logs and case.logs["within_nodes"])
    return len(hosts) == 1 and not alone


def _is_corrected(diagnosis: Diagnosis) -> bool:
    return diagnosis["cause"] in _CORRECTED or any(
        check_of(name).about == "nccl_settings" for name in diagnosis["findings"]
    )


def isolate(case: JobCase, save: Save | None) -> str | None:
    """Repeats the job's sizes with its settings, on its nodes once they are idle."""
    hosts = list(dict.fromkeys(map(case.name, case.job["nodes"])))
    if not _plain(hosts) or _lacks_its_peers(case, hosts):
        return None
    variables: dict[str, object] = {"fabric_hosts": ",".join(hosts)}
    if sizes := message_bytes(case):
        variables["fabric_job_message_bytes"] = sizes
    tally = Counter(
        item for theirs in (case.logs["settings"].values() if case.logs else ()) for item in theirs.items()
    )
    # Ansible would take braces in a value for a template.
    settings = {
        name: value
        for (name, value), _ in reversed(tally.most_common())
        if name != "version" and not OWN_TO_A_NODE.fullmatch(name) and "{" not in value
    }
    if settings:
        variables["fabric_job_nccl_settings"] = dict(sorted(settings.items()))
    return _command(case, "isolate_fault", variables, save)


def after(case: JobCase, diagnosis: Diagnosis, save: Save | None) -> str | None:
    cause, layer, hosts = diagnosis["cause"], diagnosis["layer"], diagnosis["hosts"]
    if diagnosis["status"] != "fail" or layer == "application" or cause in _BY_HAND:
        return None
    if layer == "config":
        targets = hosts or list(map(case.name, case.job["nodes"]))
        variables = {"fabric_hosts": ",".join(targets)}
        helps = _is_corrected(diagnosis) and _plain(targets)
        return _command(case, "configure_fabric", variables, save) if helps else None
    if cause == "cuda_error" and _plain(hosts):  # The full level has DCGM's diagnostic.
        return _command(
            case, "isolate_fault", {"fabric_hosts": ",".join(hosts), "fabric_level": "full"}, save
        )
    if diagnosis["confidence"] == "low" or layer == "unknown" or cause in _TO_NARROW_DOWN or len(hosts) > 1:
        return isolate(case, save)
    if diagnosis["shared"] or not _plain(hosts):
        return None
    return _command(case, "repair_node", {"fabric_node": hosts[0]}, save)
