"""The `fabric_` variables: checked against the roles' argument specs, and against their limits."""

from __future__ import annotations

import dataclasses
import posixpath
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jmespath
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load
from jmespath.exceptions import JMESPathError

from ...module_utils._text import pci_address
from ...module_utils._tools import nic_ecn
from .._model.errors import InputError
from .._node.declared import Declared

Settings = Mapping[str, Any]

PREFIX = "fabric_"
PER_HOST = tuple(PREFIX + field.name for field in dataclasses.fields(Declared))
OF_A_GATE = tuple(f"{PREFIX}gate_{name}" for name in ("dir", "state_dir", "drain", "textfile", "remove"))

RANGES = {
    "fabric_sample_seconds": (0, 3600),
    "fabric_command_timeout": (1, 3600),
    "fabric_link_rate_gbps": (1, 3200),
    "fabric_gpu_count": (0, 128),
    "fabric_ufm_timeout": (1, 3600),
    "fabric_least_gap_percent": (1, 99),
    "fabric_time_budget_minutes": (0, 10_080),
    "fabric_spine_load_percent": (0, 100),
    "fabric_perftest_port": (1024, 65_000),
    "fabric_perftest_seconds": (1, 3600),
    "fabric_perftest_bytes": (2, 2**30),
    "fabric_traffic_class": (0, 255),
    "fabric_nccl_bytes": (1024, 2**37),
    "fabric_nccl_timeout": (1, 86_400),
    "fabric_gemm_seconds": (1, 86_400),
    "fabric_keep_days": (0, 36_500),
    "fabric_fleet_size": (1, 1_000_000),
    "fabric_mtu": (576, 16_384),
    "fabric_batch_size": (1, 1024),
    "fabric_rail": (0, 63),
    "fabric_max_drained_percent": (0, 100),
    "fabric_soak_minutes": (0.05, 240),
    "fabric_burn_in_minutes": (0, 43_200),
    "fabric_burn_in_slice_minutes": (0.05, 60),
    "fabric_verify_nodes": (2, 16_384),
}
LONGEST_NOTE = 2000
# Command lines are kept as evidence, so a job's whole environment, with its credentials, must not pass.
_FOR_NCCL = re.compile(
    r"(?:NCCL|UCX|OMPI|PMIX|SHARP|CUDA|FI|HCOLL)_\w+|LD_LIBRARY_PATH|LD_PRELOAD|PATH", re.A
)


@cache
def by_role() -> dict[str, dict[str, Any]]:
    """Each role's options, from its argument specs."""
    files = sorted(Path(__file__).parents[3].glob("roles/*/meta/argument_specs.yml"))
    entries = {file.parts[-3]: yaml_load(file.read_bytes())["argument_specs"].values() for file in files}
    return {role: {n: o for each in entries[role] for n, o in each["options"].items()} for role in entries}


@cache
def spec() -> dict[str, Any]:
    """Every role's options together, so that a run refuses a wrong one before it touches a node."""
    return {name: option for options in by_role().values() for name, option in options.items()}


spec()  # On import: each Ansible task is a fork, and would spend most of its time reading them again.


def names() -> list[str]:
    return [*spec(), "fabric_hosts"]


