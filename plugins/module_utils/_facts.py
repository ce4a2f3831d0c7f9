"""Everything that one call learns about a node. The keys are public: docs/reference/facts.md lists them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypedDict

from ._machine import Machine
from ._probe import Gap, Job, Probe, file_problem
from ._roce_facts import RoceJobs
from ._secrets import masked_value
from ._tools import (
    ethtool,
    kernel_log,
    lspci,
    mlxlink,
    nccl_conf,
    nvidia_smi,
    pci_sysfs,
    rdma_sysfs,
    system,
    vpd,
)
from ._tools.records_of_amd import Amd
from ._vendors.known import gpu_vendor_on, vendor_of, vendor_of_device
from ._vendors.nvidia import Nvidia

FORMAT = 1
SUBSETS = ("ports", "counters", "optics", "pcie", "gpu", "kernel_log", "roce", "nccl")
_OF_PORTS = {"counters", "optics", "roce"}
_VOLUME = (("port_xmit_data", 4), ("port_rcv_data", 4), ("port_xmit_packets", 1))
DEFAULT_SAMPLE_SECONDS = 5.0
# With the wait for a killed process, a hung tool then costs under 30 seconds.
DEFAULT_COMMAND_TIMEOUT = 25.0

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "gather_subset": {
        "type": "list",
        "elements": "str",
        "default": ["all"],
        "choices": [sign + name for sign in ("", "!") for name in ("all", *SUBSETS)],
    },
    "sample_seconds": {"type": "float", "default": DEFAULT_SAMPLE_SECONDS},
    "command_timeout": {"type": "float", "default": DEFAULT_COMMAND_TIMEOUT},
    "raw_output": {"type": "bool", "default": False},
}


class _OnSomeNodes(TypedDict, total=False):
    amd: Amd


class Facts(_OnSomeNodes):
    """A section is None when it was not asked for or could not be read; `gaps` says why."""

    format: int
    subsets: list[str]
    host: system.Host
    ports: list[rdma_sysfs.Port] | None
    pci: list[pci_sysfs.PciDevice] | None
    gpus: list[nvidia_smi.Gpu] | None
    nvidia: Nvidia | None
    kernel_log: list[kernel_log.KernelEvent] | None
    nccl_conf: dict[str, str] | None
    gaps: list[Gap]


def run_module(machine: Machine, options: Mapping[str, Any]) -> dict[str, Any]:
    """The result of `fabric_facts` for options that passed ARGUMENT_SPEC."""
    if mistake := mistaken_timing(options):
        return {"failed": True, "msg": mistake}
    probe = Probe(machine, options["command_timeout"])
    facts = gather(probe, chosen_subsets(options["gather_subset"]), options["sample_seconds"])
    raw = {"raw_output": probe.raw_output()} if options["raw_output"] else {}
    return {"changed": False, "ansible_facts": {"railcheck": facts}, **raw}


def mistaken_timing(options: Mapping[str, Any]) -> str | None:
    if 0 <= options["sample_seconds"] <= 3600 and 0 < options["command_timeout"] <= 3600:
        return None
    return "sample_seconds must be from 0 to 3600, and command_timeout above 0 and at most 3600"


def chosen_subsets(asked: Sequence[str]) -> list[str]:
    """As in `setup`: exclusions alone mean all the rest. Counters, optics and RoCE bring their ports."""
    named = {name for name in asked if not name.startswith("!")}
    everything = "all" in named or (not named and "!all" not in asked)
    chosen = {name for name in (SUBSETS if everything else named) if f"!{name}" not in asked}
    if "!ports" in asked:
        chosen -= _OF_PORTS
    elif chosen & _OF_PORTS:
        chosen.add("ports")
    return [name for name in SUBSETS if name in chosen]


def gather(probe: Probe, subsets: list[str], sample_seconds: float) -> Facts:
    host = system.read_host(probe)
    ports = _port_jobs(probe, subsets, sample_seconds) if "ports" in subsets else None
    pci = _PciJobs(probe) if "pcie" in subsets else None
    maker = gpu_vendor_on(probe.machine) if "gpu" in subsets else None
    gpus = maker.reader(probe, sample_seconds) if maker and maker.reader else None
    read_log = partial(kernel_log.read, probe, host["boot_time"])
    log = probe.plan("kernel_log", read_log) if "kernel_log" in subsets else None
    nccl = probe.plan("nccl_conf", partial(_read_nccl_conf, probe)) if "nccl" in subsets else None
    probe.run_planned(sample_seconds)
    facts = Facts(
        format=FORMAT,
        subsets=subsets,
        host=host,
        ports=ports.ports() if ports else None,
        pci=pci.devices() if pci else None,
        gpus=gpus.gpus() if gpus else None,
        nvidia=None,
        kernel_log=log.value if log else None,
        nccl_conf=nccl.value if nccl else None,
        gaps=probe.gaps,
    )
    if maker and gpus:
        facts[maker.name.lower()] = gpus.stack()  # type: ignore[literal-required]
    return facts


class _PortJobs:
    def __init__(self, probe: Probe, subsets: list[str], sample_seconds: float) -> None:
        machine = probe.machine
        interval = sample_seconds if "counters" in subsets else None
        self._ports: list[Job[list[rdma_sysfs.Port]]] = []
        self._optics: dict[str, Job[mlxlink.Optics | None]] = {}
        self._serials: dict[str, Job[str | None]] = {}
        self._roce = RoceJobs(probe, interval) if "roce" in subsets else None
        for device in rdma_sysfs.devices(machine):
            read_ports = partial(
                rdma_sysfs.read_ports, machine, device, interval, "pkeys" not in probe.left_out
            )
            self._ports.append(probe.plan("ports", read_ports, device))
            if "optics" in subsets and not rdma_sysfs.is_virtual_function(machine, device):
                read_optics = partial(_read_optics, probe, device)
                self._optics[device] = probe.plan("optics", read_optics, device)
                self._serials[device] = probe.plan("optics", partial(_read_serial, machine, device), device)

    def ports(self) -> list[rdma_sysfs.Port]:
        ports = [port for job in self._ports for port in job.value or []]
        for port in ports:
            if port["port"] == 1 and port["device"] in self._optics:
                port["optics"] = self._optics[port["device"]].value
            if port["device"] in self._serials:
                port["serial"] = self._serials[port["device"]].value
            _add_volume(port)
            if self._roce:
                self._roce.add_to(port)
        return ports


def _add_volume(port: rdma_sysfs.Port) -> None:
    """Under InfiniBand's names, whose data comes in words of four bytes."""
    vendor, counters = vendor_of(port), port["counters"]
    if not vendor or not counters:
        return
    for own, (name, size) in zip(vendor.volume, _VOLUME):
        for sample in (counters["first"], counters["second"]):
            if (count := sample.get(own)) is not None:
                sample[name] = count // size


