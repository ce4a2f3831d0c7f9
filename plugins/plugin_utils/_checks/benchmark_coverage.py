"""Which benchmarks ran, and whether their results can be believed."""

from __future__ import annotations

from .._model.load.analysis import Analysis, can_run
from .._model.load.benchmark_node import has_amd_gpus, has_only_collectives, is_partitioned
from .._model.load.trial import FAILED_EARLIER, Case
from .._node.ends import known
from .._node.registry import PASS, Results, check, left_out, unknown, warn
from .load_verdicts import Nodes, above_the_ceiling
from .load_wording import aspect_of, rounded

_FAR_BELOW = 0.6


@check("benchmark.plausible", on="benchmarks", about="coverage")
def plausible(analysis: Analysis, nodes: Nodes) -> Results:
    """No result is above what the hardware can carry. One that is took another path, and makes the run
    incomplete. A baseline under 60% of what the hardware should give warns."""
    baselines = {}
    for graded in analysis.graded:
        trial, series = graded.trial, graded.series
        if graded.status == "invalid":
            yield above_the_ceiling(graded, aspect_of(trial.case, str(trial.round), *trial.case.hosts[:2]))
        elif series.limits.ceiling and trial.value is not None:
            yield PASS
        expected = series.limits.expected
        if series.baseline and expected and series.baseline < _FAR_BELOW * expected:
            baselines[trial.case.title, series.baseline] = expected
    for (title, baseline), expected in baselines.items():
        summary = f"the baseline for {title} is {baseline:g}, "
        summary += f"{baseline / expected:.0%} of the {expected:.4g} that the hardware should give"
        yield warn("low_baseline", summary, rounded(expected), baseline, aspect=f"{title}-{baseline:g}")


@check("benchmark.floor", on="benchmarks", about="coverage")
def floor(analysis: Analysis, nodes: Nodes) -> Results:
    """Each benchmark that was asked for has a floor, from the hardware's profile or the baseline. Without
    one it warns, since peers cannot show that all nodes are slow."""
    has_one: dict[str, bool] = {}
    for each in (each for each in analysis.graded if each.status == "good"):
        case = each.trial.case
        if case.benchmark in analysis.campaign.required and case.scope != "job":
            has_one[case.title] = has_one.get(case.title, True) and each.series.floor is not None
    why = "none is known for this hardware, so the nodes were only compared with each other"
    advice = "Record a baseline with discover_fabric on nodes that you trust, and give it as fabric_baseline."
    for title, found in has_one.items():
        details = {"source": "floors", "next_step": advice, "aspect": title}
        yield PASS if found else unknown(f"the floor of {title}", why, required=False, **details)


@check("benchmark.coverage", on="benchmarks", about="coverage")
def coverage(analysis: Analysis, nodes: Nodes) -> Results:
    """Each benchmark that was asked for ran on every idle node, and there was at least one. Otherwise the
    run is incomplete, as it is for any node that `isolate_fault` was given and could not test. Other busy
    nodes, and GPU memory under a perftest without CUDA or ROCm, only warn."""
    campaign = analysis.campaign
    for host, why in (each for each in campaign.untested.items() if each[1] != FAILED_EARLIER):
        busy = why.startswith(("it is busy", "the scheduler has it"))
        required, source = campaign.isolating or not busy, "busy_nodes" if busy else None
        yield unknown("benchmarks", why, required=required, source=source, ends=[known(node=host)])
    if campaign.unfinished:
        yield unknown("some benchmarks", campaign.unfinished, required=True, aspect="unfinished")
    elif not campaign.trials and any(node.get("unsupported") for node in analysis.nodes.values()):
        why = "none of those that were asked for works on this hardware"
        yield unknown("any benchmark", why, required=True, aspect="none")
    elif not campaign.trials and (not campaign.nodes or not nodes or "perftest" not in campaign.required):
        why = "no idle node has a GPU" if campaign.nodes else "no node was idle"
        yield unknown("any benchmark", why, "nothing_idle", required=True, aspect="none")
    yield from _gaps(analysis) if not campaign.unfinished else ()


