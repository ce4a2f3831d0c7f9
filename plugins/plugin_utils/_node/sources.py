"""Where readings come from, by the names that `fabric_skip` takes. docs/reference/sources.md lists them."""

from __future__ import annotations

from typing import NamedTuple


class Source(NamedTuple):
    gives: str
    # Without one of the core a run is incomplete, whatever the reason.
    core: bool = False
    # What to do when its tool is not installed.
    to_get: str = ""


SOURCES = {
    "ports": Source("Each rail's state, rate and addresses", core=True),
    "counters": Source("Each rail's error and pause counters", core=True, to_get="Install ethtool."),
    "gpus": Source("The GPUs, their topology and their memory", core=True, to_get="Install nvidia-smi."),
    "nvlink": Source("NVLinks, their errors and Fabric Manager", core=True),
    "xgmi": Source("The XGMI links of AMD's GPUs", core=True),
    "gpu_memory": Source("The error counts and bad pages of AMD's GPUs", core=True),
    "throttling": Source("What throttles AMD's GPUs"),
    "imex": Source("IMEX, in an NVLink domain", to_get="Install nvidia-imex, which has nvidia-imex-ctl."),
    "kernel_log": Source(
        "GPU errors and link events", core=True, to_get="Install util-linux, which has dmesg."
    ),
    "qos": Source(
        "A RoCE rail's trust, DSCP map and PFC", core=True, to_get="Install mlnx_qos, or dcb from iproute2."
    ),
    "buffers": Source("A RoCE rail's receive buffers"),
    "ecn": Source("A RoCE rail's ECN settings", to_get="NVIDIA's DOCA-OFED driver shows the ECN settings."),
    "queue_pairs": Source("Queue pairs in error", to_get="Install rdma, from iproute2."),
    "optics": Source("Light levels and bit error rates", to_get="Install mstflint, or NVIDIA's MFT."),
    "pcie": Source("The width and speed of PCIe links"),
    "acs": Source("ACS on the PCIe bridges", to_get="Install pciutils."),
    "gpudirect": Source("Whether the driver can use DMA-BUF"),
    "settings": Source("Firmware, partition keys, MTUs, PCIe speeds, the IOMMU and the locked-memory limit"),
    "nccl": Source("The settings in nccl.conf"),
    "sweep": Source("InfiniBand switches, links and managers", to_get="Install infiniband-diags."),
    "manager_log": Source("The subnet manager's log"),
    "ibdiagnet": Source("What `fabric_ibdiagnet` asks for", to_get="Install ibutils2."),
    "ufm": Source("UFM's links and events"),
    "lldp": Source(
        "The switch port of each RoCE rail", to_get="Run lldpd, and turn LLDP on at the switches."
    ),
    "switches": Source(
        "QoS and counters of Ethernet switches",
        to_get="List the switches in the group roce_switches, and keep them in --limit.",
    ),
    "switch_log": Source(
        "When the ports of Ethernet switches went down", to_get="Let the switch keep its own log."
    ),
    "scheduler": Source("Which nodes are drained"),
    "bmc": Source("The BMC's log, in a triage", to_get="Install ipmitool."),
    "previous_boot": Source("The kernel's log of the boot before, in a triage"),
    "ras": Source("Whether a running job moves, by NCCL's RAS", to_get="Install ncclras, from NCCL 2.24 on."),
    "routes": Source("The benchmarks of further routes across the spines, where time is short"),
    "floors": Source("A floor for a benchmark that has none in the hardware's profile or the baseline"),
    "busy_nodes": Source("Benchmarks of the nodes that have a job"),
}


# What else a check can need. `fabric_skip` does not take these, since a run has them only on request.
ON_REQUEST = ("cable_plan", "job_logs", "job_metrics", "perftest", "nccl_tests", "dcgm", "gemm")
