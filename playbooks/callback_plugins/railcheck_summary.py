"""Ansible loads a callback that lies beside a playbook by itself, and a collection's only on request."""

from __future__ import annotations

from ansible import constants
from ansible_collections.railcheck.fabric.plugins.callback import summary


class CallbackModule(summary.CallbackModule):
    def __init__(self) -> None:
        super().__init__()
        self.disabled = self.CALLBACK_NAME in constants.CALLBACKS_ENABLED  # Or both would repeat it.
