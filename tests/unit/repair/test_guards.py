"""Consent, idleness and identity at the moment of acting, and partners that are proved. On the simulator."""

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._planning.survey import Site
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import modules
from support import campaign
from support.drill import NODE, Drill, Killed, planted

SMALL = [{"nodes": "su3-n[17-20]", "busy": False, "hardware": "gb200"}]
SOFT = planted("link_down", rail=1, part="port_state")


def small(folder, *faults, **given):
    return Drill(
        folder, *faults, shape=SMALL, benchmarks=["perftest"], **{"remedies": ["reset_port"], **given}
    )


def remedies(drill):
    return [entry[1] for entry in drill.cluster.history if entry[0] == "repair"]


def killed_before(drill, is_it):
    def kill(call):
        if is_it(call):
            raise Killed

    drill.before_call = kill
    with pytest.raises(Killed):
        drill.run()
    drill.before_call = lambda call: None
    return drill


def is_remedy(call):
    return call.module == "_repair_remedy"


def answering(monkeypatch, edit):
    """`edit` is given each call, and a function that makes one."""
    make = campaign.make
    monkeypatch.setattr(campaign, "make", lambda cluster, call: edit(call, lambda it: make(cluster, it)))


def with_work_outside_slurm(monkeypatch, when=lambda: True):
    work = {"busy": True, "detail": "process 7 runs on a GPU"}
    answering(
        monkeypatch,
        lambda call, make: work if call[:2] == (NODE, "gpu_jobs_info") and when() else make(call),
    )


@pytest.mark.parametrize("how", ["missing", "hung", "garbled"])
def test_a_node_whose_work_cannot_be_read_is_busy(tmp_path, how):
    blind = planted("broken_tool", tool="nvidia-smi", how=how)
    drill = small(tmp_path, SOFT, planted("job"), blind, scheduler="none")
    assert (drill.run()["waiting_for"], drill.events("idle"), remedies(drill)) == ("job", [], [])


@pytest.mark.parametrize("scheduler", ["none", "slurm"])
def test_gpus_that_do_not_answer_are_idle_by_the_kernels_word_or_the_operators(tmp_path, scheduler):
    hung, no_find = (planted("broken_tool", tool=tool, how="hung") for tool in ("nvidia-smi", "find"))
    seen = small(tmp_path / "seen", SOFT, hung, scheduler=scheduler)
    seen.run()
    assert remedies(seen) == ["reset_port"]
    unseen = small(tmp_path, SOFT, hung, no_find, scheduler=scheduler)
    unseen.run()
    assert ("add unread_gpus to fabric_accept" in unseen.text, remedies(unseen)) == (True, [])
    unseen.run(accept=["unread_gpus"])
    assert (remedies(unseen), [c for c in unseen.calls if c.options.get("tests")]) == (["reset_port"], [])


def test_a_remedy_that_was_begun_needs_the_consent_of_the_run_that_carries_it_out(tmp_path):
    drill = killed_before(small(tmp_path, SOFT), is_remedy)
    assert (drill.run(remedies=[])["waiting_for"], remedies(drill)) == ("hands", [])
    assert "Reset the port: not run" in drill.text


def test_a_remedy_that_was_begun_waits_for_work_that_came_since(tmp_path, monkeypatch):
    drill = killed_before(small(tmp_path, SOFT), is_remedy)
    with_work_outside_slurm(monkeypatch)
    assert (drill.run()["waiting_for"], remedies(drill)) == ("job", [])


def test_a_soak_does_not_start_on_a_node_that_got_work_during_the_tests(tmp_path, monkeypatch):
    drill = small(tmp_path, SOFT)

    def pass_time(call):
        drill.late = drill.late or 600 * bool(drill.events("part_named") and call.module == "perftest")

    drill.before_call = pass_time
    with_work_outside_slurm(monkeypatch, lambda: drill.late)
    assert (drill.run()["waiting_for"], "No more load is put on su3-n17" in drill.text) == ("job", True)
    assert max(call.options.get("seconds", 0) for call in drill.calls) == 5


@pytest.mark.parametrize("opened", [False, True], ids=["from the start", "since the last run"])
def test_nothing_is_done_to_a_machine_that_answers_for_another(tmp_path, monkeypatch, opened):
    drill = Drill(
        tmp_path,
        SOFT,
        planted("link_down", "su3-n24", rail=2),
        shape=[{**SMALL[0], "nodes": "su3-n[17-24]"}],
        remedies=["reset_port"],
    )
    if opened:
        killed_before(drill, is_remedy)
    answering(
        monkeypatch, lambda call, make: make(call._replace(host="su3-n24") if call.host == NODE else call)
    )
    assert (drill.run()["outcome"], "another machine answers" in drill.text) == ("refused", True), drill.text
    assert (bool(drill.reason()), remedies(drill)) == (opened, [])


