"""What ansible-runner starts: a playbook that ends when the command does, even if that is killed.

The arguments are a pipe that only the command holds open, a lock file or nothing, a folder to remove if the
command is gone, and the playbook's command line.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys

_GRACE_SECONDS, _RELEASE_SECONDS = 10, 120


def _is_cut(lifeline: int, seconds: float) -> bool:
    return bool(select.select([lifeline], [], [], seconds)[0])


def _end(playbook: subprocess.Popen[bytes]) -> None:
    """Ansible's workers may have sessions of their own, and only Ansible passes a signal on to them."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(playbook.pid, ending)
            playbook.wait(_GRACE_SECONDS)


def keep(pipe: str, lock_file: str, argv: list[str]) -> int:
    lifeline = os.open(pipe, os.O_RDONLY)
    # The playbook and its workers inherit the lock, so it is free only when the last of them has ended.
    locks = [os.open(lock_file, os.O_RDONLY)] if lock_file else []
    for lock in locks:
        fcntl.flock(lock, fcntl.LOCK_SH)
    if _is_cut(lifeline, 0):
        return 1
    # The process that releases a hold needs the folder's link to the collection. It keeps this pipe open.
    released, holding = os.pipe()
    env = {**os.environ, "RAILCHECK_HOLDING_FD": str(holding)}
    # Without a terminal, a prompt fails where it would hang.
    playbook = subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, pass_fds=[*locks, holding], env=env, start_new_session=True
    )
    os.close(holding)
    while playbook.poll() is None:
        if _is_cut(lifeline, 0.1):
            _end(playbook)
            _is_cut(released, _RELEASE_SECONDS)
    return playbook.returncode


if __name__ == "__main__":
    command = os.getppid()
    try:
        sys.exit(keep(sys.argv[1], sys.argv[2], sys.argv[4:]))
    finally:
        if os.getppid() != command or not os.path.exists(sys.argv[1]):
            shutil.rmtree(sys.argv[3], ignore_errors=True)
