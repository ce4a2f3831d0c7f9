"""A step of the Python package's build."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddGalaxyFile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """In an editable install, Ansible would take a folder with only this file for the collection."""
        if version != "editable":
            build_data["force_include"]["galaxy.yml"] = "ansible_collections/railcheck/fabric/galaxy.yml"
