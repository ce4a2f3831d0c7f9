#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._entry import run
from ..module_utils._sweep import ARGUMENT_SPEC, run_module

DOCUMENTATION = """
module: subnet_facts
short_description: Sweep the InfiniBand subnets that a node's ports reach
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Reads every node, both ends of every link, two samples of every port's counters, and the subnet managers.
    For up to 32 links that are slow, narrow or gaining errors, it also reads both ends' settings and FEC.
    With C(mlxlink) it reads the optics at their switch ports too, in band, for up to 30 seconds.
  - Each subnet is swept once, from the first of O(ports) that reaches it. Run it on one node of a subnet,
    since every sweep sends management packets to every port.
  - Changes nothing and clears no counter, so it is safe beside running jobs.
  - A tool that is missing, denied, hung or garbled does not fail the task. It is listed in C(gaps) with
    its cause, and its values are null.
requirements:
  - Python 3.9 or newer, coreutils and infiniband-diags on the node
  - Root, on most systems
extends_documentation_fragment: railcheck.fabric._attributes.read_only
options:
  ports:
    description: The ports to sweep from, such as V(mlx5_0), or V(mlx4_0:2) for a second port.
    type: list
    elements: str
    required: true
  guids:
    description:
      - The GUIDs of O(ports), in the same order and in quotes. An empty string stands for an unknown one.
      - With its GUID, a port on a subnet that was just swept is skipped without another discovery.
    type: list
    elements: str
    default: []
  suspects:
    description: Port GUIDs, in quotes, of adapters whose links get the same extra readings as slow links.
    type: list
    elements: str
    default: []
  sample_seconds:
    description: Minimum seconds between the two counter samples of each subnet, from 0 to 3600.
    type: float
    default: 5.0
  command_timeout:
    description: Seconds after which a tool is killed. A tool that hung is not started again.
    type: float
    default: 120.0
  ibdiagnet:
    description: Also run NVIDIA's C(ibdiagnet) on each subnet, into a temporary folder that is removed.
    type: bool
    default: false
  raw_output:
    description: Also return each command with its exit code, time and output.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Sweep the subnets of two rails from one node
  railcheck.fabric.subnet_facts:
    ports: [mlx5_0, mlx5_1]
  become: true
  run_once: true
  register: sweep

- name: Show the ports that wait for a subnet manager
  ansible.builtin.debug:
    msg: "{{ sweep.subnets | map(attribute='ports') | flatten | selectattr('state', 'eq', 'init') }}"
  run_once: true
"""

RETURN = """
subnets:
  description:
    - Each subnet's C(nodes), C(ports) and C(managers), and in its own C(gaps) what could not be read of it.
    - The collection's C(docs/reference/facts.md) lists every key.
  returned: success
  type: list
  elements: dict
gaps:
  description: The ports from which no subnet could be discovered, and where C(ibdiagnet) gave no summary.
  returned: success
  type: list
  elements: dict
ibdiagnet:
  description:
    - For each subnet, the C(device) that it ran on, its C(stages), C(warnings) and C(errors).
    - If ibdiagnet reports it, C(adaptive_routing) has the counts C(switches) and C(enabled_on).
  returned: success
  type: list
  elements: dict
raw_output:
  description: The commands that ran, as gzipped JSON in base64.
  returned: when O(raw_output=true)
  type: str
"""


if __name__ == "__main__":
    run(ARGUMENT_SPEC, run_module)