def validated(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with their types and defaults applied."""
    _refuse_mistaken_types(given)
    # An AWX survey gives a question that was left blank as an empty text.
    blank = {name for name, value in given.items() if value == ""} - {"fabric_output_dir", "fabric_rails"}
    if isinstance(instead := given.get("fabric_step_instead"), str):
        given = {**given, "fabric_step_instead": instead.replace(",", " ").lower().split()}
    result = ArgumentSpecValidator(spec()).validate(
        {name: given[name] for name in given if name in spec() and name not in blank}
    )
    if result.error_messages:
        raise InputError(f"A setting is wrong: {result.error_messages[0]}")
    settings: dict[str, Any] = result.validated_parameters
    for name, (least, most) in RANGES.items():
        if settings[name] is not None and not least <= settings[name] <= most:
            raise InputError(f"{name} must be from {least} to {most}, and is {settings[name]:,g}")
    if not settings["fabric_output_dir"].strip():
        raise InputError("fabric_output_dir is empty")
    if settings["fabric_rails"] is not None:
        settings["fabric_rails"] = _rails(settings["fabric_rails"])
    settings["fabric_versions"] = {name: v for name, v in (settings["fabric_versions"] or {}).items() if v}
    for name in ("fabric_nccl_settings", "fabric_job_nccl_settings"):
        settings[name] = {key: _nccl_value(name, key, value) for key, value in (settings[name] or {}).items()}
    settings["fabric_dcqcn"] = nic_ecn.whole_numbers(
        settings["fabric_dcqcn"] or {}, "fabric_dcqcn", InputError
    )
    if min(settings["fabric_job_message_bytes"] or [1]) <= 0:
        raise InputError("fabric_job_message_bytes must be above 0")
    if not re.fullmatch(r"\w[\w.-]{0,63}", settings["fabric_slice_set"] or "none", re.A):
        raise InputError("fabric_slice_set must be one word of at most 64 letters, digits, dots and dashes")
    if not re.fullmatch(r"https?://[!-~]+", settings["fabric_webhook_url"] or "http://none"):
        raise InputError("fabric_webhook_url must look like https://hooks.example.com/path")
    _check_rules(settings["fabric_custom_rules"] or [])
    _check_gate_paths(settings)
    _check_repair(settings)
    return settings


def declared(settings: Mapping[str, Any]) -> Declared:
    return Declared(
        **{name.removeprefix(PREFIX): settings[name] for name in PER_HOST if settings[name] is not None}
    )


def declared_from_keywords(keywords: Mapping[str, Any]) -> Declared:
    """For filters, which take the same settings without the prefix."""
    for name in keywords:
        if PREFIX + name not in PER_HOST:
            options = ", ".join(ours.removeprefix(PREFIX) for ours in PER_HOST)
            raise InputError(f"{name} is not an option. The options are {options}")
    return declared(validated({PREFIX + name: value for name, value in keywords.items()}))


def _refuse_mistaken_types(given: Mapping[str, Any]) -> None:
    """Ansible would convert these silently, after YAML had already changed their meaning."""
    for name in RANGES:
        if isinstance(given.get(name), bool):
            raise InputError(f"{name} must be a number, and is {given[name]}")
    waivers = given.get("fabric_waivers")
    for number, entry in enumerate(waivers if isinstance(waivers, list) else [], start=1):
        # Left blank, it would widen the waiver to the whole fleet.
        for key in ("hosts", "device") if isinstance(entry, dict) else ():
            if not str(entry.get(key, "all") or "").strip():
                raise InputError(
                    f"fabric_waivers, entry {number} has an empty {key}: "
                    "fill it in, or leave it out to mean all"
                )
    for name in ("fabric_rails", "fabric_versions"):
        value = given.get(name)
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        for item in items:
            if not isinstance(item, str | None):
                raise InputError(
                    f"{name} holds {item!r}, which is not text. Put each value in quotes: "
                    "YAML reads 0000:18:00.0 and 535.10 as numbers"
                )


def _nccl_value(name: str, key: object, value: object) -> str:
    if not _FOR_NCCL.fullmatch(str(key)):
        raise InputError(f"{name} holds {key}, which is no variable of NCCL, CUDA, MPI or the loader")
    if not isinstance(value, str | int | float):
        raise InputError(f"{name}: {key} needs one value")
    return str(int(value) if isinstance(value, bool) else value)


def _rails(entries: list[str]) -> list[str]:
    rails = [rail for entry in entries for rail in re.split(r"[\s,]+", entry or "") if rail]
    if not rails:
        raise InputError("fabric_rails is empty. List the compute ports, or remove it to have them inferred")
    seen = set()
    for rail in rails:
        if not pci_address(rail) and not re.fullmatch(r"[A-Za-z_][\w.-]*(:\d+)?", rail):
            raise InputError(f"fabric_rails holds {rail!r}, which is no device name (mlx5_0) or PCI address")
        port = pci_address(rail) or rail.removesuffix(":1")
        if port in seen:
            raise InputError(f"fabric_rails names {rail} twice")
        seen.add(port)
    return rails


def _check_gate_paths(settings: dict[str, Any]) -> None:
    for name in ("fabric_gate_dir", "fabric_gate_state_dir", "fabric_gate_textfile"):
        if settings[name] is not None:
            settings[name] = posixpath.normpath(settings[name].strip())
            # slurm.conf has no quoting for a Prolog, and takes its path as a pattern.
            if not re.fullmatch(r"(/[\w.+@=,-]+)+", settings[name], re.A):
                raise InputError(
                    f"{name} must be an absolute path without spaces or wildcards: {settings[name]}"
                )
    if not (settings["fabric_gate_textfile"] or ".prom").endswith(".prom"):
        raise InputError("fabric_gate_textfile must end in .prom, since node_exporter reads no other file")


def _check_repair(settings: Mapping[str, Any]) -> None:
    for name in ("fabric_step_by", "fabric_step_note"):
        if len(settings[name] or "") > LONGEST_NOTE:
            raise InputError(f"{name} may have at most {LONGEST_NOTE:,} characters")
    for family, steps in (settings["fabric_repair_steps"] or {}).items():
        if steps is not None and not 0 < len(steps) == len({*steps}):
            raise InputError(f"fabric_repair_steps: {family} must list at least one step, and each step once")


def _check_rules(rules: list[dict[str, Any]]) -> None:
    rule_names = [rule["name"] for rule in rules]
    for rule in rules:
        if not re.fullmatch(r"[\w-]+", rule["name"]) or rule_names.count(rule["name"]) > 1:
            raise InputError(
                f"fabric_custom_rules: the name {rule['name']!r} must be one word, and used once"
            )
        try:
            jmespath.compile(rule["that"])
        except (JMESPathError, RecursionError) as error:
            raise InputError(f"fabric_custom_rules: {rule['name']} is not valid JMESPath: {error}") from error
