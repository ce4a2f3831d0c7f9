"""The PCIe paths of rails and GPUs, from the root port down."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ....module_utils._tools.nvidia_smi import Gpu
from ....module_utils._tools.pci_sysfs import PciDevice
from ....module_utils._tools.rdma_sysfs import Port
from .. import expectations
from ..ends import address_end
from ..evidence import gpu_identity
from ..limits import PCIE_REPLAYS, rise_problem
from ..node import Node, per_node, per_pci_tree
from ..norms import Usual, trait
from ..profiles import adapter_for
from ..registry import PASS, Good, Problem, Results, check, fail, good, left_out, unread, warn
from ..wording import whole

_GTS_BY_GENERATION = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0, 6: 64.0}
_NODES_FOR_A_NORM = 3
_PCIE_PATH = "the NIC's PCIe path"


class _Link(NamedTuple):
    """One hop, named by the device at its lower end. `most` is what both ends support."""

    address: str
    kind: Hashable
    own: bool
    now: dict[str, float | None]
    most: dict[str, float | None]


def _lesser(one: float | None, other: float | None) -> float | None:
    return min(one, other) if one and other else one or other


def _link(upper: PciDevice | None, lower: PciDevice, kind: Hashable, own: bool) -> _Link:
    upper = upper or lower
    most = {
        "width": _lesser(upper["max_width"], lower["max_width"]),
        "speed": _lesser(upper["max_speed_gts"], lower["max_speed_gts"]),
    }
    now = {"width": lower["width"], "speed": lower["speed_gts"]}
    return _Link(lower["address"], (kind, lower["id"], *most.values()), own, now, most)


@per_pci_tree
def _path(node: Node, address: str | None) -> list[_Link]:
    """A path alternates between ports that face down and ports that face up; each such pair is a link."""
    device = node.pci.get(address or "")
    if device is None:
        return []
    chain = [node.pci.get(bridge) for bridge in device["path"]]
    above = [
        _link(upper, lower, (device["id"], depth), own=False)
        for depth, (upper, lower) in enumerate(zip(chain[::2], chain[1::2]))
        if lower
    ]
    return [*above, _link(chain[-1] if chain else None, device, "own", own=True)]


class _GpuLink(NamedTuple):
    """As the driver shows it, which knows a GPU's real link even in a guest."""

    address: str | None
    gpu: str | None
    width: int | None
    most_width: int | None
    speed: float | None
    most_speed: float | None


@per_node
def _gpu_links(node: Node) -> tuple[_GpuLink, ...]:
    # Slots are often wired with fewer lanes than either end has, so only a baseboard gives a width to expect.
    most_width = 16 if node.profile and node.profile.platform == "hgx" else None
    return tuple([_gpu_link(gpu, most_width) for gpu in node.gpus])


def _gpu_link(gpu: Gpu, most_width: int | None) -> _GpuLink:
    """An idle GPU slows its link to save power."""
    pcie = gpu["pcie"]
    busy = bool(gpu["utilization_percent"]) and "gpu_idle" not in (gpu["clock_events"] or [])
    speed = _GTS_BY_GENERATION.get(pcie["generation"] or 0) if busy else None
    most_speed = _GTS_BY_GENERATION.get(pcie["max_generation"] or 0)
    return _GpuLink(gpu["pci"], gpu["name"], pcie["width"], most_width, speed, most_speed)


def _gpu_path(node: Node, own: _GpuLink) -> list[_Link]:
    path = list(_path(node, own.address))
    seen = path.pop() if path else None
    now = {"width": own.width or (seen.now["width"] if seen else None), "speed": own.speed}
    most = {"width": own.most_width, "speed": own.most_speed}
    return [*path, _Link(own.address or "", (own.gpu, own.most_speed), True, now, most)]


@trait("pcie links", rank=float)
def _readings(node: Node) -> Iterable[tuple[Hashable, float | None]]:
    declared = tuple(node.gpu_addresses) if node.declared.gpu_pcie_width else ()
    return _widths_and_speeds(
        node, tuple([port["pci"] for _, port in node.rails]), _gpu_links(node), declared
    )


