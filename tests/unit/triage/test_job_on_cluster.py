"""A job's logs and Inspector's files together with its simulated nodes."""

import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible.repair_settings import in_run
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.load.grading import Standard
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.run_folder import RunFolder
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports import markdown, terminal
from ansible_collections.railcheck.fabric.plugins.plugin_utils._triage.trends import trend
from support.jobs import (
    causes,
    completion,
    inspector,
    iso,
    noisy,
    said,
    start_up,
    timeouts,
    triage,
    write_files,
)
from support.samples import entries, text_of
from support.simulation import cluster, fault, places
from support.ufm import name_of

HOSTS = [f"su1-n{n}" for n in range(1, 5)]
HEALTHY = start_up(HOSTS)
OOM = "[rank9]: torch.OutOfMemoryError: CUDA out of memory.\n"


def minutes_ago(minutes):
    return time.time() - 60 * minutes


def job(tmp_path, *faults, logs=None, link_layer="InfiniBand", **given):
    return triage(tmp_path, logs, cluster(*faults, link_layer=link_layer), **{"job_id": "4711", **given})


def ended(minutes, state="FAILED"):
    return {"state": state, "end": int(minutes_ago(minutes))}


def measured(tmp_path, *faults, across, inside=lambda *_: 478, **given):
    """The functions take minutes ago, a host and a GPU. The job has run for 360."""
    now = time.time()

    def by_age(level):
        return noisy(lambda moment, *rank: level(round((now - moment) / 60), *rank))

    records = inspector(HOSTS, [now - 60 * age for age in range(360, -1, -1)], by_age(across), by_age(inside))
    return job(
        tmp_path, *faults, inspector_files=write_files(tmp_path / "inspector", {"a.log": records}), **given
    )


def falls(before, after, at=90):
    return lambda age, *_: after if age <= at else before


def step_lines(seconds):
    return "".join(f"{iso(minutes_ago(age))} step_time={seconds(age):.3f}\n" for age in range(360, -1, -1))


def playbooks(report):
    return [command.split()[1].removesuffix(".yml") for command in report["job"]["next_commands"]]


def test_a_healthy_job_passes_and_says_what_it_ruled_out(tmp_path):
    report = measured(tmp_path, across=lambda *_: 360, logs=HEALTHY)
    assert (causes(report), report["job"]["fabric_to_blame"], playbooks(report)) == (["pass"], "no", [])
    assert {"throttled GPUs", "a hang", "a lagging rank", "the choice of adapters"} < {
        *report["job"]["ruled_out"]
    }
    assert "Run: nothing." in terminal.render(report, "here")


def test_a_narrow_uplink_does_not_take_the_blame_from_a_half_speed_rail(tmp_path):
    planted = fault("degraded_optic", rail=5), fault("narrow_uplink", switch="su1-l2", port=33)
    assert (
        causes(measured(tmp_path, *planted, across=falls(360, 185)))[1]
        == "degraded_optical_path su1-n2 mlx5_5"
    )


def test_incident_1_from_inspectors_files_and_a_log_pattern(tmp_path):
    report = measured(
        tmp_path,
        fault("degraded_optic", rail=5),
        across=falls(360, 185),
        logs=HEALTHY + step_lines(falls(1.10, 1.42)),
        step_time_pattern=r"step_time=([\d.]+)",
    )
    answer, cost = report["job"], report["job"]["cost"]
    assert causes(report) == ["fail", "degraded_optical_path su1-n2 mlx5_5"]
    assert (answer["fabric_to_blame"], answer["confidence"]) == ("yes", "high")
    assert answer["onset"] == pytest.approx(minutes_ago(90), abs=59)
    assert answer["next_commands"] == ["ansible-playbook repair_node.yml -e fabric_node=su1-n2"]
    assert (cost["step_time_percent"], cost["bandwidth_lost_percent"], cost["hours_at_this_pace"]) == (
        29,
        49,
        23.2,
    )
    # 1.5 hours at 1.10/1.42 of the pace on 32 GPUs, and 13.5 hours of work left when it began.
    assert (cost["gpu_hours_lost"], cost["hours_to_complete"]) == (11, 21.9)
    assert answer["ruled_out"][0].startswith("NVLink")
    assert "a step takes 1.42 s instead of 1.10 s (+29%)" in markdown.render(report)


