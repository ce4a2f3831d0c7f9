"""Whether traffic between a rail and its GPU takes the short way: ACS, the IOMMU and NUMA."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._tools.pci_sysfs import PciDevice
from ..node import Node, per_pci_tree
from ..norms import trait
from ..registry import PASS, Results, check, fail, unknown, unread, warn
from ..wording import listed


def _bare_hgx(node: Node) -> bool:
    return bool(node.profile and node.profile.platform == "hgx" and not node.facts["host"]["virtual"])


def peer_to_peer_bridges(node: Node) -> list[PciDevice]:
    """The switch ports that traffic between a rail and a GPU under the same root port crosses."""
    return _bridges_to_gpus(node, *[port["pci"] for _, port in node.rails])


@per_pci_tree
def _bridges_to_gpus(node: Node, *rails: str | None) -> list[PciDevice]:
    gpus = [device["path"] for device in node.pci.values() if device["kind"] == "gpu"]
    nics = [node.pci[address]["path"] for address in rails if address in node.pci]
    crossed = {
        bridge for gpu in gpus for nic in nics if gpu and gpu[:1] == nic[:1] for bridge in {*gpu} ^ {*nic}
    }
    return [node.pci[bridge] for bridge in sorted(crossed) if bridge in node.pci]


@check("pcie.acs", on="node", about="pcie", needs=["pcie", "acs"], covers="ACS", in_lines=r"ACSCtl")
def acs(node: Node) -> Results:
    """No bridge between a rail and its GPU redirects their traffic to the CPU. On bare-metal HGX that
    fails. Guests and Grace systems may need ACS and are not judged, and other hardware warns."""
    bridges = peer_to_peer_bridges(node)
    if not bridges or node.facts["host"]["virtual"] or (node.profile and node.profile.platform == "grace"):
        return
    redirecting = [bridge["address"] for bridge in bridges if bridge["acs_redirect"]]
    if redirecting:
        summary = f"ACS redirect is on between GPU and NIC at {listed(redirecting, 3)}, expected off"
        yield (fail if _bare_hgx(node) else warn)("acs_enabled", summary, "off", redirecting)
    elif any(bridge["acs_redirect"] is None for bridge in bridges):
        yield unread("ACS", "acs", node.gap("acs"), "lspci did not show it for every bridge")
    else:
        yield PASS


@check("pcie.data_direct", on="node", about="pcie", needs=["pcie", "acs"])
def data_direct(node: Node) -> Results:
    """Where ConnectX-8 adapters reach their GPUs through DMA functions, each shares an IOMMU group with its
    GPU, which shows that ACS is set as Data Direct needs. Separate groups fail."""
    gpus = {each["path"][0]: each for each in node.pci.values() if each["kind"] == "gpu" and each["path"]}
    pairs = [
        (dma, gpus[dma["path"][0]])
        for dma in node.pci.values()
        if dma["kind"] == "dma" and dma["path"] and dma["path"][0] in gpus
    ]
    if not pairs or node.facts["host"]["virtual"]:
        return
    grouped = [(dma, gpu) for dma, gpu in pairs if dma.get("iommu_group") and gpu.get("iommu_group")]
    if apart := [dma["address"] for dma, gpu in grouped if dma["iommu_group"] != gpu["iommu_group"]]:
        summary = f"the DMA function at {listed(apart, 3)} is not in its GPU's IOMMU group"
        yield fail("data_direct_acs", summary, "one group", apart)
    elif len(grouped) < len(pairs):
        why = "they cannot be checked without IOMMU groups: run rdma_topo check"
        yield unknown("Data Direct's ACS settings", why, required=False, source="acs")
    elif not all(dma.get("card") for dma, _ in pairs):
        yield unread("which NIC serves which GPU", "pcie", None, "a DMA function's VPD could not be read")
    else:
        yield PASS


@check("pcie.iommu", on="node", about="pcie", needs=["settings"])
def iommu(node: Node) -> Results:
    """On bare-metal HGX the IOMMU is off or in passthrough, as GPUDirect needs. Translation warns."""
    mode = node.facts["host"]["iommu"]
    if mode and node.rails and _bare_hgx(node):
        summary = "the IOMMU translates addresses, expected passthrough or off"
        yield warn("iommu_translating", summary, "passthrough", mode) if mode == "translated" else PASS


@trait("numa nodes")
def _numa_nodes(node: Node) -> Iterator[tuple[str, int | None]]:
    ours = [port["pci"] or "" for _, port in node.rails] + node.gpu_addresses
    return ((address, node.pci[address]["numa_node"]) for address in ours if address in node.pci)


@check("pcie.numa", on="node", about="pcie", needs=["pcie"])
def numa(node: Node) -> Results:
    """Rails and GPUs are on the same NUMA nodes as on most of its peers. A difference, which usually comes
    from the BIOS, warns."""
    pairs = [
        (address, found, usual.value)
        for address, found in _numa_nodes.read(node)
        if (usual := node.peers.usual(_numa_nodes, address)) and usual.votes * 2 > usual.total
    ]
    moved = [(address, found, usual) for address, found, usual in pairs if found != usual]
    if moved:
        address, found, usual_node = moved[0]
        summary = f"{address} is on NUMA node {found}, expected {usual_node} as on its peers"
        others = f"; {len(moved) - 1} more devices differ" if len(moved) > 1 else ""
        yield warn("numa_layout", summary + others, usual_node, found)
    elif pairs:
        yield PASS