def _read_nccl_conf(probe: Probe) -> dict[str, str]:
    return {name: masked_value(name, value) for name, value in nccl_conf.read(probe.machine).items()}


def _port_jobs(probe: Probe, subsets: list[str], sample_seconds: float) -> _PortJobs | None:
    try:
        return _PortJobs(probe, subsets, sample_seconds)
    except OSError as error:
        probe.note("ports", file_problem(error))
        return None


def _read_serial(machine: Machine, device: str) -> str | None:
    """Reading VPD is slow, so it is done only beside the optics, which are slower."""
    return vpd.field(vpd.read(machine, f"{rdma_sysfs.ROOT}/{device}/device"), "SN")


def _read_optics(probe: Probe, device: str) -> mlxlink.Optics | None:
    vendor = vendor_of_device(probe.machine, device)
    interface = rdma_sysfs.ethernet_interfaces(probe.machine, device).get(1)
    if vendor and vendor.read_optics:
        return vendor.read_optics(probe, device, interface)
    return ethtool.read_module(probe, interface) if interface else None


class _PciJobs:
    def __init__(self, probe: Probe) -> None:
        self._devices = probe.plan("pci", partial(pci_sysfs.read_devices, probe.machine))
        self._acs = probe.plan("acs", partial(lspci.read_acs, probe))

    def devices(self) -> list[pci_sysfs.PciDevice] | None:
        for device in self._devices.value or []:
            device["acs_redirect"] = (self._acs.value or {}).get(device["address"])
        return self._devices.value