def test_without_a_step_time_only_the_bandwidth_is_costed(tmp_path):
    report = measured(tmp_path, across=falls(360, 185))
    assert (causes(report), playbooks(report)) == (["fail", "about_half_speed"], ["isolate_fault"])
    assert [key for key, value in report["job"]["cost"].items() if value is not None] == [
        *("busbw_before", "busbw_after", "bandwidth_lost_percent")
    ]
    assert (report["job"]["message_bytes"], report["job"]["fabric_to_blame"]) == ([2**32], "unknown")


def test_of_two_faults_the_one_at_that_time_is_the_answer(tmp_path):
    faults = (
        fault("counter", "su1-n1", rail=1, name="symbol_error", per_second=50),
        fault("link_flap", "su1-n3", rail=6, minutes_ago=90.5),
    )
    report = measured(tmp_path, *faults, fault("narrow_link", "su1-n3", rail=6), across=falls(360, 250))
    assert causes(report) == ["fail", "degraded_link su1-n3 mlx5_6", "link_errors su1-n1 mlx5_1"]


def late_rank(age, host, gpu):
    return 360 if age > 90 or (host, gpu) == ("su1-n3", 1) else 200


@pytest.mark.parametrize(
    ("faults", "across", "inside", "expected", "blame"),
    [
        ([], falls(360, 250), falls(478, 330), "fail slow_inside_nodes", "unknown"),
        (
            [fault("gpu_slowdown", gpu=1)],
            falls(360, 250),
            falls(478, 330),
            "fail gpu_overheating su1-n2 GPU1",
            "no",
        ),
        ([], late_rank, falls(478, 478), "fail lagging_rank su1-n3", "unknown"),
        ([], lambda age, *_: 120 if age % 30 < 3 else 360, falls(478, 478), "warn periodic_dips", "no"),
        (
            [],
            lambda age, *_: 270 if 100 < age < 140 else 360,
            falls(478, 478),
            "warn transient_slowness",
            "unknown",
        ),
        ([], lambda age, *_: 100 if age > 350 else 360, falls(478, 478), "pass", "no"),
    ],
    ids=["NVLink too", "a hot GPU", "a late rank", "regular dips", "a slow spell", "warming up"],
)
def test_the_shape_of_the_bandwidth(tmp_path, faults, across, inside, expected, blame):
    report = measured(tmp_path, *faults, across=across, inside=inside)
    assert (" ".join(causes(report)), report["job"]["fabric_to_blame"]) == (expected, blame)
    assert "repair_node" not in playbooks(report) or faults


def test_uneven_uplinks_explain_a_job_that_was_never_fast(tmp_path):
    uneven = fault("uneven_uplinks", switch="su1-l0")
    report = measured(tmp_path, uneven, across=lambda *_: 230, job_expected_busbw=360)
    assert [d["cause"] for d in report["diagnoses"]] == ["uneven_load"]
    assert (report["verdict"], playbooks(report)) == ("fail", [])


@pytest.mark.parametrize(
    ("line", "pattern"), [("saving checkpoint at 5", None), ("queue is empty", "queue is empty")]
)
def test_dips_are_matched_with_waits_in_the_log(tmp_path, line, pattern):
    ages = (300, 215, 190, 60)
    log = HEALTHY + "".join(f"{iso(minutes_ago(age + 0.5))} {line}\n" for age in ages)
    report = measured(
        tmp_path,
        across=lambda age, *_: 99 if any(0 <= at - age < 6 for at in ages) else 360,
        logs=log,
        wait_pattern=pattern,
    )
    assert causes(report) == ["warn", "periodic_dips"]
    assert "a checkpoint or a wait at 4 of them" in said(report)


def test_step_times_alone(tmp_path):
    pattern = {"step_time_pattern": r"\(ms\): (?P<ms>[\d.]+)"}
    dips = "".join(f"elapsed (ms): {9000 if step % 50 == 49 else 1100}\n" for step in range(400))
    assert "one every 50 steps" in said(triage(tmp_path, dips, **pattern))
    slower = triage(tmp_path, "elapsed (ms): 1100\n" * 50 + "elapsed (ms): 1420\n" * 50, **pattern)
    assert (causes(slower), slower["job"]["cost"]["step_time_percent"]) == (["fail", "job_slowed"], 29)
    assert triage(tmp_path, HEALTHY, **pattern)["verdict"] == "incomplete"


