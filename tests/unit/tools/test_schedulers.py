"""What Slurm and Kubernetes say of their nodes, from captures. The labs run the real programs."""

import json
import time

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._machine import Command, LocalMachine
from ansible_collections.railcheck.fabric.plugins.module_utils._schedulers import info, slurm
from ansible_collections.railcheck.fabric.plugins.plugin_utils._planning.admission import objection
from support.samples import text_of


def capture(name):
    return text_of(f"../lab/captures/{name}")


def read(scheduler, answer):
    """scheduler_info's result, where `answer` gives the client's exit code and output."""

    class Client(LocalMachine):
        def run(self, argv, seconds):
            return Command(tuple(argv), "ran", *answer(argv))

    return info.run_module(Client(), {"scheduler": scheduler, "command_timeout": 1, "jobs_of": []})


def true_of(node):
    return {key for key in ("busy", "drained", "ours", "usable") if node[key]}


def slurm_node(state, reason=None):
    text = f"NodeName=gpu07 Arch=x86_64\n   State={state} ThreadsPerCore=1\n"
    text += f"   Reason={reason} [root@2026-01-02T03:04:05]\n" if reason else ""
    return slurm.parse_nodes(text)["gpu07"]


def test_a_draining_node_is_busy_and_a_drained_one_is_not():
    nodes = slurm.parse_nodes(
        capture("slurm/show-node-draining.txt") + capture("slurm/show-node-drained.txt")
    )
    assert {name: (node["state"], node["reason"], true_of(node)) for name, node in nodes.items()} == {
        "gpu001": ("MIXED+DRAIN", "fabric: mlx5_3 2X", {"busy", "drained", "usable"}),
        "gpu002": ("IDLE+DRAIN", "fabric: mlx5_3 2X", {"drained", "usable"}),
    }


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        # sinfo's `idle` with the flag DRAIN, `idle*` and `mixed-`, which exporters have counted as idle.
        ("IDLE+DRAIN", {"drained", "usable"}),
        ("IDLE+NOT_RESPONDING", set()),
        ("IDLE*", set()),
        ("MIXED+PLANNED", {"busy", "usable"}),
        ("IDLE+COMPLETING", {"busy", "usable"}),
        ("IDLE+CLOUD+POWERED_DOWN", set()),
        ("DOWN", set()),
        ("IDLE+SOMETHING_NEW", set()),
    ],
)
def test_none_of_these_is_a_free_node(state, expected):
    node = slurm_node(state)
    assert true_of(node) == expected
    # A drained node may be tested, outside Slurm.
    assert (objection(node, "railcheck-run") is None) == node["drained"]


@pytest.mark.parametrize(
    ("state", "reason", "ours"),
    [
        ("IDLE+DRAIN", "railcheck: mlx5_1 State=DOWN [kim@home]", True),
        ("DOWN+DRAIN+NOT_RESPONDING", "railcheck: mlx5_1", True),
        ("IDLE+DRAIN", "see railcheck: mlx5_1", False),
        ("DOWN", "Not responding", False),
    ],
)
def test_only_a_drain_with_our_mark_is_ours(state, reason, ours):
    node = slurm_node(state, reason)
    assert (node["state"], node["reason"], node["ours"]) == (state, reason, ours)


@pytest.mark.parametrize(
    ("state", "reason", "kept"),
    [
        ("IDLE", "railcheck: link down", False),
        ("MIXED", "bad DIMM", False),
        ("IDLE+NOT_RESPONDING", "railcheck: link down", False),
        ("IDLE+FAIL", "railcheck: link down", True),
        ("MIXED+REBOOT_REQUESTED", "new kernel", True),
    ],
)
def test_a_reason_counts_only_while_its_node_is_out_of_service(state, reason, kept):
    assert slurm_node(state, reason)["reason"] == (reason if kept else None)


def test_a_dynamic_node_is_usable_once_it_has_joined():
    assert [slurm_node(state)["usable"] for state in ("IDLE+DYNAMIC_FUTURE", "FUTURE")] == [True, False]


def test_long_blanks_and_words_are_read_in_linear_time():
    word, started = "a" * 200_000, time.process_time()
    notes = {"railcheck.fabric/hold": word}
    node = {"metadata": {"name": "n1", "annotations": notes}, "spec": {"unschedulable": True}}
    shown = "NodeName=n1" + "\n " * 100_000
    by_slurm = read("slurm", lambda argv: (0, shown if "node" in argv else f"ReservationName=r {word}"))
    by_kubernetes = read("kubernetes", lambda argv: (0, json.dumps({"items": [node] * ("nodes" in argv)})))
    assert [each["nodes"]["n1"]["holds"] for each in (by_slurm, by_kubernetes)] == [[], []]
    assert time.process_time() - started < 2


def test_a_line_in_a_comment_is_no_node():
    text = (
        capture("slurm/show-node-drained.txt").rstrip() + "\n   Comment=was\nNodeName=gpu9\n   State=IDLE\n\n"
    )
    assert list(slurm.parse_nodes(text)) == ["gpu002"]


def test_a_cordon_without_our_annotation_is_anothers_drain():
    node = json.loads(capture("k8s/node-cordoned.json"))
    result = read("kubernetes", lambda argv: (0, json.dumps({"items": [node] * ("nodes" in argv)})))
    assert (true_of(result["nodes"]["gpu001"]), result["nodes"]["gpu001"]["reason"]) == (
        {"drained", "usable"},
        None,
    )


@pytest.mark.parametrize(
    ("scheduler", "answer", "message"),
    [
        ("slurm", (0, ""), "scontrol listed no node"),
        ("slurm", (1, "", "Invalid user id"), "scontrol exited with 1: Invalid user id"),
        ("kubernetes", (0, '{"items": ['), "kubectl did not print whole JSON"),
        ("kubernetes", (0, ""), "kubectl did not print whole JSON"),
    ],
)
def test_a_client_that_fails_is_no_idle_cluster(scheduler, answer, message):
    assert read(scheduler, lambda argv: answer) == {"failed": True, "msg": message}
