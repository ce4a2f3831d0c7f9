"""The node as a whole: what it has, what it runs, and its limits."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._vendors.known import vendor_of
from ..node import Node
from ..norms import trait
from ..registry import PASS, Results, check, not_installed, or_pass, unknown, unread, warn

VERSIONS = {
    "nvidia_driver": "NVIDIA driver",
    "amd_driver": "amdgpu",
    "rdma_driver": "NIC driver",
    "kernel": "kernel",
}
LEAST_MEMLOCK_BYTES = 2**30


@check("host.hardware", on="node", about="host", needs=["ports"])
def hardware(node: Node) -> Results:
    """The node has RDMA ports. Without any, nothing about the fabric can be measured, and the run is
    incomplete."""
    if node.ports:
        yield PASS
        return
    if node.facts["ports"] is None or node.gap("ports"):
        yield unread("RDMA ports", "ports", node.gap("ports"), "they were not gathered")
    elif any(device["kind"] == "nic" for device in node.pci.values()):
        why = "PCI shows RDMA adapters, but no driver has registered them"
        yield unknown("RDMA ports", why, "rdma_driver_missing", required=True)
    else:
        why = "it has GPUs but no RDMA device" if node.gpu_addresses else "it has no RDMA device and no GPU"
        yield unknown("RDMA ports", why, "no_fabric_hardware", required=True)


@check("host.kernel_log", on="node", about="host", needs=["kernel_log"])
def kernel_log(node: Node) -> Results:
    """The kernel's log could be read. Without it Xids and link events are not checked, and the run is
    incomplete."""
    if node.facts["kernel_log"] is not None and not node.gap("kernel_log"):
        yield PASS
    elif node.ports or node.gpu_addresses:
        yield unread("the kernel log", "kernel_log", node.gap("kernel_log"), "it was not gathered")


@check("host.settings", on="node", about="host", needs=["settings"])
def settings(node: Node) -> Results:
    """For rails on the PCI bus, the kernel shows the firmware, partition keys or MTU, and PCIe speed, as well
    as the IOMMU's mode and the locked-memory limit. Any of these that it does not show is a warning."""
    rails = [port for _, port in node.rails if port["state"] == "active" and port["pci"] in node.pci]
    if not rails:
        return
    host, links = node.facts["host"], [node.pci[port["pci"] or ""] for port in rails]
    shown = {
        "firmware": all(port["firmware"] for port in rails),
        "partition keys": all(port["pkeys"] for port in rails if port["link_layer"] == "InfiniBand"),
        "MTUs": all(port["interface"] and port["interface"]["mtu"] for port in rails if port["roce"]),
        "PCIe speeds": host["virtual"] or all(link["speed_gts"] for link in links if link["width"]),
        "the IOMMU's mode": host["virtual"] or host["iommu"],
        "the locked-memory limit": host["memlock_bytes"] is not None,
    }
    absent = [what for what, is_shown in shown.items() if not is_shown]
    yield from or_pass(
        [not_installed(what, "settings", "the kernel does not show it", aspect=what) for what in absent]
    )


@trait("versions")
def versions(node: Node) -> Iterator[tuple[str, str | None]]:
    host, nvidia = node.facts["host"], node.facts["nvidia"]
    yield "nvidia_driver", (nvidia["driver"] if nvidia else None) or host["nvidia_driver"]
    if amd := node.facts.get("amd"):
        yield "amd_driver", amd["driver"]
    # Storage cards of another maker can outnumber the rails.
    maker, by_name = next((vendor_of(port) for _, port in node.rails), None), host.get("rdma_drivers")
    yield "rdma_driver", by_name.get(maker.driver) if maker and by_name else host["rdma_driver"]
    yield "kernel", host["kernel"]


def drift(what: str, version: str, declared: str | None, usual: str | None, aspect: str = "") -> Results:
    expected = declared or usual
    if version == expected:
        yield PASS
    else:
        summary = f"{what} is {version}, expected {expected} as {'declared' if declared else 'on its peers'}"
        yield warn("version_drift", summary, expected, version, aspect=aspect)


@check("host.versions", on="node", about="host")
def software(node: Node) -> Results:
    """The GPU driver, the NIC driver and the kernel match `fabric_versions`, or else its peers. A
    difference warns."""
    for name, version in versions.read(node):
        usual = node.peers.usual(versions, name)
        if version and usual and (node.ports or node.gpu_addresses):
            yield from drift(VERSIONS[name], version, node.declared.versions.get(name), usual.value, name)


@check("host.memlock", on="node", about="host", needs=["settings"])
def memlock(node: Node) -> Results:
    """Jobs may lock at least 1 GiB, as RDMA needs. The limit is that of slurmd or the container runtime
    where one runs, else the login's. A lower one warns."""
    limit, process = node.facts["host"]["memlock_bytes"], node.facts["host"]["memlock_process"]
    if limit is None or not node.rails:
        return
    if 0 <= limit < LEAST_MEMLOCK_BYTES:
        summary = f"the locked-memory limit of {process} is {limit // 1024:,} KiB, expected unlimited"
        yield warn("memlock_limit", summary, "unlimited", limit)
    else:
        yield PASS