def test_slower_steps_with_steady_bandwidth_clear_the_fabric(tmp_path):
    steps = {"logs": step_lines(falls(1.1, 1.5)), "step_time_pattern": r"step_time=(\S+)"}
    report = measured(tmp_path, across=lambda *_: 360, **steps)
    assert (causes(report), report["job"]["fabric_to_blame"]) == (["fail", "slow_outside_collectives"], "no")


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.05])
def test_noise_is_no_change_and_a_step_in_noise_is_placed(noise):
    for chance in map(random.Random, range(100)):
        flat = [chance.gauss(360, 360 * noise) for _ in range(300)]
        assert trend(flat, range(300)).shape == "steady"
        found = trend(flat[:200] + [value * 0.55 for value in flat[200:]], range(300))
        assert (found.shape, found.dips[0][0]) == ("step", 200)


@pytest.mark.parametrize("entry", entries("nccl_inspector"))
def test_inspectors_real_records_are_read_and_one_is_no_history(tmp_path, entry):
    files = write_files(tmp_path / "inspector", {"a.json": text_of(entry["file"]) * 2 + '{"header": {"id'})
    report = triage(tmp_path, inspector_files=files)
    assert (report["verdict"], "it has only 1 sample" in report["headline"]) == ("incomplete", True)


def test_incident_3_has_two_diagnoses(tmp_path):
    shape = {"storage_cards": 1, "device_names": "pci_order"}
    simulated = cluster(fault("flapping_link", rail=7), **shape)
    log = start_up(HOSTS, ["mlx5_3", "mlx5_7"], hca="mlx5_3,mlx5_7")
    report = triage(tmp_path, log, simulated, job_id="4711")
    rails = [nic.name for nic in simulated.nodes["su1-n2"].nics if nic.rail is not None]
    assert causes(report) == ["fail", f"hca_selection {','.join(HOSTS)}", f"flapping_link su1-n2 {rails[7]}"]
    assert f"NCCL_IB_HCA=={':1,'.join(rails)}:1 " in report["diagnoses"][0]["next_step"]
    assert playbooks(report) == ["repair_node"], "only the job's owner can change its own NCCL_IB_HCA"


def test_a_job_with_few_gpus_needs_few_rails(tmp_path):
    assert causes(job(tmp_path, logs=start_up(HOSTS, ["mlx5_0"], hca="=mlx5_0", gpus=1))) == ["pass"]


def order(report):
    return [(entry["kind"], entry["after_previous"]) for entry in report["job"]["timeline"]]


@pytest.mark.parametrize("skew", [0, -400])
def test_incident_5_a_flap_and_error_12_are_one_event(tmp_path, skew):
    """The other end reports it, by a clock that may be minutes off."""
    simulated = cluster(
        fault("link_flap", rail=5, minutes_ago=30), fault("clock_skew", "su1-n3", seconds=skew)
    )
    log = f"{HEALTHY}{iso(minutes_ago(30) + 1 + skew)} {completion('su1-n3', hca='mlx5_5')}"
    report = triage(tmp_path, log, simulated, ended(29), job_id="4711")
    assert causes(report) == ["fail", "flapping_link su1-n2 mlx5_5"]
    assert "to su1-l5 port 2 " in report["diagnoses"][0]["summary"]
    assert (report["job"]["confidence"], playbooks(report)) == ("high", ["repair_node"])
    assert "1 rank then got a completion error" in said(report)
    # A second between two machines is no order.
    assert not order(report)[2][1]
    assert ("su1-n3's clock is 400 s behind" in said(report)) == bool(skew)


def test_ufm_names_a_link_between_switches_and_no_node_is_blamed(tmp_path):
    simulated = cluster()
    port = name_of(simulated.switch("su1-l5").port(34))
    row = {"event_type": 329, "object_name": port, "timestamp": iso(minutes_ago(30)).replace("T", " ")}
    log = f"{HEALTHY}{iso(minutes_ago(30) + 8)} {completion('su1-n3', hca='mlx5_5')}"
    report = triage(tmp_path, log, simulated, ended(29), ufm=[row], job_id="4711")
    assert places(report) == [("fail", "flapping_link", "su1-l5 port 34", "spine2 port 6")]
    assert (report["job"]["timeline"][1]["source"], playbooks(report)) == ("UFM", [])


def test_a_repair_starts_from_what_the_triage_found(tmp_path):
    job(tmp_path, fault("link_flap", rail=5), logs=HEALTHY + completion("su1-n2", hca="mlx5_5"))
    earlier = in_run(RunFolder(tmp_path / "0/runs/latest"), "su1-n2", True, Standard())
    assert [(d["status"], d["cause"]) for d in earlier.diagnoses] == [("fail", "flapping_link")]


