"""A job that failed on two nodes, and that Slurm started again on others."""

import time

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._tools import slurm_job
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.errors import InputError
from ansible_collections.railcheck.fabric.plugins.plugin_utils._simulator import job_tools
from support.jobs import causes, inspector, iso, said, start_up, triage, write_files
from support.simulation import cluster

NOW = int(time.time())
FIRST, SECOND = ["su1-n1", "su1-n2"], ["su1-n3", "su1-n4"]
RUNNING = f"JobState=RUNNING Restarts=1 StartTime={NOW - 3000} NodeList=su1-n[3-4]"
WAITING = "JobState=PENDING Restarts=1 StartTime=Unknown NodeList="
OOM = "[rank9]: torch.OutOfMemoryError: CUDA out of memory.\n"


def rows(first="FAILED"):
    return (
        f"4711|{first}|{NOW - 7200}|{NOW - 3600}|1-00:00:00|su1-n[1-2]|gres/gpu=16\n"
        f"4711|RUNNING|{NOW - 3000}|Unknown|1-00:00:00|su1-n[3-4]|gres/gpu=16\n"
    )


@pytest.fixture
def ask(tmp_path, monkeypatch):
    usual = job_tools.answer

    def asked(shown, accounted, **given):
        def answer(simulated, node, argv, *times):
            if "scontrol" in argv:
                return (0, f"JobId=4711 JobName=a\n   {shown}\n") if shown else (1, "Invalid job id")
            if "sacct" in argv and "--duplicates" in argv:
                return int("|" not in accounted), accounted
            return usual(simulated, node, argv, *times)

        monkeypatch.setattr(job_tools, "answer", answer)
        return triage(tmp_path, on=cluster(), job_id="4711", job_timezone="UTC", **given)

    return asked


@pytest.mark.parametrize(
    ("shown", "accounted", "given", "expected"),
    [
        (RUNNING, rows("NODE_FAIL"), {}, ("NODE_FAIL", FIRST, "try 1 of 2")),
        (None, rows("NODE_FAIL"), {}, ("NODE_FAIL", FIRST, "2 (RUNNING on su1-n[3-4])")),
        (RUNNING, rows("NODE_FAIL"), {"job_try": 2}, ("RUNNING", SECOND, "try 2 of 2")),
        (RUNNING, rows("PREEMPTED"), {}, ("RUNNING", SECOND, "1 (PREEMPTED on su1-n[1-2])")),
        (WAITING, rows("NODE_FAIL").splitlines()[0], {}, ("NODE_FAIL", FIRST, "ended as NODE_FAIL")),
        (RUNNING, "Slurm accounting storage is disabled", {}, ("RUNNING", SECOND, "before it was requeued")),
    ],
    ids=["running again", "forgotten", "picked", "preempted", "waiting", "no accounting"],
)
def test_the_last_try_that_failed_is_triaged(ask, shown, accounted, given, expected):
    report = ask(shown, accounted, **given)
    assert (report["job"]["state"], report["job"]["nodes"]) == expected[:2]
    assert expected[2] in said(report)


def test_a_try_that_cannot_be_had_is_not_passed_over(ask):
    assert ask(RUNNING, "sacct: error: Connection refused")["verdict"] == "incomplete"
    with pytest.raises(InputError, match="fabric_job_try is 3, and Slurm knows of 2"):
        ask(RUNNING, rows(), job_try=3)


def test_the_failed_trys_lines_count_and_the_next_ones_do_not(ask):
    failed = start_up(FIRST) + f"{iso(NOW - 3610)} {OOM}"
    assert causes(ask(RUNNING, rows(), logs=failed)) == ["fail", "out_of_memory su1-n2"]
    later = start_up(FIRST) + start_up(SECOND) + OOM + f"{iso(NOW - 60)} {OOM}"
    assert causes(ask(RUNNING, rows(), logs=later)) == ["fail", "no_known_cause"]


def test_another_trys_pace_is_no_slowdown(ask, tmp_path):
    records = inspector(FIRST, range(NOW - 7200, NOW - 3600, 60), lambda *_: 360)
    records += inspector(SECOND, range(NOW - 3000, NOW, 60), lambda *_: 185)
    files = write_files(tmp_path / "inspector", {"a.log": records})
    assert ask(RUNNING, rows(), inspector_files=files)["job"]["cost"] is None


def test_an_old_job_with_the_same_number_is_no_try():
    old = f"4711|FAILED|{NOW - 10**7}|{NOW - 10**7 + 60}|60|n9\n"
    assert [each["nodes"] for each in slurm_job.parse_sacct(old + rows())] == ["su1-n[1-2]", "su1-n[3-4]"]
