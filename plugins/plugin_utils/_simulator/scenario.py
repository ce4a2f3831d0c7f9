"""A scenario: the cluster's shape, its noise and its faults. simulator.md describes the file."""

from __future__ import annotations

import copy
import inspect
import random
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._model.errors import InputError
from .._model.host_lists import MOST_NODES, expand
from .._model.yaml_files import refuse_traps
from . import (  # noqa: F401 (for faults)
    amd_faults,
    fabric_faults,
    job_tools,
    load_faults,
    network,
    nvlink_rack,
    other_nics,
    parts,
    roce_faults,
    switch_faults,
)
from .build import HARDWARE, NodeShape, build_node
from .faults import FAULTS
from .model import Cluster, Node, ToCome

_SHAPE = {
    "nodes": {"type": "str", "required": True},
    "hardware": {"type": "str", "default": "h200", "choices": list(HARDWARE)},
    "link_layer": {"type": "str", "default": "InfiniBand", "choices": ["InfiniBand", "Ethernet"]},
    "nic": {"type": "str", "default": "nvidia", "choices": ["nvidia", *other_nics.MAKERS]},
    "cables": {"type": "str", "default": "optical", "choices": ["optical", "copper"]},
    "device_names": {
        "type": "str",
        "default": "rails_first",
        "choices": ["rails_first", "pci_order", "renamed"],
    },
    "storage_cards": {"type": "int", "default": 0, "choices": [0, 1, 2]},
    "switch_system": {"type": "str", "default": "cumulus", "choices": ["cumulus", "sonic", "eos", "onyx"]},
    "busy": {"type": "bool", "default": True},
}
_SCENARIO = {
    "plugin": {"type": "str"},
    "spines": {"type": "int", "default": 2},
    "seed": {"type": "int", "default": 1},
    "noise": {"type": "float", "default": 0.01},
    "cluster": {"type": "list", "elements": "dict", "required": True, "options": _SHAPE},
    "faults": {"type": "list", "elements": "dict", "default": []},
}


@cache  # Ansible's workers fork from the process that read the inventory, and so inherit the cluster.
def load(path: str) -> Cluster:
    try:
        content = Path(path).read_bytes()
        refuse_traps(content)
        return build_cluster(yaml.safe_load(content))
    except (OSError, ValueError, yaml.YAMLError, InputError) as error:
        raise InputError(f"The scenario {path} cannot be used: {error}") from error


def build_cluster(document: object, changes: Sequence[parts.Change] = ()) -> Cluster:
    """The scenario's cluster after some repairs."""
    scenario = _validated(copy.deepcopy(document), _SCENARIO, "the scenario")
    nodes: dict[str, Node] = {}
    systems: dict[str, str] = {}
    for entry in scenario["cluster"]:
        names = _names(entry.pop("nodes"), MOST_NODES - len(nodes))
        entry["link_layer"] = other_nics.link_layer(entry["nic"], entry["link_layer"], entry["hardware"])
        systems |= dict.fromkeys(names if entry["link_layer"] == "Ethernet" else (), entry["switch_system"])
        for name in names:
            if name in nodes:
                raise InputError(f"{name} is in the cluster twice")
            nodes[name] = build_node(
                name, len(nodes), NodeShape(**entry), scenario["seed"], scenario["noise"]
            )
    if not nodes or not 0 <= scenario["spines"] <= network.HOST_PORTS:
        raise InputError(f"it needs at least one node, and from 0 to {network.HOST_PORTS} spines")
    cluster = Cluster(nodes, document, noise=scenario["noise"], chance=random.Random(scenario["seed"]))
    network.build_network(cluster, scenario["spines"])
    network.install_systems(cluster, systems)
    moved = parts.apply_all(cluster, changes)
    for number, fault in enumerate(scenario["faults"] or [], start=1):
        try:
            _apply(cluster, dict(fault), changes, moved)
        except ValueError as error:
            raise InputError(f"fault {number}: {error}") from error
    if cluster.to_come:  # So that a mistake in one of them is refused now.
        build_cluster({**cluster.document, "faults": [{**f, "after_minutes": 0} for f in scenario["faults"]]})
    for change in (change for change in changes if change.action == "end_job"):
        cluster.node(change.node).busy = False
    network.elect_managers(cluster)
    return cluster


def _apply(
    cluster: Cluster, fault: dict[str, Any], changes: Sequence[parts.Change], moved: parts.Rails
) -> None:
    kind, part = str(fault.pop("kind", None)), fault.pop("part", None)
    if part not in (None, *parts.PARTS):
        raise InputError(f"its part is {part}, and not one of {', '.join(parts.PARTS)}")
    if kind not in FAULTS:
        raise InputError(f"its kind is {kind}, and not one of {', '.join(FAULTS)}")
    function, late = FAULTS[kind], fault.pop("after_minutes", 0)
    if isinstance(late, bool) or not isinstance(late, int | float) or not late >= 0:
        raise InputError(f"its after_minutes is {late}, and not a number of minutes")

    def plant(on: str | None, **given: Any) -> None:
        if late:
            cluster.to_come.append(ToCome(on, 60 * late, partial(function, **given)))
        else:
            function(**given)

    arguments = _validated(fault, _spec_of(function), kind)
    if "cluster" in inspect.signature(function).parameters:
        arguments["cluster"] = cluster
    for key, find in (("node", cluster.node), ("switch", cluster.switch)):
        if key in arguments:
            for name in _names(arguments[key], MOST_NODES):
                if not parts.is_gone(part, name, arguments.get("rail"), changes, moved):
                    plant(name if key == "node" else None, **{**arguments, key: find(name)})
            return
    plant(None, **arguments)


@cache
def _spec_of(fault: Callable[..., None]) -> dict[str, Any]:
    """`node` and `switch` are host lists, and the cluster is no key."""
    spec: dict[str, Any] = {}
    hints = get_type_hints(fault) | {"node": str, "switch": str}
    for name, parameter in inspect.signature(fault).parameters.items():
        if name == "cluster":
            continue
        choices = get_args(hints[name]) if get_origin(hints[name]) is Literal else None
        optional = parameter.default is not inspect.Parameter.empty
        spec[name] = {
            "type": (type(choices[0]) if choices else hints[name]).__name__,
            "choices": choices,
            **({"default": parameter.default} if optional else {"required": True}),
        }
    return spec


def _validated(document: object, spec: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise InputError(f"{what} must be a mapping")
    result = ArgumentSpecValidator(spec).validate(document)
    if result.error_messages:
        raise InputError(f"{what} has a wrong or unknown key: {result.error_messages[0]}")
    return dict(result.validated_parameters)


def _names(pattern: str, most: int) -> list[str]:
    names = expand(pattern, pattern)
    if not 0 < len(names) <= most:
        raise InputError(f"{pattern} names {len(names):,} nodes; a cluster has from 1 to {MOST_NODES:,}")
    return names