def test_a_flap_hours_before_is_not_blamed(tmp_path):
    log = f"{HEALTHY}{iso(minutes_ago(30))} {completion('su1-n2', hca='mlx5_5')}"
    report = job(tmp_path, fault("link_flap", rail=5, minutes_ago=200), logs=log, slurm=ended(29))
    assert (causes(report), playbooks(report)) == (["fail", "path_failure su1-n2 mlx5_5"], ["isolate_fault"])


def test_without_times_the_place_ties_the_two_less_surely(tmp_path):
    faults = fault("link_flap", rail=5), fault("link_flap", "su1-n4", rail=1)
    report = job(tmp_path, *faults, logs=HEALTHY + completion("su1-n2", hca="mlx5_5"), job_id=None)
    assert (causes(report), report["job"]["confidence"]) == (
        ["fail", "flapping_link su1-n2 mlx5_5"],
        "medium",
    )


def test_a_local_time_needs_its_zone_before_an_order_is_claimed(tmp_path):
    local = datetime.fromtimestamp(minutes_ago(29), ZoneInfo("Asia/Tokyo"))
    log = f"{HEALTHY}{local:%Y-%m-%d %H:%M:%S} {completion('su1-n3', hca='mlx5_5')}"
    guessed = job(tmp_path, fault("link_flap", rail=5), logs=log, slurm=ended(28))
    assert (causes(guessed)[1], order(guessed)[-1]) == ("path_failure su1-n3 mlx5_5", ("completion", False))
    assert "set fabric_job_timezone" in guessed["job"]["clocks"][0]
    known = job(tmp_path, fault("link_flap", rail=5), logs=log, slurm=ended(28), job_timezone="Asia/Tokyo")
    assert (causes(known)[1], order(known)[2]) == ("flapping_link su1-n2 mlx5_5", ("completion", True))
    assert f"Since: {local:%Y-%m-%d %H:%M:%S} JST" in terminal.render(known, "here")


def test_incident_5_out_of_memory_leaves_the_fabric_out(tmp_path):
    log = HEALTHY + OOM + timeouts({*range(32)} - {9}, minutes_ago(20))
    report = job(tmp_path, fault("link_flap", "su1-n4", rail=2, minutes_ago=200), logs=log, slurm=ended(19))
    assert (causes(report), report["job"]["ranks"]) == (["fail", "out_of_memory su1-n2"], [9])
    assert (report["job"]["fabric_to_blame"], playbooks(report)) == ("no", [])


KILLED = "Memory cgroup out of memory: Killed process 4101 (python3) total-vm:9kB"


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([fault("gpu_lost", gpu=1)], "gpu_lost su1-n2 GPU1"),
        ([fault("xid", gpu=1, code=31)], "application_error su1-n2 GPU1"),
        ([fault("kernel_message", text=KILLED)], "host_out_of_memory su1-n2"),
        ([fault("restarted", minutes_ago=27)], "node_restarted su1-n2"),
        (
            [
                fault("restarted", minutes_ago=27),
                fault("bmc_event", sensor="Memory A3", text="Uncorrectable ECC"),
            ],
            "hardware_event su1-n2",
        ),
        ([fault("xid", gpu=1, code=43), fault("bmc_event", sensor="PS2", text="AC lost")], "no_known_cause"),
        ([fault("restarted", minutes_ago=12)], "no_known_cause"),
        ([fault("link_down", rail=3)], "link_down su1-n2 mlx5_3"),
    ],
    ids=[
        "Xid 79",
        "Xid 31",
        "OOM killer",
        "restart",
        "BMC",
        "harmless",
        "restarted afterwards",
        "a dead link",
    ],
)
def test_what_the_machines_logged_when_every_rank_stalled(tmp_path, faults, expected):
    report = job(tmp_path, *faults, logs=HEALTHY + timeouts(range(32), minutes_ago(20)), slurm=ended(19))
    assert causes(report) == ["fail", expected]


def test_one_timeline_holds_every_source(tmp_path):
    faults = (
        fault("bmc_event", sensor="PS2 Status", text="AC lost", minutes_ago=300),
        fault("xid", gpu=1, code=43, minutes_ago=200),
        fault("link_flap", rail=5, minutes_ago=100),
    )
    report = measured(
        tmp_path, *faults, across=falls(360, 185), logs=f"{iso(minutes_ago(50))} Saving checkpoint\n"
    )
    timeline = report["job"]["timeline"]
    assert [entry["source"] for entry in timeline] == [
        "Slurm",
        "BMC",
        "kernel",
        "subnet manager",
        "Inspector",
        "job log",
    ]
    assert all(entry["after_previous"] for entry in timeline[1:])
    assert timeline[1]["time"] == pytest.approx(minutes_ago(300), abs=59)


