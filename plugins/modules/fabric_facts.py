#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._entry import run
from ..module_utils._facts import ARGUMENT_SPEC, run_module

DOCUMENTATION = """
module: fabric_facts
short_description: Gather RDMA, RoCE, optics, PCIe, GPU and kernel-log facts from a node
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Reads sysfs and runs C(mlxlink) or C(mstlink), C(lspci), C(nvidia-smi) and C(dmesg) side by side.
  - For AMD's GPUs it runs C(amd-smi) in place of C(nvidia-smi).
  - For Ethernet ports it also runs C(mlnx_qos) or C(dcb), C(ethtool), C(lldpctl) and C(rdma).
  - Changes nothing and clears no counter, so it is safe beside running jobs.
  - A tool that is missing, denied, hung or garbled does not fail the task. It is listed in C(gaps) with
    its cause, and its values are null.
requirements:
  - Python 3.9 or newer and coreutils on the node
  - Root for optics and ACS, and on most systems for the kernel log
extends_documentation_fragment: railcheck.fabric._attributes.read_only
options:
  gather_subset:
    description:
      - What to gather. A leading C(!) leaves a subset out, and exclusions alone gather all the rest.
      - V(counters), V(optics) and V(roce) also gather V(ports). The C(host) section is always gathered.
    type: list
    elements: str
    default: [all]
    choices: [all, ports, counters, optics, pcie, gpu, kernel_log, roce, nccl,
              "!all", "!ports", "!counters", "!optics", "!pcie", "!gpu", "!kernel_log", "!roce", "!nccl"]
  sample_seconds:
    description: Minimum seconds between the two counter samples, from 0 to 3600.
    type: float
    default: 5.0
  command_timeout:
    description: Seconds after which a tool is killed. Tools run at once, so their timeouts do not add up.
    type: float
    default: 25.0
  raw_output:
    description: Also return each command with its exit code, time and output.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Gather everything
  railcheck.fabric.fabric_facts:
  become: true

- name: Gather only the ports, which needs no wait for counter samples
  railcheck.fabric.fabric_facts:
    gather_subset: [ports]

- name: Show the ports that are not active
  ansible.builtin.debug:
    msg: "{{ ansible_facts['railcheck']['ports'] | rejectattr('state', 'eq', 'active') }}"
"""

RETURN = """
ansible_facts:
  description: The node's facts, under one key.
  returned: success
  type: dict
  contains:
    railcheck:
      description:
        - The sections C(host), C(ports), C(pci), C(gpus), C(nvidia), C(kernel_log), C(nccl_conf) and C(gaps).
        - The collection's C(docs/reference/facts.md) lists every key.
      type: dict
raw_output:
  description: The commands that ran, as gzipped JSON in base64.
  returned: when O(raw_output=true)
  type: str
"""


if __name__ == "__main__":
    run(ARGUMENT_SPEC, run_module)
