"""What every module's `main` does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ._machine import LocalMachine, Machine
from ._secrets import masked

RunModule = Callable[[Machine, Mapping[str, Any]], dict[str, Any]]


class _Module(AnsibleModule):  # type: ignore[misc]
    def log(self, msg: str, log_args: object = None) -> None:
        """Ansible writes a module's options to the node's system log."""
        super().log(masked(msg))


def run(argument_spec: Mapping[str, Any], run_module: RunModule, check_mode: bool = True) -> None:
    module = _Module(argument_spec=argument_spec, supports_check_mode=check_mode)
    result = run_module(LocalMachine(), {**module.params, "check_mode": module.check_mode})
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