def test_a_scheduler_name_of_another_node_drains_nobody(tmp_path, monkeypatch):
    drill = small(tmp_path, SOFT)
    monkeypatch.setattr(Site, "scheduler_name", lambda site, host: "su3-n18" if host == NODE else host)
    assert (drill.run()["outcome"], drill.reason("su3-n18")) == ("refused", None)


def test_an_alias_is_repaired_and_is_held_to_the_machine_of_its_journal(tmp_path):
    def call_it(name):
        drill.cluster.node(NODE).written["/proc/sys/kernel/hostname"] = name
        drill.cluster.node(NODE).rendered = None

    drill = small(tmp_path, SOFT)
    call_it("ip-10-0-0-7")
    killed_before(drill, is_remedy)
    call_it("ip-10-0-0-8")
    assert (drill.run()["outcome"], "and was ip-10-0-0-7" in drill.text) == ("refused", True)
    assert (drill.run(node_replaced=True)["outcome"], drill.reason()) == ("done", None)


def test_a_remedy_checks_the_host_name_itself_and_trusts_only_roots_own_mark(tmp_path):
    drill = small(tmp_path)

    def reset(**given):
        return modules.call(drill.cluster, NODE, "_repair_remedy", {"remedy": "reset_gpu", **given})

    assert reset(hostname="su3-n18")["msg"] == "nothing was done: su3-n17 answered in place of su3-n18"
    drill.cluster.node(NODE).written["/var/tmp/railcheck-done-1"] = ""
    assert ([reset(once="1")["problem"] for _ in range(2)], remedies(drill)) == ([None] * 2, ["reset_gpu"])
    assert "/var/lib/railcheck/done/1" in drill.cluster.node(NODE).written


def test_a_remedy_that_failed_is_not_reported_as_done_by_its_repeat(tmp_path):
    drill = small(tmp_path, planted("broken_tool", tool="nvidia-smi"))
    options = {"remedy": "reset_gpu", "once": "1"}
    assert [modules.call(drill.cluster, NODE, "_repair_remedy", options)["problem"] for _ in range(2)] == [
        "nvidia-smi is not installed",
        "an earlier attempt failed or was cut short",
    ]


def test_what_a_remedy_starts_is_started_at_boot_too(tmp_path):
    drill = small(tmp_path)
    for remedy in ("reload_gpudirect", "restart_fabric_manager"):
        assert modules.call(drill.cluster, NODE, "_repair_remedy", {"remedy": remedy})["problem"] is None
    node = drill.cluster.node(NODE)
    assert "nvidia-peermem" in node.written["/etc/modules-load.d/railcheck.conf"]
    assert node.services == {"nvidia-fabricmanager"}


@pytest.mark.parametrize("rail", [0, 2], ids=["shown by the matrix", "shown by the verification"])
def test_a_rail_that_is_slow_on_every_partner_is_not_the_nodes_fault(tmp_path, rail):
    drill = small(tmp_path, planted("slow_rail", "su3-n[18-20]", rail=rail), repair_reason="slow", rail=0)
    assert (drill.run()["waiting_for"], "slow without this node too" in drill.text) == ("partner", True)
    assert (drill.run(accept=["smaller_test"])["order"], drill.events("step_begun")) == (None, [])


@pytest.mark.parametrize(
    ("slow", "verdict"), [("su3-n[18-19]", "none"), ("su3-n[17,19]", "network"), ("su3-n[18-20]", "shared")]
)
def test_the_matrix_blames_the_node_only_beside_a_partner_that_is_proved_good(tmp_path, slow, verdict):
    drill = small(tmp_path, planted("slow_rail", slow, rail=0), rail=0)
    assert drill.run(stages=["decouple"])["matrix"]["verdict"] == verdict


@pytest.mark.parametrize("partner", ["su3-n18", "su3-n19"])
def test_one_slow_partner_does_not_excuse_a_slow_node(tmp_path, partner):
    drill = small(tmp_path, planted("slow_rail", f"{NODE},{partner}", rail=0), repair_reason="slow", rail=0)
    assert drill.run(remedies=[])["order"]["port"] == "mlx5_0", drill.text