@per_pci_tree
def _widths_and_speeds(
    node: Node, rails: tuple[str | None, ...], gpus: tuple[_GpuLink, ...], of_declared_width: tuple[str, ...]
) -> list[tuple[Hashable, float | None]]:
    paths = [_path(node, address) for address in rails] + [_gpu_path(node, gpu) for gpu in gpus]
    return [
        (key, value)
        for link in {link.address: link for path in paths for link in path}.values()
        for measure, value in link.now.items()
        if measure != "width" or link.address not in of_declared_width
        for key in ((measure, link.kind, link.address), (measure, link.kind))
    ]


def _norm(node: Node, link: _Link, measure: str) -> Usual[float] | None:
    """The best that this link has had, here or on peers. With too few of those, links of its kind count too,
    by their majority, since slots of one node can differ by design."""
    here = node.peers.best(_readings, (measure, link.kind, link.address), node)
    if here and here.total >= _NODES_FOR_A_NORM:
        return here
    alike = node.peers.usual(_readings, (measure, link.kind))
    return max(filter(None, (alike, here)), key=lambda norm: norm.value, default=None)


def _gbps(link: _Link) -> float | None:
    width, speed = link.now["width"], link.now["speed"]
    return width * speed * (0.8 if speed < 8 else 128 / 130) if width and speed else None


def _judge(
    node: Node, link: _Link, measure: str, starved: bool, declared: float | None = None
) -> Problem | None:
    now, most = link.now[measure] or 0, link.most[measure] or 0
    norm = _norm(node, link, measure)
    usual = norm.value if norm else 0
    expected = declared or (usual if now < usual else most)
    if now >= expected:
        return PASS
    spell = "x{:g}".format if measure == "width" else "{:g} GT/s".format
    which = "its PCIe link" if link.own else f"the PCIe link above it, at {link.address},"
    basis = "as declared" if declared else "as both ends support"
    if norm and now < usual and not declared:
        basis = "as on the same kind of link elsewhere" if norm.votes else norm.basis
    if measure == "width" and link.address in node.gpu_addresses and norm and 2 * norm.votes <= norm.total:
        basis += "" if declared else "; if it is built that way, set fabric_gpu_pcie_width for it"
    summary = f"{which} is at {spell(now)}, expected {spell(expected)} {basis}"
    report = fail if declared or now < usual or starved else warn
    return report("pcie_link_degraded", summary, whole(expected), whole(now), aspect=link.address)


def _starves(link: _Link, rail_gbps: float | None) -> bool:
    carried = _gbps(link)
    return bool(rail_gbps and carried and carried < rail_gbps)


@per_node
def _rails(node: Node) -> tuple[tuple[str | None, float | None], ...]:
    """Each one's address, and the rate that its path has to carry."""
    rates = [(port["pci"], expectations.link_rate(node, port)) for _, port in node.rails]
    return tuple([(address, rate.value if rate else None) for address, rate in rates])


def _links(node: Node, measure: str) -> Results:
    width = node.declared.gpu_pcie_width if measure == "width" else None
    judged = _judged(
        node, measure, _rails(node), _gpu_links(node), width, (id(node.past), *node.gpu_addresses)
    )
    for address, result in judged:
        yield replace(result, where=address_end(node, address)) if isinstance(result, Problem) else result


