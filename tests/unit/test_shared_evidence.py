"""Peers share equal parts of their evidence in memory, and with them some of the checks' answers."""

import json

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible.settings import declared_from_keywords
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.sharing import sharing
from ansible_collections.railcheck.fabric.plugins.plugin_utils._workflows.judge import judge
from support.runs import Site
from support.simulation import cluster, collect


def narrow_by_the_driver(item):
    item["facts"]["gpus"][2]["pcie"]["width"] = 8


def slow_while_busy(item):
    gpu = item["facts"]["gpus"][2]
    gpu["pcie"]["generation"], gpu["utilization_percent"], gpu["clock_events"] = 3, 99, []


@pytest.mark.parametrize(
    ("edit", "declared"),
    [
        (narrow_by_the_driver, {}),
        (slow_while_busy, {}),
        (id, {"link_rate_gbps": 800}),
    ],
)
def test_a_node_with_its_peers_pci_tree_does_not_get_their_verdict(edit, declared):
    evidence = collect(cluster())
    edit(evidence[2])
    shared = list(sharing(json.loads(json.dumps(evidence))))
    assert shared[2]["facts"]["pci"] is shared[1]["facts"]["pci"]
    theirs = {"su1-n3": declared_from_keywords(declared)}
    report = judge(shared, theirs)
    assert {each["host"] for each in report["findings"] if each["check"].startswith("pcie.")} == {"su1-n3"}
    assert report == judge(evidence, theirs)


def test_a_switch_is_stored_once_and_its_lost_file_is_a_gap(tmp_path):
    site = Site(tmp_path, link_layer="Ethernet")
    run = site.start(sweep=True)
    assert "dscp_priorities" not in (run.path / "fabric.json").read_text()
    assert site.finish(run)["verdict"] == "pass"
    (run.path / "switches/su1-l3.json").unlink()
    report = site.finish(run)
    assert "its file is missing from the run's folder" in report["headline"]
    assert report["verdict"] == "incomplete"
