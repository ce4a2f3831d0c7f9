"""Who holds a repair's lock, and whether that run is still alive."""

from __future__ import annotations

import getpass
import socket
from typing import Any

from ...module_utils import _holder
from .._model.run_folder import RunFolder


def this_run(run: RunFolder, pid: int) -> dict[str, Any]:
    """`pid` is that of ansible-playbook."""
    return {
        "id": run.path.name,
        "user": getpass.getuser(),
        "controller": socket.gethostname(),
        **_holder.of_process(pid),
    }


def is_dead(holder: dict[str, Any]) -> bool:
    """Only a run on this machine can be seen to be."""
    return _holder.is_alive(holder) is False
