"""The incidents of DCGM's health watches, as `dcgmi health` and the host engine's log word them."""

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
