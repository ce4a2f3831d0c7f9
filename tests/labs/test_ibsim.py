"""The playbook against real ibsim, OpenSM and infiniband-diags. No adapter's description has a host name."""

import json
import re

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._routes import Routes
from ansible_collections.railcheck.fabric.plugins.module_utils._tools import diags, ibnetdiscover, sminfo
from support import ibsim_hosts
from support.ansible import playbook
from support.ibsim_lab import End, Fabric
from support.simulation import places

RAIL = ("su2-n02 mlx5_1", "su2-l1 port 2")
LEAF_PORT, UPLINK = End("su2-l1", 2), End("su2-l1", 34)


@pytest.fixture
def fabric(tmp_path):
    with Fabric(tmp_path / "lab", nodes=6, rails=2, nodes_per_leaf=3) as running:
        running.log = running.start_manager()
        ibsim_hosts.inventory(running)
        yield running


def validate(fabric, name="validate_fabric", **variables):
    variables = {"fabric_sample_seconds": 1, "fabric_opensm_log": fabric.log, **variables}
    return playbook(fabric.folder.parent, name, "-i", ibsim_hosts.inventory(fabric), **variables)


def test_the_healthy_fabric_passes_and_nothing_is_cleared_or_changed(fabric):
    for name in ("SymbolErrorCounter", "LinkDownedCounter", "PortXmitWait", "PortXmitData"):
        for end in (LEAF_PORT, fabric.peer(LEAF_PORT), UPLINK):
            fabric.set_counter(end, name, 7)

    def state():
        errors = fabric.run("ibqueryerrors", "--skip-sl", "--threshold-file", "/dev/null")
        return errors, fabric.run("iblinkinfo", "-l"), re.sub(r"count \d+", "", fabric.run("sminfo"))

    before = state()
    report = validate(fabric).report
    assert (report["verdict"], report["simulated"]) == ("pass", False), report["headline"]
    assert (report["measured"]["switches"], report["measured"]["links"]) == (6, 20)
    assert {"subnet.manager", "subnet.flaps", "switch.errors", "topology.rail_alignment"} <= report[
        "passed"
    ].keys()
    assert sum(line.startswith("ibnetdiscover") for line in fabric.commands()) == 1
    assert state() == before

    # A slow link and a port without counters bring in the commands that a healthy fabric does not need.
    fabric.narrow(UPLINK, 2)
    fabric.silence(End("su1-n03-mlx5_0", 1), attribute="0x1d")
    before = state()
    validate(fabric)
    assert state() == before
    assert before[0].count("[SymbolErrorCounter == 7] [LinkDownedCounter == 7]") >= 3
    assert {re.sub(r" -C \w+ -P 1|(?<= )\d+", "", line).strip() for line in fabric.commands()} == {
        "ibnetdiscover",
        "iblinkinfo -l",
        "ibqueryerrors --skip-sl --counters",
        "ibqueryerrors --skip-sl --threshold-file /dev/null",
        "perfquery -x",
        "saquery -s",
        "sminfo",
        "smpquery portinfo",
        "smpquery portinfoextended",
    }
    # A further number would be a reset mask for perfquery, and a new state for sminfo.
    numbers = {(words[0], sum(map(str.isdigit, words[5:]))) for words in map(str.split, fabric.commands())}
    assert {pair for pair in numbers if pair[1]} <= {("perfquery", 2), ("smpquery", 2), ("sminfo", 1)}


