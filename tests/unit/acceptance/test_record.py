"""The acceptance record over several runs."""

import json

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._machine import LocalMachine
from ansible_collections.railcheck.fabric.plugins.module_utils._probe import Probe
from ansible_collections.railcheck.fabric.plugins.module_utils._tools.system import read_host
from ansible_collections.railcheck.fabric.plugins.plugin_utils._acceptance import keeping
from ansible_collections.railcheck.fabric.plugins.plugin_utils._acceptance.document import Record
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.errors import InputError
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.files import damage, write_file
from support.acceptance import Handover, burn_in_left, outcome_of, statuses
from support.runs import waiver
from support.simulation import fault

N2 = "su1-n2"
BAD_OPTIC = fault("degraded_optic", rail=5)
BAD_UPLINK = {"kind": "narrow_uplink", "switch": "su1-l0", "port": 33}


@pytest.fixture
def site(tmp_path):
    site = Handover(tmp_path)
    site.start()
    return site


@pytest.fixture
def accepted(site):
    assert site.everything()["verdict"] == "pass"
    return site


def node(record, host=N2):
    return next(each for each in record["nodes"] if each["host"] == host)


def states(record):
    return [item["state"] for item in record["punch_list"]]


def rail(facts, name="mlx5_5"):
    return next(port for port in facts[N2]["ports"] if port["name"] == name)


def test_it_passes_only_with_the_last_slice_of_the_last_node(site):
    records = [site.do(stage) for stage in ("checks", "node", "fabric", "burn_in", "burn_in")]
    assert {record["verdict"] for record in records} == {"incomplete"}
    assert burn_in_left(records[-1]) == dict.fromkeys(site.hosts, 10)
    record = site.do("burn_in", only=site.hosts[1:])
    assert (record["verdict"], keeping.open_nodes(record)) == ("incomplete", ["su1-n1"])
    record = site.do("burn_in", only=["su1-n1"])
    saved = json.loads((site.folder / "acceptance/acceptance.json").read_text())
    assert (saved, damage(saved, Record)) == (record, None)
    assert saved["headline"].startswith("SIMULATED PASS: 4 of 4 nodes accepted")


def test_every_part_has_its_serial_number_and_every_optic_its_far_end(site):
    parts = node(site.do("checks"))["parts"]
    assert [part["kind"] for part in parts] == ["chassis", *["gpu"] * 8, *["nic", "optic"] * 8]
    assert len({part["serial"] for part in parts} - {None}) == 25
    assert parts[-1]["far_end"] == "su1-l7 port 2 (cage 1/2)"


def test_a_retest_changes_only_its_nodes(site):
    site.do("checks", outcome=outcome_of(BAD_OPTIC))
    before = site.everything(only=[host for host in site.hosts if host != N2])
    assert (before["verdict"], statuses(before), states(before)) == ("fail", {N2: "rejected"}, ["open"])
    site.start()
    after = site.everything(only=[N2])
    assert (after["verdict"], states(after), node(after)["faults"]) == ("pass", ["closed"], [1])
    assert node(after, "su1-n1") == node(before, "su1-n1")


def test_a_retest_that_measures_nothing_lifts_no_rejection(site):
    site.do("node", figures={N2: 400})
    site.start()
    record = site.do("node", figures={N2: None})
    assert (node(record)["status"], states(record)) == ("rejected", ["open"])
    assert record["punch_list"][0]["evidence"] == [
        "GEMM on each GPU: 400 TFLOPS, expected at least 600 TFLOPS"
    ]


def test_a_fault_in_the_burn_in_is_dated_and_needs_a_whole_new_one(site):
    site.do("checks", "node", "fabric", "burn_in", "burn_in")
    [item] = site.do("burn_in", outcome=outcome_of(BAD_OPTIC))["punch_list"]
    assert (item["burn_in_minutes"], item["slice"], item["first_seen"]) == (
        [20, 30],
        2,
        "2026-03-01T07:01:00Z",
    )
    site.start()
    record = site.do("checks", "node", "fabric", "burn_in", "burn_in", only=[N2])
    assert (statuses(record), burn_in_left(record)[N2]) == ({N2: "rejected"}, 10)
    assert site.do("burn_in", only=[N2])["verdict"] == "pass"


