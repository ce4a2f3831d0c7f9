"""A simulated cluster as an inventory."""

from __future__ import annotations

import os
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin

from ..plugin_utils import _ansible  # noqa: F401 (it names a missing Python package)
from ..plugin_utils._model.errors import InputError
from ..plugin_utils._simulator import modules, scenario  # noqa: F401 (or each task would import them anew)

DOCUMENTATION = """
name: simulator
short_description: A simulated GPU cluster, with faults of your choice
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Reads a scenario, which is a YAML file, and puts its nodes into the group C(gpu_nodes).
  - Its Ethernet switches go into the group C(roce_switches).
  - The nodes use the P(railcheck.fabric.simulator#connection) connection, and their reports say SIMULATED.
  - The collection's C(docs/reference/simulator.md) lists the keys of a cluster and the kinds of fault.
options:
  plugin:
    description: Marks the file as a scenario.
    type: str
    required: true
    choices: [railcheck.fabric.simulator]
  cluster:
    description: Sets of identical nodes, each with a host list in C(nodes).
    type: list
    elements: dict
    required: true
  faults:
    description: Faults, each with its C(kind) and where it is.
    type: list
    elements: dict
    default: []
  spines:
    description: How many spines each leaf has an uplink to. With none, each leaf is a subnet.
    type: int
    default: 2
  seed:
    description: The same seed gives the same readings.
    type: int
    default: 1
  noise:
    description: The relative scatter of healthy readings.
    type: float
    default: 0.01
"""

EXAMPLES = """
plugin: railcheck.fabric.simulator
cluster:
  - nodes: su3-n[15-18]
    hardware: h200
faults:
  - kind: degraded_optic
    node: su3-n17
    rail: 5
"""


class InventoryModule(BaseInventoryPlugin):
    NAME = "railcheck.fabric.simulator"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith((".yml", ".yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        path = os.path.abspath(path)
        try:
            cluster = scenario.load(path)
        except InputError as error:
            raise AnsibleParserError(str(error)) from error
        inventory.set_variable("all", "fabric_scheduler", "slurm")
        inventory.set_variable("all", "fabric_scheduler_host", next(iter(cluster.nodes)))
        switches = [name for name, switch in cluster.switches.items() if switch.system]
        for name in [*cluster.nodes, *switches]:
            inventory.add_host(
                name, inventory.add_group("gpu_nodes" if name in cluster.nodes else "roce_switches")
            )
            # On the host, where a group's connection cannot send a simulated name to a real machine.
            inventory.set_variable(name, "ansible_connection", self.NAME)
            inventory.set_variable(name, "_railcheck_scenario", path)
            inventory.set_variable(name, "_railcheck_node", name)