def test_faults_of_each_kind_are_found_at_their_ports_on_a_first_run(fabric):
    fabric.narrow(End("su1-l1", 1), 2)
    fabric.keep_rising(End("su2-l0", 3))
    fabric.unlink(End("su1-l1", 2))
    fabric.slow(End("su2-l0", 34), 25)
    fabric.unlink(UPLINK)
    fabric.swap(End("su2-l0", 2), LEAF_PORT)
    fabric.silence(fabric.peer(End("su1-l0", 3)))
    run = validate(fabric)
    assert run.code == 2
    assert {*places(run.report)} == {
        ("fail", "port_configured_slow", "su1-n01 mlx5_1", "su1-l1 port 1"),
        ("fail", "link_errors", "su2-n03 mlx5_0", "su2-l0 port 3"),
        ("fail", "link_down", "su1-n02 mlx5_1", "su1-l1 port 2"),
        ("fail", "port_configured_slow", "su2-l0 port 34", "spine2 port 3"),
        ("fail", "uplink_missing", "su2-l1 port 34"),
        ("fail", "swapped_cables", "su2-n02 mlx5_0", "su2-l1 port 2", "su2-n02 mlx5_1", "su2-l0 port 2"),
        ("fail", "silent_adapter", "su1-n03 mlx5_0", "su1-l0 port 3"),
    }


def test_a_manager_that_has_stopped(fabric):
    fabric.stop_manager()
    assert places(validate(fabric).report) == [("fail", "no_subnet_manager")]


def test_a_discovered_plan_and_a_saved_topology_show_a_moved_cable(fabric, tmp_path):
    discovery = validate(fabric, "discover_fabric")
    plan = (discovery.latest / "discovered/cable_plan.csv").resolve()
    assert "su2-n02,mlx5_1,su2-l1,2,,\n" in plan.read_text()
    adapter = fabric.peer(LEAF_PORT)
    fabric.unlink(LEAF_PORT)
    fabric.link(adapter, End("su2-l1", 20))
    (tmp_path / "saved.topo").write_text(fabric.run("ibnetdiscover"))
    swept = len(fabric.commands())

    run = validate(fabric, fabric_cable_plan=plan, fabric_topology_file="saved.topo")
    assert places(run.report) == [("warn", "moved_cable", RAIL[0], "su2-l1 port 20")], run.output
    assert len(fabric.commands()) == swept


def test_a_standby_manager_is_no_second_master_and_real_log_lines_are_read(fabric):
    fabric.start_manager("su2-n01", priority=5, until="Entering STANDBY")
    fabric.unlink(LEAF_PORT)
    fabric.relink(LEAF_PORT)
    run = validate(fabric)
    assert run.report["verdict"] == "pass", run.output
    evidence = json.loads((run.latest / "fabric.json").read_text())
    assert [manager["state"] for manager in evidence["subnets"][0]["managers"]] == ["master", "standby"]
    # Where two of the manager's threads log at once, one event is left with only its LID.
    named = {e["guid"] or e["lid"] for e in evidence["events"] if e["kind"] == "link_change"}
    assert named - {fabric.lids()["su2-l1"]} == {fabric.guids["su2-l1"]}


def test_rails_that_are_separate_subnets_are_each_swept(tmp_path):
    with Fabric(tmp_path / "lab", nodes=3, rails=2, nodes_per_leaf=3, spines=0) as fabric:
        fabric.log = fabric.start_manager(rail=0)
        run = validate(fabric)
    summaries = [diagnosis["summary"] for diagnosis in run.report["diagnoses"]]
    assert summaries == ["No subnet manager: the subnet of su1-l1", "Not measured"], run.output
    assert run.report["measured"]["links"] == 6


def test_directed_routes_reach_every_port_and_the_manager(fabric):
    subnet = ibnetdiscover.parse(fabric.run("ibnetdiscover"))
    routes = Routes(subnet)
    for port in subnet["ports"]:
        answer = fabric.run("smpquery", "-D", "nodeinfo", routes.to(port))
        assert diags.fields(answer)["Guid"] == port["node_guid"]
    master = sminfo.parse(fabric.run("sminfo"))
    route = next(routes.to(port) for port in subnet["ports"] if port["lid"] == master["lid"])
    assert sminfo.parse(fabric.run("sminfo", "-D", route)) == master | {"lid": None}
