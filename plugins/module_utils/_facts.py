"""Everything that one call learns about a node. The keys are public: docs/facts.md lists them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypedDict, TypeVar

from ._machine import Machine
from ._probe import Gap, Job, NotRead, Probe, file_problem
from ._roce_facts import RoceJobs
from ._secrets import masked_value
from ._tools import (
    ethtool,
    imex,
    kernel_log,
    lspci,
    mlxlink,
    nccl_conf,
    nvidia_smi,
    nvidia_stack,
    nvidia_topo,
    nvlink,
    pci_sysfs,
    rdma_sysfs,
    system,
)

T = TypeVar("T")

FORMAT = 1
SUBSETS = ("ports", "counters", "optics", "pcie", "gpu", "kernel_log", "roce", "nccl")
_OF_PORTS = {"counters", "optics", "roce"}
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


class _InADomain(TypedDict, total=False):
    imex: imex.Imex


class Nvidia(_InADomain):
    driver: str | None
    cuda: str | None
    lost_gpus: list[str]
    fabric_manager_running: bool | None
    gpudirect: nvidia_stack.Gpudirect


class Facts(TypedDict):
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
    gpus = _GpuJobs(probe, sample_seconds) if "gpu" in subsets else None
    read_log = partial(kernel_log.read, probe, host["boot_time"])
    log = probe.plan("kernel_log", read_log) if "kernel_log" in subsets else None
    nccl = probe.plan("nccl_conf", partial(_read_nccl_conf, probe)) if "nccl" in subsets else None
    probe.run_planned(sample_seconds)
    return Facts(
        format=FORMAT,
        subsets=subsets,
        host=host,
        ports=ports.ports() if ports else None,
        pci=pci.devices() if pci else None,
        gpus=gpus.gpus() if gpus else None,
        nvidia=gpus.nvidia() if gpus else None,
        kernel_log=log.value if log else None,
        nccl_conf=nccl.value if nccl else None,
        gaps=probe.gaps,
    )


class _PortJobs:
    def __init__(self, probe: Probe, subsets: list[str], sample_seconds: float) -> None:
        machine = probe.machine
        interval = sample_seconds if "counters" in subsets else None
        self._ports: list[Job[list[rdma_sysfs.Port]]] = []
        self._optics: dict[str, Job[mlxlink.Optics | None]] = {}
        self._roce = RoceJobs(probe, interval) if "roce" in subsets else None
        for device in rdma_sysfs.devices(machine):
            read_ports = partial(rdma_sysfs.read_ports, machine, device, interval)
            self._ports.append(probe.plan("ports", read_ports, device))
            if "optics" in subsets and not rdma_sysfs.is_virtual_function(machine, device):
                read_optics = partial(_read_optics, probe, device)
                self._optics[device] = probe.plan("optics", read_optics, device)

    def ports(self) -> list[rdma_sysfs.Port]:
        ports = [port for job in self._ports for port in job.value or []]
        for port in ports:
            if port["port"] == 1 and port["device"] in self._optics:
                port["optics"] = self._optics[port["device"]].value
            if self._roce:
                self._roce.add_to(port)
        return ports


def _read_nccl_conf(probe: Probe) -> dict[str, str]:
    return {name: masked_value(name, value) for name, value in nccl_conf.read(probe.machine).items()}


def _port_jobs(probe: Probe, subsets: list[str], sample_seconds: float) -> _PortJobs | None:
    try:
        return _PortJobs(probe, subsets, sample_seconds)
    except OSError as error:
        probe.note("ports", file_problem(error))
        return None


def _read_optics(probe: Probe, device: str) -> mlxlink.Optics | None:
    """None for a port that has no module, or none that this machine may see."""
    machine = probe.machine
    interface = rdma_sysfs.ethernet_interfaces(machine, device).get(1)
    if not rdma_sysfs.is_nvidia(machine, device):
        return ethtool.read_module(probe, interface) if interface else None
    address = rdma_sysfs.address(machine, device)
    try:
        return mlxlink.read(probe, address or device)
    except NotRead as problem:
        if problem.reason in ("missing", "failed") and rdma_sysfs.is_guests_slice(machine, device):
            return None
        if problem.reason == "failed" and address is None:  # A software device.
            return None
        if problem.reason == "missing" and interface and (module := ethtool.read_module(probe, interface)):
            return module
        raise


class _PciJobs:
    def __init__(self, probe: Probe) -> None:
        self._devices = probe.plan("pci", partial(pci_sysfs.read_devices, probe.machine))
        self._acs = probe.plan("acs", partial(lspci.read_acs, probe))

    def devices(self) -> list[pci_sysfs.PciDevice] | None:
        for device in self._devices.value or []:
            device["acs_redirect"] = (self._acs.value or {}).get(device["address"])
        return self._devices.value


class _GpuJobs:
    def __init__(self, probe: Probe, sample_seconds: float) -> None:
        self._probe = probe
        self._gpudirect = nvidia_stack.read_gpudirect(probe.machine)
        self._query = probe.plan("gpus", partial(nvidia_smi.read, probe))
        self._topology = probe.plan("gpu_topology", partial(nvidia_topo.read, probe))
        self._links = probe.plan("nvlinks", partial(nvlink.read_status, probe))
        self._errors = probe.plan("nvlink_errors", partial(nvlink.read_errors, probe, sample_seconds))
        self._manager = probe.plan("fabric_manager", partial(nvidia_stack.fabric_manager_runs, probe))
        self._imex = probe.plan("imex", partial(imex.read_daemon, probe))
        running = imex.is_running(probe)
        self._members = probe.plan("imex", partial(imex.read_members, probe)) if running else None

    def gpus(self) -> list[nvidia_smi.Gpu] | None:
        if self._query.value is None:
            return None
        links = self._of_all("nvlinks", {status["gpu"]: status for status in self._links.value or []})
        unlinked = [gpu for gpu, status in links.items() if not status["links"]]
        errors = self._of_all("nvlink_errors", self._errors.value or {}, unlinked)
        distances = {row["gpu"]: row["nics"] for row in self._topology.value or []}
        for gpu in self._query.value["gpus"]:
            gpu["nvlinks"] = links.get(gpu["index"])
            gpu["nvlink_errors"] = errors.get(gpu["index"])
            gpu["nic_distances"] = distances.get(gpu["index"], {})
            gpu["nearest_nic"] = nvidia_topo.nearest(gpu["nic_distances"])
        return self._query.value["gpus"]

    def _of_all(self, source: str, by_gpu: dict[int, T], excused: Sequence[int] = ()) -> dict[int, T]:
        """A listing that stops at the end of a line shows only in that GPUs of the same model are absent."""
        query = self._query.value
        if not query or query["lost_gpus"] or any(gpu["lost"] for gpu in query["gpus"]):
            return by_gpu
        models = {gpu["name"] for gpu in query["gpus"] if gpu["index"] in by_gpu}
        for gpu in query["gpus"]:
            if gpu["name"] in models and not gpu["mig"] and gpu["index"] not in (*by_gpu, *excused):
                self._probe.note(source, NotRead("garbled", f"nvidia-smi nvlink left out GPU {gpu['index']}"))
                return {}
        return by_gpu

    def nvidia(self) -> Nvidia:
        query = self._query.value
        nvidia = Nvidia(
            driver=query["driver"] if query else None,
            cuda=query["cuda"] if query else None,
            lost_gpus=query["lost_gpus"] if query else [],
            fabric_manager_running=self._manager.value,
            gpudirect=self._gpudirect,
        )
        if self._imex.value and query and any(gpu["fabric"]["domain"] for gpu in query["gpus"]):
            nvidia["imex"] = {**self._imex.value, "members": self._members.value if self._members else None}
        return nvidia
