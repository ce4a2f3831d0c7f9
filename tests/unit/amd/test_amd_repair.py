"""A node with AMD's GPUs through the five stages of a repair."""

import json
import re
import tarfile

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._remedy import ONLY_NVIDIAS, REMEDIES
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import modules
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator.machine import SimulatedMachine
from ansible_collections.railcheck.fabric.plugins.plugin_utils._workflows.explain.answer import explain
from support.amd import AMD, OF_NVIDIA
from support.drill import NODE, Drill, planted
from support.http import serving

SHAPE = [{**AMD, "nodes": "su3-n[17-19]", "busy": False}]


def drill_of(folder, *faults, **given):
    return Drill(folder, *faults, shape=SHAPE, remedies=list(REMEDIES), bug_report=True, **given)


def steps_of(drill):
    return [event["action"] for event in drill.events("step_begun")]


def test_a_link_that_stays_down_climbs_to_a_new_gpu_and_nothing_that_is_said_is_nvidias(tmp_path):
    drill = drill_of(tmp_path, planted("xgmi_down", gpu=1, part="gpu"))
    drill.run(confirm=False)
    plan = drill.text
    assert "amd-smi reset --gpureset --gpu all" in plan
    assert drill.finish()["outcome"] == "done", drill.text
    assert steps_of(drill) == ["reset_gpu", "reboot", "power_cycle", "reseat_card", "replace_gpu"]
    assert drill.reason() is None
    assert "Not tested: a diagnostic of its GPUs" in drill.text
    assert any("GEMM" in reading for reading in drill.events("verified")[-1]["readings"])
    bundle = drill.run(repair_action="bundle")["bundle"]
    with tarfile.open(bundle) as archive:
        letters = [archive.extractfile(each).read().decode() for each in archive if each.name.endswith(".md")]
    assert "amdgpu driver: " in "".join(letters)
    written = [path.read_text() for path in tmp_path.rglob("*.md")]
    lines = "\n".join([plan, drill.text, *letters, *written]).splitlines()
    assert [
        line for line in lines if re.search(OF_NVIDIA, line) and not re.search("mlx5_|Kernel", line)
    ] == []
    assert "xgmi_down" in [each["cause"] for each in explain([bundle])["diagnoses"]]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (planted("amdgpu_reset", gpu=1, part="gpu_state"), "gpu_needs_reset"),
        (planted("slow_nvlink", part="gpu_state"), "slow_xgmi"),
        (planted("slow_gpu", gpu=2, share=0.6, part="gpu_state"), "slow_gpu"),
    ],
    ids=["log", "collective", "gemm"],
)
def test_a_reset_mends_what_only_a_log_or_load_shows(tmp_path, monkeypatch, fault, cause):
    limits = []

    def run(machine, argv, seconds, plain=SimulatedMachine.run):
        limits.extend([seconds] * ("--gpureset" in argv))
        return plain(machine, argv, seconds)

    monkeypatch.setattr(SimulatedMachine, "run", run)
    drill = drill_of(tmp_path, fault, repair_reason="a slow job")
    assert drill.finish()["outcome"] == "done", drill.text
    assert [(e["action"], e["fault"]["cause"]) for e in drill.events("step_begun")] == [("reset_gpu", cause)]
    assert limits == [600]


@pytest.mark.parametrize(("nic", "is_reset"), [("nvidia", True), ("broadcom", False), ("pensando", False)])
def test_the_plan_resets_a_port_only_where_its_makers_tool_can(tmp_path, nic, is_reset):
    shape = [{**SHAPE[0], "nic": nic}]
    drill = Drill(tmp_path, planted("link_down", rail=1), shape=shape, remedies=["reset_port"])
    drill.run(confirm=False)
    assert ("mlxlink -d" in drill.text, "Reset the port" in drill.text) == (is_reset, is_reset)


def test_partitioned_gpus_are_not_verified_without_their_collectives(tmp_path):
    drill = drill_of(tmp_path, planted("partitioned"), planted("amdgpu_reset", gpu=1, part="gpu_state"))
    assert drill.finish()["waiting_for"] == "acceptance"
    assert "partitioned" in drill.outcome["summary"]


def test_azure_is_told_the_maker_and_no_category_of_nvidias(tmp_path):
    with serving(lambda request: {} if request.method == "PUT" else (404, {})) as (url, requests):
        given = {"azure_url": url, "azure_token": "s3cret", "azure_resource_id": "/subscriptions/abc/vm/1"}
        drill_of(tmp_path, planted("on_azure"), planted("bad_pages", gpu=1), azure_report=True, **given).run()
    [filed] = (json.loads(request.body)["properties"] for request in requests if request.method == "PUT")
    assert filed["impactCategory"] == "Resource.Hpc.Unhealthy.HpcGenericFailure"
    assert filed["additionalProperties"]["Manufacturer"] == "AMD"


@pytest.mark.parametrize("remedy", ONLY_NVIDIAS)
def test_the_node_itself_refuses_nvidias_remedies(tmp_path, remedy):
    result = modules.call(drill_of(tmp_path).cluster, NODE, "_repair_remedy", {"remedy": remedy})
    assert result["problem"] == f"{remedy} does not apply to AMD's GPUs"
