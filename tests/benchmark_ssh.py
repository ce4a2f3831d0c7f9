"""A passive run on 64 hosts behind real sshd, beside Ansible's ping and pdsh. The machine must be idle."""

import os
import resource
import statistics
from contextlib import suppress
from pathlib import Path

from support import lab
from support.ansible import AS_A_USER, command, playbook
from support.captured_hosts import captured_hosts
from support.playbooks import write_yaml

_COUNTERS = "grep -rs . /sys/class/infiniband/*/ports/*/counters /sys/class/infiniband/*/ports/*/hw_counters"
# What the facts module reads on these hosts, with one call for each tool and each sample.
_BY_HAND = [
    "grep -rs . /sys/class/infiniband/*/ --exclude-dir=counters --exclude-dir=hw_counters",
    _COUNTERS,
    _COUNTERS,
    "for device in $(ls /sys/class/infiniband); do mlxlink -d $device -m -c --json; done",
    "grep -s . /sys/bus/pci/devices/*/*_link_* /sys/bus/pci/devices/*/numa_node; lspci -vvv",
    *(f"nvidia-smi {what}" for what in ("-q -x", "topo -m", "nvlink -s", "nvlink -e", "nvlink -e")),
    "dmesg",
    "cat /proc/uptime /proc/cmdline /proc/modules; ulimit -l",
]


def _connection_ticks():
    """The ssh processes that hold Ansible's connections do the encryption, and are nobody's children."""
    ticks = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"[mux]" in (process / "cmdline").read_bytes():
                ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks


def _clocks():
    """The CPU of the controller, and of the whole machine with the nodes."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    hertz = os.sysconf("SC_CLK_TCK")
    controller = children.ru_utime + children.ru_stime + _connection_ticks() / hertz
    return controller, (user + nice + system + irq + soft) / hertz


def _cost(work):
    before = _clocks()
    work()
    return [after - earlier for after, earlier in zip(_clocks(), before, strict=True)]


def over_ssh(folder):
    """A passive run on 64 SSH hosts, in controller CPU against one ping"""
    lab.require("pdsh")
    with captured_hosts(folder / "lab", [f"gpu{number}" for number in range(64)]) as hosts:
        listed = ("-i", write_yaml(folder / "inventory.yml", hosts.inventory()), "--forks=8")

        how = {"prefix": hosts.prefix, "env": AS_A_USER}

        def ping():
            assert command(folder, "ansible", "all", "-m", "ping", *listed, **how).code == 0

        def ours():
            run = playbook(folder, "validate_fabric", *listed, **how, fabric_sample_seconds=0)
            assert run.report["measured"]["rails"] == 64 * 8

        def pdsh():
            env = {"PDSH_SSH_ARGS": f"-F {hosts.folder}/ssh_config %h"}
            argv = ("pdsh", "-R", "ssh", "-f", "8", "-w", ",".join(hosts.addresses.values()))
            said = [
                command(folder, *argv, f"{each}; true", env=env, prefix=hosts.prefix).output
                for each in _BY_HAND
            ]
            assert said[5].count("<nvidia_smi_log>") == 64

        ping()  # Opens the connections, which Ansible then keeps for both.
        rounds = [(_cost(ping), _cost(ours)) for _ in range(3)]
        pinged, run = (
            [statistics.median(each) for each in zip(*costs, strict=True)]
            for costs in zip(*rounds, strict=True)
        )
        by_hand = _cost(pdsh)
    for name, (controller, everything) in (("ping", pinged), ("validate_fabric", run), ("pdsh", by_hand)):
        print(f"  {name}: {controller:.1f} s on the controller, {everything:.1f} s with the nodes")
    ratio = run[1] / pinged[1]
    print(f"  With the nodes' share: {ratio:.2f} times ({'within' if ratio <= 2.5 else 'MISSES'} 2.5)")
    ratio, alone = run[1] / by_hand[1], run[0] / by_hand[0]
    verdict = "within" if ratio < 1 else "MISSES"
    print(f"  Against pdsh: {alone:.2f} times, and {ratio:.2f} with the nodes ({verdict} 1)")
    return run[0] / pinged[0], 1.4, "times"
