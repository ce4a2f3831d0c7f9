"""Writes the tables in docs/ that come from the code. `make docs` runs it, and a test keeps them current."""

import inspect
import re
from collections import defaultdict
from pathlib import Path

from ansible_collections.railcheck.fabric.plugins.module_utils._vendors.known import NICS
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible import settings
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node import limits
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.causes import CAUSES
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.declared import FAMILIES
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.registry import CHECKS, family_of
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.sources import SOURCES
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.scenario import FAULTS
from ansible_collections.railcheck.fabric.plugins.plugin_utils._triage.checks import job_checks

DOCS = Path(__file__).resolve().parents[1] / "docs"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(str(cell).replace('|', '&#124;') for cell in line)} |\n" for line in lines)


ROLES = {
    "collect": "Collecting: every playbook that reads nodes",
    "judge": "Judging and reporting",
    "benchmark": "Benchmarks: `fabric_level` above `passive`, and `isolate_fault`",
    "triage": "`triage_job`",
    "configure": "`configure_fabric`",
    "gate": "`install_gate`",
    "accept": "`accept_fabric`",
    **dict.fromkeys(("drain", "decouple", "swap", "verify", "resume"), "`repair_node`"),
}
FAMILY_TITLES = {
    "host": "The host",
    "link": "A rail's link",
    "counters": "A rail's error counters",
    "optics": "A rail's optic",
    "pcie": "PCIe",
    "gpu": "GPUs and the links between them",
    "topology": "Topology and cabling",
    "subnet": "The InfiniBand subnet",
    "roce": "RoCE",
    "switch": "Switches",
    "nccl": "NCCL's settings and transport",
    "benchmark": "Benchmarks and burn-ins",
    "job": "A job",
}


def sections(header, rows_by_title):
    return "".join(f"\n### {title}\n\n{table(header, rows)}" for title, rows in rows_by_title.items())


def variables():
    def rows(name, option):
        text = re.sub(r"\bC\(([^)]*)\)", r"`\1`", option["description"])
        if "choices" in option:
            text += f" The choices are {', '.join(f'`{choice}`' for choice in option['choices'])}."
        if name in settings.RANGES and not re.search(r"rom [\d.]+ to \d", text):
            text += " From {:,} to {:,}.".format(*settings.RANGES[name])
        text += " It can differ by host." * (name in (*settings.PER_HOST, *settings.OF_A_GATE))
        default = (
            f"`{option['default']}`" if "default" in option else "required" * option.get("required", False)
        )
        yield f"`{name}`", option["type"], default, text
        for key, inner in option.get("options", {}).items():
            yield from rows(f"{name}.{key}", inner)

    assert ROLES.keys() == settings.by_role().keys()
    left, by_title = dict(settings.spec()), defaultdict(list)
    for role, title in ROLES.items():
        for name in filter(left.__contains__, settings.by_role()[role]):
            by_title[title] += rows(name, left.pop(name))
    return sections(["Variable", "Type", "Default", "Meaning"], by_title)


def checks():
    def place(check):
        """Not as they were registered, which follows the order of imports."""
        code = check.run.__code__
        return (
            FAMILIES.index(family_of(check.name)),
            not check.on_a_node,
            check.run.__module__,
            code.co_firstlineno,
        )

    every = [check for check in CHECKS.values() if check.scope != "job"] + job_checks()
    by_title = defaultdict(list)
    for c in sorted(every, key=place):
        title = FAMILY_TITLES[family_of(c.name)]
        by_title[title].append((f"`{c.name}`", c.scope, ", ".join(c.needs), c.documentation))
    return sections(["Check", "On each", "Needs", "What it asks"], by_title)


def sources():
    rows = [(f"`{name}`", each.gives, "yes" * each.core, each.to_get) for name, each in SOURCES.items()]
    return table(["Source", "Gives", "Core", "If its tool is missing"], rows)


def counter_limits():
    def words(threshold):
        if not threshold:
            return "never"
        rate = (
            f"{threshold.per_hour:,g} an hour"
            if threshold.per_hour >= 1
            else f"{threshold.per_hour * 24:g} a day"
        )
        return f"{threshold.events:,}" + (f", at {rate}" if threshold.per_hour else "")

    # A name that makers share stands with NVIDIA's meaning.
    counters = {name: meant for vendor in (*NICS, NICS[0]) for name, meant in limits.meanings(vendor).items()}
    named = {
        ", ".join(f"`{name}`" for name in counters if counters[name] == meaning): limit
        for meaning, limit in limits.LIMITS.items()
    }
    named |= {
        "NVLink recoveries": limits.NVLINK_RECOVERY,
        "NVLink symbol and integrity errors": limits.NVLINK_UNCORRECTED,
    }
    named |= {"Other NVLink errors": limits.NVLINK_ERRORS}
    rows = [
        (
            name,
            words(limit.warn),
            words(limit.fail) + "; or 1 during the run" * limit.fail_at_once,
            f"{limit.total:,}" if limit.total else "",
        )
        for name, limit in named.items()
    ]
    return table(["Counter", "Warns from", "Fails from", "First total that warns"], rows)


def causes():
    rows = [(f"`{name}`", cause.layer, cause.title) for name, cause in sorted(CAUSES.items())]
    return table(["Cause", "Layer", "Shown as"], rows)


def faults():
    def keys(fault):
        parameters = inspect.signature(fault).parameters.values()
        return ", ".join(
            f"`{p.name}`" if p.default is p.empty else f"`{p.name}: {p.default}`"
            for p in parameters
            if p.name != "cluster"
        )

    return table(
        ["Kind", "Keys, with defaults", "Effect"], [(f"`{n}`", keys(f), f.__doc__) for n, f in FAULTS.items()]
    )


def current(text):
    """A page with each `<!-- table: NAME -->` block written anew."""
    pattern = r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda match: match[1] + globals()[match[2]]() + match[3], text, flags=re.S)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(current(page.read_text()))