def test_a_slice_that_was_not_measured_adds_nothing_and_is_never_the_last(accepted):
    record = accepted.do("burn_in", figures={N2: None})
    assert (statuses(record), burn_in_left(record)[N2]) == ({N2: "untested"}, 10)
    assert accepted.do("burn_in", only=[N2])["verdict"] == "pass"


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (lambda facts: rail(facts)["optics"].update(serial="B"), "the optic of mlx5_5 was replaced"),
        (lambda facts: rail(facts).update(serial="B"), "the NIC of mlx5_5 was replaced"),
        (lambda facts: facts[N2]["gpus"][3].update(serial="B"), "GPU3 was replaced"),
        (lambda facts: facts[N2]["gpus"][3].update(serial=None, uuid="B"), "GPU3 was replaced"),
        (lambda facts: facts[N2]["host"].update(serial="B"), "the chassis was replaced"),
    ],
)
def test_a_replaced_part_voids_what_its_node_has_passed(accepted, edit, change):
    accepted.start()
    record = accepted.do("checks", outcome=outcome_of(edit=edit))
    [seen] = node(record)["changes"]
    assert (seen["change"].partition(":")[0], seen["voided_minutes"]) == (change, 30)
    assert (statuses(record), burn_in_left(record)[N2]) == ({N2: "untested"}, 30)
    assert accepted.everything(outcome=outcome_of(edit=edit), only=[N2])["verdict"] == "pass"


def test_a_part_that_is_not_read_is_not_replaced_and_hides_no_replacement(accepted):
    def unread(facts):
        rail(facts).update(optics=None, serial=None)
        facts[N2]["host"]["serial"] = None
        del facts[N2]["gpus"][0]
        for index, gpu in enumerate(facts[N2]["gpus"]):
            gpu.update(index=index, serial="N/A")

    before = node(accepted.do("checks"))["parts"]
    accepted.do("checks", outcome=outcome_of(edit=unread))
    record = accepted.do("checks")
    assert (statuses(record), node(record)["parts"], node(record)["changes"]) == ({}, before, [])
    accepted.do("checks", outcome=outcome_of(edit=unread))
    record = accepted.do(
        "checks", outcome=outcome_of(edit=lambda facts: rail(facts)["optics"].update(serial="B"))
    )
    assert node(record)["burn_in_minutes"] == 0


def test_a_part_that_is_replaced_between_slices_starts_the_burn_in_again(site):
    site.do("checks", "node", "fabric", "burn_in", "burn_in")
    record = site.do(
        "burn_in", outcome=outcome_of(edit=lambda facts: rail(facts)["optics"].update(serial="B"))
    )
    assert (statuses(record), node(record)["burn_in_minutes"]) == ({N2: "untested"}, 10)


@pytest.mark.parametrize(
    ("terms", "reopened"),
    [
        ({"gemm": 500}, []),
        ({"gemm": 620}, []),
        ({"gemm": 640}, [N2]),
        ({"temperature": 79}, [N2]),
        ({"gemm": None}, ["su1-n1", N2, "su1-n3", "su1-n4"]),
        ({"minutes": 40}, ["su1-n1", N2, "su1-n3", "su1-n4"]),
    ],
)
def test_nobody_stays_accepted_on_criteria_that_no_longer_hold(site, terms, reopened):
    site.do("checks", "fabric")
    site.do("node", figures={N2: 630})
    site.do("burn_in", figures={N2: 80})
    assert site.do("burn_in", "burn_in")["verdict"] == "pass"
    record = site.start(**terms)
    assert (keeping.open_nodes(record), record["verdict"]) == (reopened, "incomplete" if reopened else "pass")
    assert site.start()["verdict"] == "pass"


def test_slices_under_a_looser_limit_do_not_count_towards_a_stricter_one(site):
    site.do("burn_in", "burn_in", figures={N2: 80})
    site.start(temperature=79)
    assert burn_in_left(site.do("burn_in")) == dict.fromkeys(site.hosts, 0) | {N2: 20}


def test_without_a_burn_in_the_record_says_so_and_a_failed_one_still_counts(site):
    site.start(minutes=0)
    assert (
        "PASS: 4 of 4 nodes accepted; no burn-in is required"
        in site.do("checks", "node", "fabric")["headline"]
    )
    site.start()
    site.do("burn_in", figures={N2: 95})
    assert statuses(site.start(minutes=0)) == {N2: "rejected"}


@pytest.mark.parametrize("planted", [BAD_OPTIC, BAD_UPLINK], ids=["on a node", "between switches"])
@pytest.mark.parametrize("ends", ["by its date", "by being taken back"])
def test_what_rests_on_a_waiver_opens_again_when_that_ends(site, planted, ends):
    waivers = [waiver(family) for family in ("link", "switch", "optics", "counters", "topology")]
    site.start(waivers=waivers)
    record = site.everything(outcome=outcome_of(planted))
    assert (record["verdict"], any(each["findings"] for each in record["waivers"])) == ("pass", True)
    site.start(waivers=waivers if ends == "by its date" else (), days_later=40 * (ends == "by its date"))
    assert site.do("node", only=["su1-n1"])["verdict"] in ("fail", "incomplete")


