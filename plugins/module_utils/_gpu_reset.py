"""A reset of a node's GPUs. It is refused while anything holds one open, even NVIDIA's own daemons."""

from __future__ import annotations

import contextlib

from ._probe import NotRead, Probe
from ._text import first_line

# In the order in which they stop. They start again in reverse.
_HOLDERS = (
    "nvidia-dcgm-exporter",
    "dcgm-exporter",
    "nvsm",
    "nvidia-dcgm",
    "nvidia-imex",
    "nvidia-fabricmanager",
    "nvidia-persistenced",
)


def reset(probe: Probe) -> str:
    """All at once, since GPUs that NVLink joins are reset together. What was stopped is always restored."""
    modes = probe.run(["nvidia-smi", "--query-gpu=index,persistence_mode", "--format=csv,noheader"]).stdout
    persistent = ",".join(line.partition(",")[0] for line in modes.splitlines() if line.endswith("Enabled"))
    with contextlib.ExitStack() as restore:
        for service in _HOLDERS if probe.machine.which("systemctl") else ():
            if probe.run(["systemctl", "is-active", service]).stdout.strip() == "active":
                restore.callback(probe.afresh().output_of, "systemctl", "start", service)
                probe.output_of("systemctl", "stop", service)
        if persistent:
            restore.callback(probe.afresh().output_of, "nvidia-smi", "-i", persistent, "-pm", "1")
            probe.run(["nvidia-smi", "-i", persistent, "-pm", "0"])
        command = probe.run(["nvidia-smi", "--gpu-reset"])
        if command.exit_code:  # The reason is on the second line.
            said = first_line(" ".join(f"{command.stdout} {command.stderr}".split()))
            raise NotRead("failed", f"nvidia-smi exited with {command.exit_code}: {said or 'no message'}")
        return command.stdout
