"""One remedy that needs no technician, or a site's own command, done at most once."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from typing import Any

from ._machine import Machine
from ._probe import NotRead, Probe
from ._processes import other_hostname
from ._settings.modules import MODULES
from ._text import pci_address
from ._tools import nvidia_stack, rdma_sysfs
from ._vendors.base import NicVendor
from ._vendors.known import NICS, gpu_vendor_on, nic_vendor, vendor_of_device

REMEDIES = ("reset_port", "reload_gpudirect", "restart_fabric_manager", "reset_gpu", "reboot")
ONLY_NVIDIAS = ("reload_gpudirect", "restart_fabric_manager")

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "remedy": {"type": "str", "required": True, "choices": [*REMEDIES, "command"]},
    "device": {"type": "str"},
    "command": {"type": "list", "elements": "str"},
    "once": {"type": "str"},
    "hostname": {"type": "str"},
    "timeout": {"type": "float", "default": 300.0},
}
# They survive a reboot, and nobody else can write there.
_MARKS_OF_ROOT, _MARKS_OF_A_USER = "/var/lib/railcheck/done", "~/.local/state/railcheck/done"
_DONE, _CUT_SHORT = "done\n", "an earlier attempt failed or was cut short"
_SETTLE_SECONDS = {"reset_port": 30, "restart_fabric_manager": 30, "reset_gpu": 30}


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    """A remedy that fails is a result, with its `problem`."""
    if wrong_machine := other_hostname(machine, options["hostname"]):
        return {"failed": True, "msg": f"nothing was done: {wrong_machine}"}
    probe = Probe(machine, options["timeout"])
    if not options["once"]:
        return _attempt(probe, options)
    folder = _MARKS_OF_ROOT if probe.root else os.path.expanduser(_MARKS_OF_A_USER)
    mark = f"{folder}/" + re.sub(r"[^\w.-]", "_", options["once"])
    try:
        if (earlier := machine.load(mark)) is not None:
            return {"changed": False, "problem": None if earlier == _DONE else _CUT_SHORT, "output": ""}
        probe.output_of("install", "-d", "-m", "700", folder)
        machine.store(mark, "begun\n")
    except (NotRead, OSError) as problem:
        return {"changed": False, "problem": f"it cannot be noted in {folder}: {problem}", "output": ""}
    result = _attempt(probe, options)
    with contextlib.suppress(OSError):  # A repeat then says that it does not know.
        if not result["problem"]:
            machine.store(mark, _DONE)
    return result


def _attempt(probe: Probe, options: Mapping[str, Any]) -> dict[str, Any]:
    try:
        output = _carry_out(probe, options["remedy"], options)
    except NotRead as problem:
        return {"changed": True, "problem": str(problem), "output": ""}
    probe.machine.sleep(_SETTLE_SECONDS.get(options["remedy"], 0))
    return {"changed": True, "problem": None, "output": output[-500:].strip()}


def _reload_gpudirect(probe: Probe, seconds: float) -> str:
    """And load it at boot, or the next one would bring the fault back."""
    probe.run(["modprobe", "-r", "nvidia-peermem"])
    output = probe.output_of("modprobe", "nvidia-peermem")
    lasting = {"persist": True, "check_mode": False, "command_timeout": seconds}
    if (result := MODULES["gpudirect"].run_module(probe.machine, lasting)).get("failed"):
        raise NotRead("failed", f"nvidia-peermem is not set to load at boot: {result['msg']}")
    return output


def _reset_port(probe: Probe, device: str) -> str:
    """`device` is a name or a PCI address. A maker's tool is not run on another maker's NIC."""
    machine = probe.machine
    names = (
        name for name in rdma_sysfs.devices(machine) if device in (name, rdma_sysfs.address(machine, name))
    )
    vendor = next((vendor_of_device(machine, name) for name in names), _maker_of_a_lost_nic(machine, device))
    if not vendor or not vendor.reset_port:
        why = f"it knows no safe way for {vendor.name}'s NICs" if vendor else "it does not support this NIC"
        raise NotRead("failed", f"railcheck cannot reset {device}, because {why}")
    return vendor.reset_port(probe, device)


def _maker_of_a_lost_nic(machine: Machine, device: str) -> NicVendor | None:
    """A tool may still reach a NIC that its driver has lost. Off the bus too, it is taken to be like most."""
    if maker := machine.read(f"/sys/bus/pci/devices/{pci_address(device)}/vendor"):
        return nic_vendor(maker.removeprefix("0x"), None)
    others = [vendor_of_device(machine, name) for name in rdma_sysfs.devices(machine)]
    return max([NICS[0], *others], key=others.count)


def _carry_out(probe: Probe, remedy: str, options: Mapping[str, Any]) -> str:
    if remedy == "reboot":
        probe.output_of("sync")
        # A timer, so that this module can answer first.
        return probe.output_of(
            "systemd-run", "--on-active=3", "--timer-property=AccuracySec=1s", "systemctl", "reboot"
        )
    if remedy in ONLY_NVIDIAS and (maker := gpu_vendor_on(probe.machine).name) != "NVIDIA":
        raise NotRead("failed", f"{remedy} does not apply to {maker}'s GPUs")
    if remedy in ONLY_NVIDIAS and nvidia_stack.is_the_operators(probe.machine):
        raise NotRead(
            "failed", "the GPU Operator runs this node's driver: delete its driver pod to restart it"
        )
    if remedy == "reload_gpudirect":
        return _reload_gpudirect(probe, options["timeout"])
    if remedy == "restart_fabric_manager":
        probe.output_of("systemctl", "restart", "nvidia-fabricmanager")
        return probe.output_of("systemctl", "enable", "nvidia-fabricmanager")
    if remedy == "reset_port":
        return _reset_port(probe, options["device"] or "")
    if remedy == "reset_gpu":
        if reset := gpu_vendor_on(probe.machine).reset:
            return reset(probe)
        raise NotRead("failed", "railcheck cannot reset this maker's GPUs")
    return probe.output_of(*options["command"])
