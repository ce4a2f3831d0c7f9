"""`railcheck review` on folders as people have them."""

import gzip
import json
import re
import shutil
import time
from typing import get_args, get_type_hints, is_typeddict

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._review.document import Review
from support.ansible import ROOT
from support.drill import NODE
from support.reviews import DAY, START, eventful_once, reviewed
from support.runs import Site
from support.simulation import fault

from railcheck._cli import main

pytestmark = pytest.mark.xdist_group("review")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return eventful_once(tmp_path_factory.getbasetemp()).folder.parent


@pytest.fixture
def here(kept, tmp_path, monkeypatch):
    runs = shutil.ignore_patterns("evidence", "waves")
    monkeypatch.chdir(shutil.copytree(kept, tmp_path / "copy", symlinks=True, ignore=runs))
    return tmp_path / "copy"


@pytest.fixture
def command(capsys):
    def run(*arguments, code=0):
        assert main(["review", *arguments]) == code
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in arguments else " ".join((out + err).split())

    return run


def counts(review):
    return {each["host"]: each["incidents"] for each in review["nodes"]}


def test_three_weeks_of_a_fleet(here, command):
    found = command("--json")
    assert list(counts(found).items()) == [(NODE, 2), ("su3-n18", 2), ("su3-s01", 0), ("su3-s02", 0)]
    assert found == json.loads((here / "fabric-runs/review/simulated.json").read_text())
    assert [len(each["repairs"]) for each in found["incidents"] if each["host"] == NODE] == [1, 1]
    [relapse], [repair], [optic] = found["did_not_last"], found["open_repairs"], found["fading_optics"]
    assert (relapse["done"], round(relapse["seconds_lasted"] / DAY)) == (
        ["Replace the optic at the node"],
        14,
    )
    assert (repair["host"], repair["waits_for_hands"]) == (NODE, True)
    assert (optic["host"], optic["readings"][-1]["dbm"]) == ("su3-s01", pytest.approx(-3.4, abs=0.1))
    # The run knows it too, although it was a repair that closed the finding.
    [again] = json.loads((here / "fabric-runs/latest/report.json").read_text())["history"]["new"]
    assert (again["host"], again["recurrence"]["occurrence"]) == (NODE, 2)
    screen = command()
    for words in (
        "SIMULATED 5 incidents (1 open, 1 held against no node)",
        "1 closed, 1 open, 1 did not last",
        "has fallen",
    ):
        assert words in screen


def test_a_fault_that_only_a_repair_saw_is_an_incident_of_its_node_days(here):
    for file in in_order(here)[1], *(here / "fabric-runs").glob("history-*"):
        file.unlink()
    found = reviewed(here)
    first = found["incidents"][0]
    assert (first["host"], first["state"], first["seconds_to_detect"]) == (NODE, "fixed", None)
    assert (found["totals"]["node_days"], found["totals"]["per_1000_node_days"]) == (
        4 * 18,
        round(5000 / 72, 3),
    )


def test_days(here, command):
    assert counts(command("--days", "6", "--json")) == {NODE: 1, "su3-n18": 1, "su3-s01": 0, "su3-s02": 0}
    assert reviewed(here, days=5, now=4e9)["since"] is None


@pytest.mark.parametrize("days", ["0", "-3", "nan", "a week"])
def test_days_that_make_no_sense(days, capsys):
    with pytest.raises(SystemExit):
        main(["review", "--days", days])
    assert "a whole number of days" in capsys.readouterr().err