@per_pci_tree
def _judged(
    node: Node,
    measure: str,
    rails: tuple[tuple[str | None, float | None], ...],
    gpus: tuple[_GpuLink, ...],
    width: int | None,
    of_the_node: Hashable,
) -> list[tuple[str | None, Problem | Good]]:
    """Each link once, with the address of the first rail or GPU below it. Peers share the answer, so
    `of_the_node` has all else that `_judge` reads of a node."""
    below = [(nic, link, _starves(link, gbps), None) for nic, gbps in rails for link in _path(node, nic)]
    of_gpus = [
        (gpu.address, link, link.own, width if link.own else None)
        for gpu in gpus
        for link in _gpu_path(node, gpu)
    ]
    judged: dict[str, tuple[str | None, Problem | Good]] = {}
    for address, link, starved, declared in [*below, *of_gpus]:
        if link.now[measure] and link.address not in judged:
            judged[link.address] = (
                address,
                _judge(node, link, measure, starved, declared) or good(link.address),
            )
    return list(judged.values())


@check(
    "pcie.width",
    on="node",
    about="pcie",
    needs=["pcie"],
    by_part=True,
    rules_out_for_link=_PCIE_PATH,
    covers="PCIe widths",
    in_lines=r"Lnk(?:Cap|Sta):|link_width>|: \d+x$",
)
def width(node: Node) -> Results:
    """Every link between the root port and a rail or GPU is as wide as it was before, as on any peer, and as
    both its ends support. A narrower one fails. It only warns if all nodes are the same and it still carries
    the rail's rate. A GPU's own link must match `fabric_gpu_pcie_width`, or else x16 on HGX boards, or else
    its peers."""
    return _links(node, "width")


@check(
    "pcie.speed",
    on="node",
    about="pcie",
    needs=["pcie"],
    by_part=True,
    rules_out_for_link=_PCIE_PATH,
    covers="PCIe speeds",
    in_lines=r"Lnk(?:Cap|Sta):|link_width>|: \d+x$",
)
def speed(node: Node) -> Results:
    """Each PCIe link's speed is judged as `pcie.width` judges its width. A GPU's own link is only judged
    while the GPU is busy."""
    return _links(node, "speed")


@per_pci_tree
def _narrowest(node: Node, address: str | None) -> _Link | None:
    return min(filter(_gbps, _path(node, address)), key=lambda link: _gbps(link) or 0, default=None)


@check("pcie.capacity", on="rail", about="pcie", needs=["pcie"])
def capacity(node: Node, port: Port) -> Results:
    """The path can carry the rail's rate. A slot that is too small by design warns."""
    least, rate = _narrowest(node, port["pci"]), expectations.link_rate(node, port)
    if not least or not rate:
        return
    model = adapter_for(port["adapter"])
    split = model and model.second_pcie_link
    if _starves(least, rate.value) and least.now == least.most and not split:
        carried = round(_gbps(least) or 0)
        summary = f"its PCIe path carries at most {carried} Gb/s, at {least.address}, expected {rate.value:g}"
        yield warn("pcie_link_degraded", summary, whole(rate.value), carried)
    else:
        yield PASS


@check("pcie.readable", on="node", about="pcie", needs=["pcie"], rules_out_for_link=_PCIE_PATH)
def readable(node: Node) -> Results:
    """Sysfs shows the PCIe link of every rail."""
    if all(any(link.now["width"] for link in _path(node, port["pci"])) for _, port in node.rails):
        yield from [PASS] if node.rails else []
    elif node.facts["pci"] is None or node.gap("pci"):
        yield unread("PCIe paths", "pcie", node.gap("pci"), "they were not gathered")
    elif node.facts["host"]["virtual"] or not any(port["pci"] for _, port in node.rails):
        yield left_out("PCIe paths", "pcie", "a guest or a software device shows no PCIe link")
    else:
        yield unread("PCIe paths", "pcie", None, "sysfs shows no link for the NICs")


@check("pcie.replays", on="gpu", about="pcie", needs=["gpus"], seen="over_time")
def replays(node: Node, gpu: Gpu) -> Results:
    """A GPU's PCIe replays have not risen by 8 a minute since it was last seen. That warns."""
    since = node.since_seen(gpu_identity(gpu), "pcie_replays", gpu["pcie"]["replays"])
    if since and since.state != "unreadable":
        yield rise_problem("the PCIe replay count", PCIE_REPLAYS, None, since)
