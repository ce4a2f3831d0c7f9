"""A few lines from the middle of a tool's output, and the small tools that people paste whole."""

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.explained import render
from support.pastes import explained, p2p_test

LATENCY = "P2P={} Latency Matrix (us)"
MODULE = "Identifier : 0x03 (SFP)\nReceiver signal average optical power     : 0.1 mW / {} dBm\n".format
RDMA = "link mlx5_{}/1 subnet_prefix fe80:0000:0000:0000 lid 2 state {} physical_state {}\n".format


def link(speed, width):
    return f"LnkCap: Port #0, Speed 32GT/s, Width x16, ASPM L1\nLnkSta: Speed {speed}GT/s, Width x{width}\n"


@pytest.mark.parametrize(
    ("text", "verdict", "cause"),
    [
        (link(32, 16), "pass", None),
        (link(2.5, 16), "warn", None),
        (link(16, 16), "warn", "pcie_link_degraded"),
        (link(2.5, 16) + link(32, 8), "warn", "pcie_link_degraded"),
        ("LnkSta: Speed 8GT/s, Width x4\n", "incomplete", "not_measured"),
        (MODULE(-40), "fail", "degraded_optical_path"),
        (MODULE(-24), "warn", "degraded_optical_path"),
        (MODULE(-2), "incomplete", "not_measured"),
        ("Remapped Rows\n    Pending : No\n", "pass", None),
        ("ECC Errors\n  Volatile\n    DRAM Uncorrectable : 2\n", "fail", "gpu_memory_error"),
        ("GPU Recovery Action : Reset\n", "fail", "gpu_needs_reset"),
        ("pcieport 0000:40:01.1: AER: device recovery failed\n", "fail", "pcie_errors"),
        ("State: Down\nPhysical state: Polling\nRate: 10\n", "fail", "link_down"),
        ("  State: Initializing\n  Physical state: LinkUp\n", "fail", "port_not_configured"),
        ("State: Active\nRate: 400\n" * 8, "pass", None),
        ("State: Active\nRate: 400\n" * 7 + "State: Active\nRate: 200\n", "fail", "degraded_link"),
        ("state: PORT_DOWN (1)\nmax_mtu: 4096 (5)\n", "fail", "link_down"),
        ("state: 2: INIT\nphys state: 5: LinkUp\n", "fail", "port_not_configured"),
        (
            "State : Polling\nStatus Opcode : 1024\nRecommendation : Cable is unplugged.\n",
            "fail",
            "link_down",
        ),
        ("Effective Physical BER : 3E-8\nRaw Physical BER : 2E-4\n", "warn", "link_errors"),
        ("Rx Power Current [dBm] : -1,-1,-14,-1 [-8..4]\n", "fail", "degraded_optical_path"),
        ("PortRcvErrors:...................40112\n", "warn", "link_errors"),
        ("Link 0: <inactive>\nLink 1: 25 GB/s\n", "warn", "nvlink_down"),
        ("GPU Link Info\n Link Width\n  Max : 16x\n  Current : 4x\n", "warn", "pcie_link_degraded"),
        ("0, NVIDIA A100, [GPU requires reset], [N/A]\n", "fail", "gpu_needs_reset"),
        ("mlx5_0 port 1 ==> ib0 (Down)\n", "incomplete", "not_measured"),
        ("Reason=gres/gpu count reported lower than configured (7 < 8)\n", "incomplete", "gpu_unavailable"),
        (p2p_test(37, 371), "pass", None),
        (p2p_test(22, 9.9), "warn", "peer_access_broken"),
        (p2p_test(22, 0.01), "fail", "peer_access_broken"),
        (p2p_test(14, 2, LATENCY), "pass", None),
        (p2p_test(14, 49_000, LATENCY), "fail", "peer_access_broken"),
        (p2p_test(37, 371).rpartition("     1 371")[0], "incomplete", "not_measured"),
        (RDMA(0, "ACTIVE", "LINK_UP") + RDMA(1, "ACTIVE", "LINK_UP"), "pass", None),
        (RDMA(0, "INIT", "LINK_UP"), "fail", "port_not_configured"),
        (RDMA(0, "DOWN", "POLLING"), "fail", "link_down"),
    ],
)
def test_it_gives_what_the_lines_show(text, verdict, cause):
    report = explained(text)
    assert (report["verdict"], next((each["cause"] for each in report["diagnoses"]), None)) == (
        verdict,
        cause,
    )


def test_discards_are_named_though_the_other_counters_are_missing():
    report = explained("rx_discards_phy: 123456\n")
    assert (report["verdict"], "rx_discards_phy" in render(report)) == ("incomplete", True)
    assert "Good:" not in render(report)


def test_a_heading_that_the_input_lacks_is_not_quoted():
    text = render(explained("State: Down\nPhysical state: Polling\n"))
    assert ":1: State: Down" in text and "CA '" not in text
