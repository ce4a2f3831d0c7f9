"""Shows a run's summary again where the recap would push it off the screen."""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: summary
type: aggregate
short_description: Repeat the fabric summary after a long recap
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Ansible ends with one line per host, which on a large fleet scrolls the diagnoses away.
  - This shows them again after a recap of more than 12 hosts.
requirements:
  - Nothing with the collection's playbooks. For your own playbook that applies its roles, add
    C(railcheck.fabric.summary) to C(callbacks_enabled).
"""

_LONGEST_HARMLESS_RECAP = 12


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "railcheck.fabric.summary"
    CALLBACK_NEEDS_ENABLED = False

    _summary: str | None = None

    def v2_runner_on_ok(self, result: Any) -> None:
        if result._task.action == "railcheck.fabric._show_answer":
            self._summary = result._result.get("text")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self._summary and len(stats.processed) > _LONGEST_HARMLESS_RECAP:
            self._display.display(self._summary)
