"""The incidents of DCGM's health watches, and its reasons for not running a command."""

from __future__ import annotations

from .message import Message

INCIDENTS = [
    Message(
        r"uncorrectable memory errors and row remapping failed|or more retired pages have been detected"
        r"|An excess of \d+ retired pages",
        "fail", "gpu_memory_worn", "DCGM finds that a GPU has no spare memory left",
    ),
    Message(
        r"volatile double-bit ECC error|GPU had an uncontained error", "fail", "gpu_memory_error",
        "DCGM saw an uncorrectable memory error",
    ),
    Message(
        r"A pending retired page has been detected|row remappings are pending", "warn", "gpu_needs_reset",
        "a GPU waits for a reset to retire bad memory",
    ),
    Message(
        r"Detected fatal errors on NvSwitch|Detected fatal NvSwitch SXID", "fail", "nvswitch_error",
        "DCGM saw a fatal NVSwitch error",
    ),
    Message(
        r"due to thermal violation in GPU|[Tt]hermal violations totaling", "warn", "gpu_overheating",
        "DCGM saw a GPU slow down for heat",
        "Read the temperatures in nvidia-smi -q under load. If all GPUs are hot, check the fans or coolant "
        "and the inlet. If one is, suspect its fan or its heat sink. If it is cool, its temperature limit "
        "is set too low, or this release of DCGM or the driver reports it falsely.",
    ),
    Message(
        r"due to power violation in GPU", "unknown", "not_measured", "DCGM saw a GPU slow down for power",
        "Under full load a GPU runs at its power limit, and nothing is wrong. In nvidia-smi -q, compare the "
        "limit with the default. If HW Power Brake is active, check the power supplies.",
    ),
    Message(
        r"PCIe replays per minute for GPU|host-side PCIe replay violation", "warn", "pcie_errors",
        "DCGM counts many PCIe replays on a GPU",
    ),
    Message(
        r"NvLink errors (?:on GPU|found occur)", "warn", "nvlink_errors", "DCGM counts errors on an NVLink",
    ),
    Message(
        r"Detected nonfatal errors on NvSwitch", "warn", "nvswitch_error",
        "DCGM saw an NVSwitch error that was not fatal",
    ),
    Message(
        r"A corrupt InfoROM has been detected", "warn", "gpu_unclassified_error",
        "a GPU's infoROM is corrupt",
        "The GPU still computes, but cannot record its errors. If a power cycle does not clear it, ask the "
        "vendor.",
    ),
    Message(
        r"Detected XID \d+ for GPU", "unknown", "not_measured", "DCGM saw an Xid",
        "It may be the job's fault or the GPU's. Give the node's dmesg, which has the whole Xid.",
    ),
    Message(
        r"Health watches not enabled", "unknown", "tool_cannot_ask", "DCGM does not watch the GPUs' health",
        "Run dcgmi health -s a, wait a minute, and run dcgmi health -c again.",
    ),
]  # fmt: skip


def _refusal(sign: str, summary: str, advice: str) -> Message:
    return Message(sign, "unknown", "not_measured", summary, f"{advice} This shows no fault of a GPU.")


REFUSALS = [
    _refusal(
        r"MIG configuration is incompatible with the diag|Cannot run diagnostic: .*\bMIG\b",
        "MIG keeps DCGM's diagnostic from running",
        "It needs whole GPUs, and MIG on any GPU of the node can block it, also on one that is not tested. "
        "Turn MIG off with nvidia-smi -mig 0 while the node is idle, and run it again.",
    ),
    _refusal(
        r"on a homogeneous group of GPUs|running on non-homogeneous GPUs|GPUs of this group are incompatible",
        "DCGM tests only GPUs of one model together",
        "Run it once for each model, with -i and their numbers.",
    ),
    _refusal(
        r"A diag instance is already running|while DCGM is paused|hostengine and all modules are paused"
        r"|because the affected resource is in use",
        "DCGM is busy or paused",
        "Wait for the other diagnostic or profiler, such as dcgm-exporter's, or restart nvidia-dcgm.",
    ),
    _refusal(
        r"Host engine is running as non-root", "DCGM's host engine lacks privileges",
        "Start it as root. In a container it also needs SYS_ADMIN.",
    ),
    _refusal(
        r"NVVS binary was not found|module of DCGM that is not currently loaded"
        r"|DCGM library could not be found|Error while launching the GPU Diagnostic",
        "a part of DCGM is not installed or did not load",
        "Install DCGM's package for the driver's CUDA version, and restart nvidia-dcgm. dcgmi modules -l "
        "lists what is loaded. Profiling needs the proprietary package and a data-centre GPU.",
    ),
    _refusal(
        r"GPU is not supported by DCGM|Tesla recommended driver is not being used"
        r"|Profiling is not supported for|installed driver version is insufficient for this API",
        "DCGM does not support this GPU or driver",
        "GeForce cards get only a part of it. On others, update DCGM and use a data-centre driver.",
    ),
    _refusal(
        r"(?:Error|Return): .{0,120}API version mismatch", "dcgmi and the host engine are different releases",
        "Restart nvidia-dcgm after an upgrade, or use the dcgmi that came with the running engine.",
    ),
    Message(
        r"(?:Error|Return): .{0,120}GPU is lost", "fail", "gpu_lost", "DCGM has lost a GPU",
    ),
    Message(
        r"Error: Unable to complete diagnostic", "unknown", "not_measured",
        "DCGM's diagnostic did not finish",
        "Start from the reason in the line. If it is a timeout or a lost connection, look in dmesg for an "
        "Xid or a process that was killed, and read /var/log/nv-hostengine.log.",
        follows=True,
    ),
]  # fmt: skip