@pytest.mark.parametrize(("how", "words"), [("behind", "the others wait for"), ("dead", "no answer from")])
def test_ras_names_the_rank_of_a_hung_job(tmp_path, how, words):
    report = job(tmp_path, fault("stuck_rank", "su1-n3", gpu=4, how=how))
    assert causes(report) == ["fail", "rank_stalled su1-n3"]
    assert f"{words} su1-n3 GPU4 (rank 20)" in said(report)


def test_a_slow_clock_under_load_is_seen_without_a_reason(tmp_path):
    def edit(evidence):
        if evidence["host"] == "su1-n4":
            evidence["facts"]["gpus"][6]["sm_clock_mhz"] = 1200

    assert causes(job(tmp_path, edit=edit)) == ["warn", "lagging_rank su1-n4 GPU6"]


def test_gpus_that_are_x8_by_design_are_no_fault(tmp_path):
    narrow = [fault("gpu_pcie", "su1-n[1-4]", gpu=gpu, width=8) for gpu in range(8)]
    assert causes(job(tmp_path, *narrow, gpu_pcie_width=8)) == ["pass"]
    assert causes(job(tmp_path, fault("gpu_pcie", gpu=0, width=8))) == [
        "fail",
        "pcie_link_degraded su1-n2 GPU0",
    ]


def test_only_the_jobs_own_nodes_count(tmp_path):
    report = job(tmp_path, fault("degraded_optic", "su1-n4", rail=5), fault("job", "su1-n4", runs=False))
    assert (causes(report), report["hosts"]) == (["pass"], HOSTS[:3])


@pytest.mark.parametrize(
    ("faults", "given", "words"),
    [
        ([], {"job_id": "9"}, "Invalid job id"),
        ([], {"slurm": {"nodes": "", "state": "PENDING", "start": None}}, "it is PENDING, and has not run"),
        ([], {"job_nodes": "su1-n[1-5]"}, "leaves out su1-n5"),
        ([], {"job_expected_busbw": 360}, "give fabric_prometheus_url"),
        ([], {"inspector_files": __file__}, "no data"),
        ([fault("unreachable")], {}, "Management path"),
    ],
)
def test_what_was_asked_for_and_not_measured_is_incomplete(tmp_path, faults, given, words):
    report = job(tmp_path, *faults, **given)
    assert (report["verdict"], report["job"]["fabric_to_blame"], words in said(report)) == (
        "incomplete",
        "unknown",
        True,
    )


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("COMPLETED", ["pass"]),
        ("FAILED", ["fail", "no_known_cause"]),
        ("TIMEOUT", ["fail", "ended_by_scheduler"]),
        ("OUT_OF_MEMORY", ["fail", "host_out_of_memory"]),
    ],
)
def test_how_slurm_saw_it_end(tmp_path, state, expected):
    assert causes(job(tmp_path, slurm=ended(10, state))) == expected


def test_an_earlier_try_of_a_requeued_job_is_left_out(tmp_path):
    log = f"{iso(minutes_ago(400))} {OOM}{HEALTHY}"
    assert causes(job(tmp_path, logs=log)) == ["pass"]
    assert causes(job(tmp_path, logs=log, job_id=None)) == ["fail", "out_of_memory su1-n2"]


def test_an_earlier_try_neither_hides_this_ones_failure_nor_lends_it_a_cause(tmp_path):
    earlier = HEALTHY + OOM + timeouts({*range(32)} - {9}, minutes_ago(400))
    report = job(tmp_path, logs=earlier + HEALTHY + timeouts(range(32), minutes_ago(5)), job_timezone="UTC")
    assert (causes(report), "32 ranks timed out" in said(report)) == (["fail", "no_known_cause"], True)
    assert report["job"]["onset"] == pytest.approx(minutes_ago(15), abs=59)


