#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._entry import run
from ..module_utils._load.hang_up import end_with_the_connection
from ..module_utils._load.perftest import ARGUMENT_SPEC, run_module

DOCUMENTATION = """
module: perftest
short_description: Run one node's side of perftest pairs
version_added: 0.1.0
author: The railcheck maintainers
description:
  - Start the servers on one node, then run the clients on the other with the same options. A server takes one
    client, and its measurement is of traffic from the client, or for a read, to it.
  - It saturates the links, so use it on idle nodes only.
  - On Ethernet it picks the port's routable RoCE v2 GID. Each test is bound to its NIC's NUMA node.
  - A test that cannot run does not fail the task. Its C(problem) says why.
requirements:
  - Python 3.9 or newer, coreutils and perftest on the node
extends_documentation_fragment: railcheck.fabric._attributes.load
options:
  role:
    description: >-
      V(server) replaces the servers of O(tag) and returns once they listen. V(stop) ends any that are left.
    type: str
    required: true
    choices: [server, client, stop]
  tests:
    description: The pairs.
    type: list
    elements: dict
    default: []
    suboptions:
      device:
        description: The port, such as V(mlx5_0), or V(mlx4_0:2) for a second port.
        type: str
        required: true
      kind:
        description: Which of the programs to run.
        type: str
        default: write_bw
        choices: [write_bw, read_bw, write_lat, read_lat]
      tcp_port:
        description: For the handshake. Each test needs its own.
        type: int
        default: 18515
      server:
        description: The server's name or address on any network. The server itself needs it only for IPv6.
        type: str
      gpu:
        description: The PCI address of a GPU, to use its memory and not the host's.
        type: str
      batch:
        description: Tests of one batch run at once, and batches in turn.
        type: int
        default: 0
  seconds:
    description: How long a bandwidth test lasts.
    type: int
    default: 5
  size:
    description: The bytes of a message in a bandwidth test.
    type: int
    default: 65536
  queue_pairs:
    description: Queue pairs in a bandwidth test.
    type: int
    default: 2
  traffic_class:
    description: For RoCE. Without it, C(NCCL_IB_TC) in C(/etc/nccl.conf), or else the port's own.
    type: int
  directory:
    description: The folder of the programs, if they are not on the PATH.
    type: path
  grace_seconds:
    description: How long a server may take to listen, and a client to finish beyond O(seconds).
    type: float
    default: 25.0
  server_seconds:
    description: Seconds after which a server is killed, whatever becomes of the playbook.
    type: float
    default: 300.0
  tag:
    description: Marks the servers of one user, so that others are left alone.
    type: str
    default: default
"""

EXAMPLES = """
- name: Serve on the first node
  railcheck.fabric.perftest:
    role: server
    tests: [{device: mlx5_0}]
  when: inventory_hostname == ansible_play_hosts[0]

- name: Measure from the second
  railcheck.fabric.perftest:
    role: client
    tests: [{device: mlx5_0, server: "{{ ansible_play_hosts[0] }}"}]
  when: inventory_hostname == ansible_play_hosts[1]
  register: measured
"""

RETURN = """
tests:
  description: >-
    For each test, C(gbps) or C(latency_us), the C(command) with its output, and a C(problem) or null. A
    problem has a C(detail), and a C(reason) of V(missing), V(timeout), V(stuck), V(no_traffic) or V(failed).
  returned: success
  type: list
"""

if __name__ == "__main__":
    end_with_the_connection()
    run(ARGUMENT_SPEC, run_module, check_mode=False)
