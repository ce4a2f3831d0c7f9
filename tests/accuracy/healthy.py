"""Small fleets without a fault: how many fail or warn all the same, and why."""

import json
import random
from collections import Counter
from typing import NamedTuple

from accuracy.scene import draw_scene
from accuracy.trial import Trial

# One fleet in ten has eight nodes, and can have two units.
_SIZES, _SHARES = (4, 8), (9, 1)
_EXAMPLES = 5


class Result(NamedTuple):
    verdict: str
    is_whole: bool  # Every tool works, the switches are read, and no node of an active run is busy.
    alarms: frozenset  # The status and check of each finding that fails or warns.
    gaps: frozenset  # The source of each gap that is not skipped.


def draw_healthy(seed, number):
    chance = random.Random(f"{seed}/{number}/healthy")
    [size] = chance.choices(_SIZES, _SHARES)
    return Trial(draw_scene(chance, size, on_aws=chance.random() < 0.1), [])


def result_of(scene, report):
    lacks = any(scene.missing.values()) or any(scene.broken.values()) or not scene.reads_switches
    findings = report["findings"]
    return Result(
        report["verdict"],
        not lacks and (scene.level == "passive" or not scene.busy),
        frozenset(f"{f['status']} {f['check']}" for f in findings if f["status"] != "unknown"),
        frozenset(
            f.get("source", f["check"]) for f in findings if f["status"] == "unknown" and not f["skipped"]
        ),
    )


def render(results):
    """The verdicts, each false alarm, each gap of a fleet that lacks nothing, and a last line of JSON."""
    lines, where = [], {}
    for is_whole, title in ((True, "Nothing lacking"), (False, "A tool lacking or a node busy")):
        verdicts = Counter(each.verdict for each in results if each.is_whole == is_whole)
        lines.append(f"{title}: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.most_common())}")
    for number, each in enumerate(results):
        for why in (*each.alarms, *(f"gap {source}" for source in each.gaps if each.is_whole)):
            where.setdefault(why, []).append(number)
    for why, numbers in sorted(where.items()):
        lines.append(f"{why}: {len(numbers)}, such as fleet {', '.join(map(str, numbers[:_EXAMPLES]))}")
    failed = sum(each.verdict == "fail" for each in results)
    warned = sum(bool(each.alarms) and each.verdict != "fail" for each in results)
    return "\n".join([*lines, json.dumps({"fleets": len(results), "failed": failed, "warned": warned})])
