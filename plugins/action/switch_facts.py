"""Lets the switch_facts module run on simulated nodes too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._switches.facts import explained
from ..plugin_utils._ansible.actions import ModuleAction, Variables


class ActionModule(ModuleAction):
    module = "switch_facts"

    def act(self, arguments: Mapping[str, Any], variables: Variables) -> dict[str, Any]:
        return explained(super().act(arguments, variables))