def test_an_empty_folder_and_a_mistyped_one(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert command().startswith("Nothing has been recorded. Note: fabric-runs holds no summary")
    assert (command("--json")["nodes"], list(tmp_path.iterdir())) == ([], [])
    assert "--output-dir is fabric-rnus, which is no folder" in command("--output-dir", "fabric-rnus", code=2)


def test_a_rehearsal_is_never_mixed_with_real_nodes(here, command):
    real = here / "fabric-runs/summaries"
    real.mkdir()
    shutil.copy(in_order(here)[0], real)
    found = command("--json")
    assert (found["simulated"], found["incidents"], found["open_repairs"]) == (False, [], [])
    assert "The simulated history is left out" in command()
    assert len(command("--simulated", "--json")["incidents"]) == 5


def in_order(folder):
    files = (folder / "fabric-runs/summaries-simulated").glob("2*")
    return sorted(files, key=lambda file: json.loads(gzip.decompress(file.read_bytes()))["started"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x1f\x8b\x08", "cannot be read"),
        (gzip.compress(b'{"format": 2, "run": 5}'), "Expected `str`"),
        (gzip.compress(b'{"format": 3}'), "from a newer railcheck.fabric"),
        (None, "lacks the summaries of 1 run"),
    ],
    ids=["cut off", "edited", "newer", "lost"],
)
def test_a_summary_that_closed_a_fault_is_damaged(here, command, content, words):
    file = in_order(here)[3]
    file.write_bytes(content) if content else file.unlink()
    assert words in command(code=1)
    incidents = command("--json", code=1)["incidents"]
    assert [each["state"] for each in incidents if each["host"] == "su3-n18"] == ["unknown", "fixed"]


def test_what_only_pythons_json_reads_is_no_damage(here, command):
    file = in_order(here)[2]
    content = gzip.decompress(file.read_bytes()).replace(b'"observed":200', b'"observed":NaN')
    file.write_bytes(gzip.compress(content.replace(b"it runs at", rb"it runs \udc80 at")))
    assert counts(command("--json"))["su3-n18"] == 2


@pytest.mark.parametrize("line", ["{", "{}", '{"event": "closed"}', '{"event": "closed", "time": 1e99}'])
def test_a_damaged_journal_costs_only_its_own_repairs(here, command, line):
    with max((here / "fabric-repairs").glob("*/*.jsonl")).open("a") as file:
        file.write(line + "\n")
    found = command("--json", code=1)
    assert (NODE in found["unread"][0], len(found["incidents"])) == (True, 5)


def test_a_folder_that_cannot_be_written_is_still_reviewed(here, command):
    (here / "fabric-runs/review").touch()
    said = command(code=1)
    assert ("5 incidents" in said, "the page and the metrics were not written" in said) == (True, True)


def test_what_a_validation_sees_of_a_node_under_repair_is_no_new_fault(here):
    site = Site(here / "fabric-runs", nodes="su3-n[17-18],su3-s[01-02]")
    site.day = (time.time() - START) / DAY
    site.validate(fault("powered_off", NODE), sweep=True, days_later=0.1)
    assert counts(reviewed(here))[NODE] == 2


def test_what_the_first_release_stored(tmp_path, command):
    shutil.unpack_archive(ROOT / "tests/formats/format-1.tar.gz", tmp_path)
    runs, journals = tmp_path / "infiniband/fabric-runs", tmp_path / "repair/fabric-repairs"
    before = (runs / "history-simulated.json").read_bytes()
    found = command("--output-dir", str(runs), "--state-dir", str(journals), "--json")
    failing = {e["finding"]["id"] for e in json.loads(before)["open"] if e["finding"]["status"] == "fail"}
    assert {
        name for each in found["incidents"] if not each["repairs"] for name in each["findings"]
    } == failing
    assert (counts(found)[NODE], found["open_repairs"][0]["waits_for_hands"]) == (1, True)
    assert (found["totals"]["availability"], (runs / "history-simulated.json").read_bytes()) == (None, before)
    Site(runs, hardware="gb200").validate(days_later=310, sweep=True)
    states = {
        e["state"] for e in reviewed(runs.parent)["incidents"] if "link.rate:su1-n2:mlx5_1" in e["findings"]
    }
    assert states == {"fixed"}


def test_every_key_is_documented():
    def keys(hint):
        fields = get_type_hints(hint) if is_typeddict(hint) else {}
        return set(fields).union(
            *map(keys, [*(v for k, v in fields.items() if k != "ends"), *get_args(hint)])
        )

    assert keys(Review) <= {*re.findall(r"`(\w+)`", (ROOT / "docs/reference/outputs.md").read_text())}
