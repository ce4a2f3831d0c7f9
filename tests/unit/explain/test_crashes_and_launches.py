"""A crash's own backtrace, launches that went wrong, and nccl-tests without its header."""

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.explained import render
from support.pastes import explained

HANDLER = "/lib/libucs.so.0(ucs_handle_error+0x2e4) [0x7f01]"
NO_MEMORY = "[n1:7 :0] mm_posix.c:206 UCX  ERROR Please check that /dev/shm or the directory has memory.\n"


def answer(text):
    report = explained(text)
    lead = " ".join([report["verdict"], *(each["cause"] for each in report["diagnoses"][:1])])
    return lead, " ".join(render(report).split())


def by_ucx(*frames, signal="11 (Segmentation fault: address not mapped)"):
    lines = "".join(f" {number}  {frame}\n" for number, frame in enumerate([HANDLER, *frames]))
    return f"[n1:7 :0:7] Caught signal {signal}\n==== backtrace (tid: 7) ====\n{lines}"


def by_mpi(*frames, process=7):
    lines = "".join(f"[n1:{process}] [ {number}] {frame}[0x7f]\n" for number, frame in enumerate(frames))
    return f"[n1:7] Signal: Segmentation fault (11)\n{lines}"


VADER = ("/lib/libc.so.6(+0x42520)", "/lib/mca_btl_vader.so(+0x4a)")
CRASHES = [
    (by_ucx("0x00000000000151b0 uct_mm_ep_am_bcopy()  ???:0"), "bus_error", "df /dev/shm"),
    (by_mpi(*VADER), "bus_error", "in a shared-memory transport"),
    (by_mpi(*VADER, process=8), "process_exit", "Native code crashed"),
    (by_ucx("/lib/libnccl.so.2(+0x51) [0x7f]"), "process_exit", "in the collective library"),
    (by_ucx("/lib/libnccl.so.2(+0x51) [0x7f]", signal="7 (Bus error: x)"), "bus_error", "df /dev/shm"),
    (by_ucx("/lib/libnccl-net.so(+0x51) [0x7f]"), "process_exit", "NCCL_NET_PLUGIN=none"),
    (by_ucx("/app/ops.so(f+0x1) [0x7f]", "/lib/libmpi.so(+0x1) [0x7f]"), "process_exit", "to /app/ops.so"),
    (NO_MEMORY + by_ucx("/lib/libucp.so.0(+0x4b) [0x7f]"), "bus_error", "after shared memory"),
    (NO_MEMORY + by_ucx("/app/ops.so(f+0x1) [0x7f]"), "process_exit", "Native code crashed"),
]


@pytest.mark.parametrize(("log", "cause", "words"), CRASHES, ids=range(len(CRASHES)))
def test_a_crash_is_narrowed_by_its_innermost_frame(log, cause, words):
    lead, text = answer(log)
    assert lead == f"fail {cause}" and words in text


def row(size, busbw, wrong=0):
    return (
        f"  {size}  {size // 4}  float  sum  -1"
        + f"  {size / 1e5:.1f}  100.00  {busbw:.2f}  {wrong}" * 2
        + "\n"
    )


@pytest.mark.parametrize(
    ("rows", "expected", "alone"),
    [
        (row(2**27, 0) + row(2**28, 0), "fail benchmark_failed", True),
        (row(2**27, 0) * 2, "fail separate_copies", True),
        (row(2**27, 175) * 2, "incomplete not_measured", False),
        (row(2**27, 0, wrong=9) * 2, "fail data_corruption", False),
    ],
    ids=range(4),
)
def test_rows_without_a_header_never_pass(rows, expected, alone):
    lead, text = answer(rows)
    assert (lead, "one rank" in text) == (expected, alone)


@pytest.mark.parametrize(("master", "named"), [("40213", True), ("n40213", False), ("10.0.0.1", False)])
def test_only_a_name_of_digits_is_called_one(master, named):
    log = "[E socket.cpp:1] [c10d] The client socket has timed out after 60s while trying to connect to "
    log += f"({master}, 29500).\n"
    assert ("all digits" in answer(log)[1]) == named


def test_a_missing_hostfile_matters_only_where_ranks_wait():
    log = "[WARNING] [runner.py:1:fetch_hostfile] Unable to find hostfile, will proceed with training\n"
    assert "--hostfile" not in answer(log)[1]
    assert "--hostfile" in answer(f"{log}    store, rank, size = next(rendezvous_iterator)\n")[1]