def _gaps(analysis: Analysis) -> Results:
    settled = {(test.case, host) for test in analysis.tests for host in test.of}
    why_not = {
        (e.trial.case.on(), host): e.trial.problem["detail"]
        for e in analysis.graded
        if e.trial.problem
        for host in e.trial.case.hosts
    }
    planned = {test.case for test in analysis.tests if test.case.rail is None or test.case.scope == "pair"}
    rings = (case for case in planned if case.scope == "network" and not analysis.campaign.isolating)
    ring = min(rings, key=str, default=None) if "nccl" in analysis.campaign.required else None
    # Where perftest was asked for and does not run, a collective has to stand in for it.
    unjoined = {
        host
        for host, node in analysis.nodes.items()
        if has_only_collectives(node)
        and "perftest" in analysis.campaign.required
        and not analysis.is_suspect(host)
    } - {host for case, host in settled if case.scope == "network"}
    for host, node in (item for item in analysis.nodes.items() if item[0] not in analysis.campaign.untested):
        wanted = planned | {
            Case("write_bw", "pair", rail=rail, memory="host") for rail in range(len(node["rails"]))
        }
        gaps: dict[str, tuple[Case, str]] = {}
        required = (case for case in wanted if case.benchmark in analysis.campaign.required)
        for case in sorted(required, key=str):
            is_left_out = case.scope in ("network", "domain") and (case, host) not in why_not
            if can_run(case, node) and (case, host) not in settled and not is_left_out:
                why = why_not.get((case, host), "no idle peer was available to test it with")
                gaps.setdefault(case.title, (case, why))
        if host in unjoined and not gaps:
            case = Case("nccl", "network", collective="all_reduce", algorithm="Ring")
            gaps[case.title] = case, "no collective with a peer ran, and EFA has no other test"
        for title, (case, why) in gaps.items():
            yield unknown(title, why, required=case.memory != "gpu", ends=[known(node=host)], aspect=title)
        if ring and can_run(ring, node) and (ring, host) not in settled and ring.title not in gaps:
            yield from _without_a_group(analysis, host, ring.title)
        if not gaps:
            yield PASS


def _without_a_group(analysis: Analysis, host: str, title: str) -> Results:
    ends = [known(node=host)]
    if analysis.is_suspect(host):
        yield left_out(title, None, "a node with a fault is kept out of the groups", ends=ends, aspect=title)
    elif host not in analysis.without_nccl:
        why = "no idle peer without a fault was available to test it with"
        yield unknown(title, why, required=True, ends=ends, aspect=title)


@check("benchmark.applies", on="benchmarks", about="coverage")
def applies(analysis: Analysis, nodes: Nodes) -> Results:
    """DCGM has no counterpart on AMD's GPUs, so it is listed as skipped there. On partitioned GPUs no
    collective and no GEMM is run, which warns."""
    required = analysis.campaign.required
    for node in (
        nodes[host] for host, each in analysis.nodes.items() if host in nodes and has_amd_gpus(each)
    ):
        ends = [known(node=node.name)]
        if "dcgm" in required:
            why = "it does not run on AMD's GPUs, and railcheck runs no other in its place"
            yield left_out("a diagnostic like DCGM's", None, why, ends=ends, aspect="dcgm")
        if is_partitioned(node) and {"nccl", "gemm"} & {*required}:
            why, step = "the GPUs are partitioned", "Put the GPUs into SPX mode to benchmark them."
            yield unknown("collectives and GEMM", why, required=False, ends=ends, next_step=step)


@check("benchmark.completed", on="acceptance", about="coverage")
def completed(host: str, why: str) -> Results:
    """Each node of an acceptance went through all its stages. One that was busy, or could not be measured
    for another reason, makes the run incomplete."""
    yield unknown("the rest of its acceptance", why, required=True, ends=[known(node=host)])