def test_a_job_that_ran_out_of_time_is_traced_to_what_slowed_it(tmp_path):
    optic = fault("degraded_optic", rail=5)
    report = measured(tmp_path, optic, across=falls(360, 185), slurm=ended(0, "TIMEOUT"))
    assert causes(report) == ["fail", "degraded_optical_path su1-n2 mlx5_5", "ended_by_scheduler"]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([fault("incast", rail=2)], "congestion"),
        ([fault("incast", rail=2), fault("nic_qos", rail=2, what="pfc")], "nic_pfc"),
        ([fault("incast", rail=2), fault("nic_qos", rail=2, what="ecn")], "nic_ecn"),
        ([fault("pause_storm", rail=2)], "pause_storm"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_on_roce_the_counters_say_why_it_slowed(tmp_path, faults, cause):
    report = measured(tmp_path, *faults, across=falls(360, 230), link_layer="Ethernet")
    lead = report["diagnoses"][0]
    assert (lead["status"], lead["cause"], lead["findings"][0]) == ("fail", cause, "job.bandwidth:bandwidth")


def test_error_12_is_traced_to_a_switchs_mtu(tmp_path):
    small = fault("switch_mtu", switch="su1-l5", port=2)
    report = job(tmp_path, small, logs=HEALTHY + completion("su1-n1"), link_layer="Ethernet")
    assert [d["cause"] for d in report["diagnoses"]] == ["switch_mtu"]
    assert playbooks(report) == ["configure_fabric"]


@pytest.mark.parametrize(
    ("planted", "cause", "commands"),
    [
        (fault("no_subnet_manager"), "no_subnet_manager", []),
        (fault("second_master"), "subnet_managers_disagree", []),
        (fault("switch_off", switch="su1-l5"), "switch_lost", []),
        (fault("ethernet_mode", rail=5), "wrong_link_layer", []),
        (fault("configured_slow", rail=5), "port_configured_slow", []),
        (fault("fec_mismatch", rail=5), "fec_setting", []),
        (fault("acs_on"), "acs_enabled", ["configure_fabric"]),
        (fault("nccl_setting", name="NCCL_IB_HCA", value="=mlx5_0"), "hca_selection", ["configure_fabric"]),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_playbook_is_named_only_for_what_it_mends(tmp_path, planted, cause, commands):
    report = job(tmp_path, planted)
    assert (report["verdict"], report["diagnoses"][0]["cause"]) == ("fail", cause)
    assert playbooks(report) == commands


@pytest.mark.parametrize(
    ("logs", "cause"), [(None, "socket_transport"), (HEALTHY, "bandwidth_limit")], ids=["no log", "RDMA"]
)
def test_a_crawl_is_taken_for_tcp_unless_the_log_shows_rdma(tmp_path, logs, cause):
    report = measured(tmp_path, across=lambda *_: 9, logs=logs, job_expected_busbw=360)
    assert causes(report) == ["fail", cause]


def test_too_few_step_times_are_no_pass(tmp_path):
    report = triage(tmp_path, HEALTHY + "took 1.1\ntook 9.9\n", step_time_pattern=r"took ([\d.]+)")
    assert (report["verdict"], "only 2 samples" in report["headline"]) == ("incomplete", True)


def test_a_node_that_lost_its_peer_is_not_tested_alone(tmp_path):
    log = text_of("nccl_tests/h100-network-error-no-rows.log")
    answer = triage(tmp_path, log)["job"]
    assert (answer["nodes"], answer["next_commands"], answer["isolate_command"]) == (["cnode2-016"], [], None)
    assert playbooks(triage(tmp_path, log, job_nodes="cnode2-[015-016]")) == ["isolate_fault"]


def test_a_missing_nic_explains_a_job_that_stopped(tmp_path):
    log = HEALTHY + completion("su1-n1")
    report = job(tmp_path, fault("missing_nic", "su1-n2", rail=5), logs=log, slurm=ended(5))
    assert (causes(report), playbooks(report)) == (["fail", "rail_missing su1-n2"], ["repair_node"])
    assert (report["job"]["fabric_to_blame"], report["job"]["confidence"]) == ("yes", "medium")


def test_a_missing_nic_explains_a_job_that_was_never_fast(tmp_path):
    gone = fault("missing_nic", "su1-n2", rail=5)
    report = measured(tmp_path, gone, across=lambda *_: 185, job_expected_busbw=360)
    assert (causes(report), playbooks(report)) == (["fail", "rail_missing su1-n2"], ["repair_node"])


@pytest.mark.parametrize(("code", "fatal"), [(20034, True), (12028, False)])
def test_only_a_fatal_sxid_is_why_every_rank_stalled(tmp_path, code, fatal):
    log = HEALTHY + timeouts(range(32), minutes_ago(20))
    report = job(tmp_path, fault("sxid", code=code, fatal=fatal), logs=log, slurm=ended(19))
    found = [each.split()[:2] for each in causes(report)[1:]]
    assert found == [["no_known_cause"]] * (not fatal) + [["nvswitch_error", "su1-n2"]]
