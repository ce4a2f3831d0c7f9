"""The hosts of a playbook's first play, or the end of a run in which no task could say what is wrong."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import context
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

DOCUMENTATION = """
name: _any_host
short_description: A pattern that matches a host, whatever --limit says
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Private. It ends a playbook whose command line would skip its tasks, since Ansible would then exit 0.
"""

_INCOMPLETE = 2


def _is_ours(playbook: str) -> bool:
    name = Path(playbook).name.removesuffix(".yml").removeprefix("railcheck.fabric.")
    return (Path(__file__).parents[2] / f"playbooks/{name}.yml").is_file()


def _why_tasks_are_skipped(variables: Mapping[str, Any]) -> str | None:
    if "always" in variables.get("ansible_skip_tags", ()):
        return "--skip-tags always would skip every task."
    # A site's own playbook may import ours, and start at one of its own tasks.
    if context.CLIARGS.get("start_at_task") and all(map(_is_ours, context.CLIARGS["args"])):
        return "--start-at-task would skip tasks that the answer depends on. Run the playbook from its start."
    # Without an inventory, --limit excludes even localhost.
    if not variables["groups"]["all"] and "localhost" not in variables.get("ansible_limit", "localhost"):
        return "--limit matches no host. Give an inventory with -i."
    return None


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Mapping[str, Any], **options: Any) -> list[str]:
        if why := _why_tasks_are_skipped(variables):
            # Ansible would bury an exception's message under excerpts of our YAML.
            Display().error(f"INCOMPLETE: {why}")
            sys.exit(_INCOMPLETE)
        return ["all,localhost"]
