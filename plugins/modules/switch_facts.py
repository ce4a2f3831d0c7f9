#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._entry import run
from ..module_utils._switches.facts import ARGUMENT_SPEC, run_module

DOCUMENTATION = """
module: switch_facts
short_description: Gather an Ethernet switch's QoS, counters, optics, link changes and neighbours
version_added: 0.1.0
author: The railcheck maintainers
description:
  - For Cumulus Linux with NVUE, and SONiC. The switch is an ordinary SSH host with Python.
  - Also for Arista EOS and NVIDIA Onyx, over C(ansible.netcommon.network_cli), or for EOS C(httpapi).
    Only C(show) commands are sent.
  - Changes nothing and clears no counter. What cannot be read is null, and listed in C(gaps).
requirements:
  - Python 3.9 or newer on the switch, and root for LLDP, optics and the log
  - For EOS and Onyx instead the collection ansible.netcommon, with arista.eos or mellanox.onyx
extends_documentation_fragment: railcheck.fabric._attributes.read_only
options:
  sample_seconds:
    description: Minimum seconds between the two counter samples. On SONiC it is at least 20, unless it is 0.
    type: float
    default: 5.0
  command_timeout:
    description: Seconds after which a tool is killed. A network connection has C(ansible_command_timeout).
    type: float
    default: 25.0
  raw_output:
    description: Also return each command with its exit code, time and output.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Read the switch
  railcheck.fabric.switch_facts:
  become: true
  register: leaf
"""

RETURN = """
switch:
  description: Its ports, as in the collection's C(docs/reference/facts.md).
  returned: success
  type: dict
"""

if __name__ == "__main__":
    run(ARGUMENT_SPEC, run_module)