def test_a_fault_between_switches_fails_the_record_and_rejects_no_node(site):
    record = site.everything(outcome=outcome_of(BAD_UPLINK))
    assert (record["verdict"], statuses(record), states(record)) == ("fail", {}, ["open"])
    site.start()
    assert site.do("checks", only=[N2])["verdict"] == "pass"


def test_an_uplink_that_failed_under_load_closes_only_under_load(site):
    site.do("checks", "node", "fabric")
    site.do("burn_in", outcome=outcome_of(BAD_UPLINK))
    record = site.do(*["burn_in"] * 3)
    assert (record["verdict"], {*burn_in_left(record).values()}) == ("fail", {0})
    record = site.start()
    assert (keeping.open_nodes(record), {*burn_in_left(record).values()}) == (site.hosts, {30})
    assert site.everything(idle=["su1-l0"])["verdict"] == "fail"
    assert site.everything()["verdict"] == "pass"


def test_a_link_that_any_run_has_loaded_is_not_listed(site):
    assert len(site.do("burn_in", idle=["su1-l0", "su1-l1"])["links"]["not_loaded"]) == 4
    assert site.do("burn_in", idle=["su1-l1", "su1-l2"])["links"]["not_loaded"] == [
        "spine1 port 2 to su1-l1 port 33",
        "spine2 port 2 to su1-l1 port 34",
    ]


def test_a_node_leaves_the_record_only_when_it_is_withdrawn(site):
    site.everything(outcome=outcome_of(BAD_OPTIC))
    others = [host for host in site.hosts if host != N2]
    assert site.start(fleet=others)["verdict"] == "fail"
    (site.folder / "acceptance/withdrawn.txt").write_text("su1-n[2-3]  # Sent back\n")
    record = site.start(fleet=others)
    assert (record["verdict"], record["withdrawn"], len(record["nodes"])) == ("pass", [N2], 3)
    assert site.start()["verdict"] == "fail"


def test_a_rehearsal_never_speaks_for_real_nodes(accepted):
    real = accepted.start(simulated=False)
    assert (real["simulated"], len(statuses(real))) == (False, 4)
    accepted.start()
    accepted.everything()
    files = [accepted.folder / f"acceptance/{name}.json" for name in ("acceptance", "simulated")]
    assert [json.loads(file.read_text())["headline"].partition(":")[0] for file in files] == [
        "INCOMPLETE",
        "SIMULATED PASS",
    ]


def test_steps_count_once_and_in_the_order_of_their_times(site):
    old_run, good = site.run, site.step("node")
    piece = site.step("burn_in")
    site.start(gemm=650)
    site.do("node", figures={N2: 400})
    for step in (good, piece, piece, site.step("checks")):
        record = keeping.merge(site.folder, old_run, step)
    assert (node(record)["status"], node(record)["burn_in_minutes"]) == ("rejected", 10)
    assert record["criteria"][1]["limit"] == 650


def test_the_two_files_are_made_again_but_a_damaged_step_is_not_skipped(accepted):
    folder = accepted.folder / "acceptance"
    (folder / "acceptance.json").write_text("{")
    (folder / "steps-simulated/.0123.partial").write_text("{")
    assert accepted.start()["verdict"] == "pass"
    [step] = folder.glob("steps-simulated/*-node.json.gz")
    step.write_bytes(step.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{step.name} cannot be read"):
        accepted.start()
    step.unlink()
    assert accepted.start()["verdict"] == "incomplete"


def test_a_fault_that_comes_back_gets_a_row_of_its_own(site):
    faulty = outcome_of(BAD_OPTIC)
    for outcome in (faulty, faulty, site.healthy):
        site.do("checks", outcome=outcome)
    assert states(site.do("checks", outcome=faulty)) == ["closed", "open"]


@pytest.mark.parametrize(
    ("product", "chassis", "serial"),
    [
        ("1660224000123", "C1", "1660224000123"),
        ("To Be Filled By O.E.M.", "C1", "C1"),
        ("0123456789", "Default string", None),
        ("Not Specified", "0000000", None),
    ],
)
def test_a_placeholder_is_no_serial_number(tmp_path, product, chassis, serial):
    for name, text in (("product", product), ("chassis", chassis)):
        write_file(tmp_path / f"sys/class/dmi/id/{name}_serial", f"{text}\n".encode())
    assert read_host(Probe(LocalMachine(str(tmp_path)), 5))["serial"] == serial
