"""The reports that programs read: JSON with its schema, JUnit, CSV and Prometheus' text."""

import csv
import json
import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
import report_schema
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.host_lists import host_list
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports import terminal
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.marks import marks
from ClusterShell.NodeSet import NodeSet
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt
from support import lab
from support.ansible import ROOT
from support.reports import HOSTILE, came_back, failed_job, hostile, multiplied, sixteen, written
from support.runs import Site, waiver
from support.simulation import fault, report_on, validate, validate_fabric

pytestmark = pytest.mark.xdist_group("reports")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder of reports for each kind of run."""
    site = Site(tmp_path_factory.mktemp("site"))
    site.validate(fault("link_down", "su1-n1", rail=0), fault("slow_link", "su1-n3", rail=1))
    later = [fault("slow_link", rail=2), fault("unreachable", "su1-n3")]
    reports = {
        "history": site.validate(*later, waivers=[waiver("link")]),
        "again": came_back(tmp_path_factory.mktemp("again")),
        "healthy": validate(),
        "empty": report_on([]),
        "fabric": validate_fabric(fault("narrow_uplink", switch="spine1", port=1), fault("not_root")),
        "benchmark": sixteen(),
        "triage": failed_job(tmp_path_factory.mktemp("job")),
        "hostile": hostile(HOSTILE),
    }
    return {kind: written(tmp_path_factory.mktemp(kind), report) for kind, report in reports.items()}


@pytest.fixture(params=["history", "again", "healthy", "empty", "fabric", "benchmark", "triage", "hostile"])
def run(request, runs):
    return runs[request.param]


def document(folder):
    return json.loads((folder / "report.json").read_text())


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def cases(folder, suite):
    root = ElementTree.parse(folder / "junit.xml")
    found = root.iterfind(f".//testcase[@classname='SIMULATED.railcheck.{suite}']")
    return {case.get("name"): case[0].tag if len(case) else None for case in found}


def series(folder):
    """After promtool has accepted them."""
    lab.require("promtool", root=False)
    text = (folder / "report.prom").read_text("utf-8")
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=text.encode(), capture_output=True, check=False
    )
    assert (checked.returncode, checked.stderr) == (0, b"")
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {name: int(value) for name, value in pairs}


def test_the_published_schema_is_current():
    assert report_schema.PUBLISHED.read_text() == report_schema.current(), "run `make docs`"
    Draft202012Validator.check_schema(json.loads(report_schema.PUBLISHED.read_text()))


def test_a_report_fits_the_schema_and_has_no_key_beyond_it(run):
    schema = json.loads(report_schema.PUBLISHED.read_text())
    for record in (schema, *schema["$defs"].values()):
        record["additionalProperties"] = False
    Draft202012Validator(schema).validate(document(run))


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({"added_later": 1}, True),
        ({"format": 2}, False),
        ({"verdict": "fine"}, False),
        ({"findings": [{"check": "link.rate"}]}, False),
        ({"job": {}}, False),
    ],
)
def test_the_schema_refuses_damage_and_allows_new_keys(runs, change, valid):
    validator = Draft202012Validator(json.loads(report_schema.PUBLISHED.read_text()))
    assert validator.is_valid(document(runs["healthy"]) | change) is valid


def test_json_holds_the_whole_report_and_no_bare_infinity(runs, tmp_path):
    assert document(runs["benchmark"]) == json.loads(json.dumps(sixteen()))
    first, *rest = sixteen()["findings"]
    written(tmp_path, sixteen() | {"findings": [first | {"observed": float("-inf")}, *rest]})
    assert document(tmp_path)["findings"][0]["observed"] == "-Infinity"


def test_only_what_was_measured_and_good_is_marked_as_passing():
    unusual = {
        (node["host"], rail): mark
        for node, marked in zip(sixteen()["nodes"], marks(sixteen()), strict=True)
        for rail, mark in [("node", marked.node), *enumerate(marked.rails)]
        if mark != "pass"
    }
    assert unusual == {
        **dict.fromkeys([("su1-n3", 5), ("su1-n4", 0), ("su1-n6", 2), ("su1-n7", "node")], "fail"),
        **dict.fromkeys([("su2-n1", 6), ("su2-n1", "node")], "fail"),
        **{("su2-n4", rail): "unknown" for rail in ["node", *range(8)]},
        **{("su2-n5", rail): "partial" for rail in range(8)},
        ("su1-n8", 4): "unknown",
        ("su2-n2", 1): "warn",
        ("su2-n7", 3): "waived",
    }


def test_a_fault_that_was_waived_or_not_seen_again_is_no_pass(runs):
    mended, waived, unseen = marks(document(runs["history"]))
    assert (mended.rails[0], waived.rails[2], unseen.rails[1]) == ("pass", "waived", "unknown")
    assert cases(runs["history"], "nodes") == {"su1-n1": None, "su1-n2": "skipped", "su1-n3": "error"}


def test_junit_is_red_exactly_when_the_verdict_is_and_its_totals_add_up(run):
    root = ElementTree.parse(run / "junit.xml").getroot()
    for element in (root, *root):
        tags = Counter(each.tag for each in element.iter())
        totals = [int(element.get(name)) for name in ("tests", "failures", "errors", "skipped")]
        assert totals == [tags[tag] for tag in ("testcase", "failure", "error", "skipped")]
    red = int(root.get("failures")) + int(root.get("errors")) > 0
    assert red == (document(run)["verdict"] in ("fail", "incomplete"))


def test_junit_has_a_case_for_each_node_and_for_what_belongs_to_none(runs):
    assert cases(runs["benchmark"], "nodes") == {
        **dict.fromkeys(sixteen()["hosts"]),
        **dict.fromkeys(["su1-n3", "su1-n4", "su1-n6", "su1-n7", "su2-n1"], "failure"),
        **dict.fromkeys(["su1-n8", "su2-n2", "su2-n7"], "skipped"),
        "su2-n4": "error",
    }
    assert cases(runs["benchmark"], "not_checked") == {"the node": "error", "optics": "skipped"}
    assert list(cases(runs["fabric"], "fabric").values()) == ["failure"]
    assert "failure" not in cases(runs["fabric"], "nodes").values()


def test_findings_csv_has_every_finding_with_its_history_and_waiver(runs):
    *standing, waived = rows(runs["benchmark"] / "findings.csv")
    assert [row["id"] for row in standing] == [finding["id"] for finding in sixteen()["findings"]]
    assert [row["history"] for row in standing[:2]] == ["new", "open"]
    [rate] = (row for row in standing if row["check"] == "link.rate")
    assert [rate[key] for key in ("host", "rail", "expected", "observed")] == ["su1-n3", "5", "400", "200"]
    assert (waived["status"], waived["host"], waived["simulated"]) == ("waived", "su2-n7", "true")
    assert waived["waiver"].startswith("ada, until 2026-02-01")


def test_rails_csv_has_each_lane_and_blames_no_partner_of_a_slow_rail(runs):
    rails = {(row["host"], row["rail"]): row for row in rows(runs["benchmark"] / "rails.csv")}
    assert len(rails) == 15 * 8 + 1
    assert rails["su2-n4", ""]["status"] == "unknown"
    assert float(rails["su2-n2", "1"]["rx_dbm_2"]) == pytest.approx(-4.5, abs=0.1)
    assert rails["su2-n5", "0"]["rx_dbm_0"] == ""
    slow = {place for place, row in rails.items() if float(row["bandwidth_gbps"] or 400) < 350}
    assert slow - {("su1-n3", "5")} == {("su1-n6", "2")}


def test_promtool_accepts_the_metrics(run):
    assert series(run)[f'railcheck_verdict{{verdict="{document(run)["verdict"]}"}}'] == 1


def test_metrics_count_what_the_report_says(runs):
    expected = {
        'railcheck_verdict{verdict="pass"}': 0,
        "railcheck_simulated": 1,
        "railcheck_run_timestamp_seconds": 1768383000,
        'railcheck_diagnoses{status="fail"}': 5,
        'railcheck_rails{status="fail"}': 4,
        'railcheck_measured{part="nodes"}': 15,
        'railcheck_history_findings{change="fixed"}': 1,
        'railcheck_waivers{state="expired"}': 1,
        "railcheck_findings_waived": 1,
    }
    assert expected.items() <= series(runs["benchmark"]).items()


def test_every_report_says_that_a_fault_came_back(runs):
    folder, sentence = runs["again"], "this is the 2nd time, and the one before was last seen on 2026-03-02."
    report = document(folder)
    screen = " ".join(terminal.render(report, "").split())
    assert (screen.count(sentence), "1 new, 1 came back, 0 still open" in screen) == (1, True)
    for name in ("report.md", "junit.xml"):
        assert sentence in (folder / name).read_text()
    assert "Came back, for the 2nd time: su1-n2 mlx5_1" in (folder / "report.md").read_text()
    recurrence = {"occurrence": 2, "seen_before": "2026-03-02T06:00:00Z"}
    assert {each["host"]: each.get("recurrence") for each in report["history"]["new"]} == {
        "su1-n2": recurrence,
        "su1-n3": None,
    }
    found = [row for row in rows(folder / "findings.csv") if row["status"] == "fail"]
    assert {row["host"]: (row["came_back"], row["seen_before"]) for row in found} == {
        "su1-n2": ("1", recurrence["seen_before"]),
        "su1-n3": ("", ""),
    }
    metrics = series(folder)
    [(name, value)] = [each for each in metrics.items() if "diagnosis_occurrence" in each[0]]
    assert ('host="su1-n2"' in name, value, metrics["railcheck_findings_came_back"]) == (True, 2, 1)


def test_the_manual_names_every_metric(runs):
    names = {name.partition("{")[0] for kind in ("benchmark", "again") for name in series(runs[kind])}
    section = (ROOT / "docs/reference/metrics.md").read_text().split("\n## ")[1]
    assert names == set(re.findall(r"`(railcheck_\w+)`", section))


def test_the_number_of_series_is_bounded(tmp_path):
    diagnoses = [sixteen()["diagnoses"][0] | {"id": str(number)} for number in range(230)]
    found = series(written(tmp_path, sixteen() | {"diagnoses": diagnoses}))
    assert sum(name.startswith("railcheck_diagnosis_hosts") for name in found) == 200
    assert found["railcheck_diagnoses_omitted"] == 30


def test_every_file_names_every_node_of_a_larger_fleet(tmp_path):
    report = multiplied(sixteen(), 20, faulty_every=7)
    written(tmp_path, report)
    assert list(cases(tmp_path, "nodes")) == report["hosts"]
    assert {row["host"] for row in rows(tmp_path / "rails.csv")} == set(report["hosts"])


@pytest.mark.parametrize(
    "pattern",
    [
        "su[1-128]-n[01-32]",
        "su[1-6,8-20]-n[01-32],su7-n[01-04,06-32]",
        "login,n[1-300].example.com,n[1-9]",
        "a[1-3]b[1-9]c[1-20]",
    ],
)
def test_a_large_fleet_is_folded_to_the_same_hosts(pattern):
    folded = host_list(NodeSet(pattern))
    assert (set(NodeSet(folded)), len(folded)) == (set(NodeSet(pattern)), len(pattern))


def test_a_ragged_fleet_is_counted():
    ragged = [f"su{unit}-n{node}" for unit in range(1, 31) for node in range(1, unit + 1)]
    assert host_list(ragged) == "su1-n1, su2-n1, su2-n2 and 462 more"


def _in_terminal(folder):
    """A screen has room for few diagnoses, so each is given its own."""
    report = document(folder)
    screens = (terminal.render(report | {"diagnoses": [each]}, "") for each in report["diagnoses"])
    return " ".join(" ".join(screens).split())


def _in_markdown(folder):
    blocks = MarkdownIt("commonmark").parse((folder / "report.md").read_text("utf-8"))
    parts = [part for block in blocks for part in block.children or [block]]
    assert not {part.type for part in parts} & {"html_inline", "html_block", "link_open", "image", "em_open"}
    return "".join(part.content for part in parts)


def _in_junit(folder):
    root = ElementTree.parse(folder / "junit.xml").getroot()
    return " ".join(f"{each.get('message')} {each.text}" for each in root.iter())


@pytest.mark.parametrize("read", [_in_terminal, _in_markdown, _in_junit])
def test_a_serial_a_description_and_a_log_line_stay_text(runs, tmp_path, read):
    text = read(runs["hostile"])
    assert f"serial {HOSTILE}" in text
    assert f"{HOSTILE} switch" in text
    job = failed_job(tmp_path, f"[rank3]: RuntimeError: CUDA out of memory. {HOSTILE}\n")
    assert f"memory. {HOSTILE}" in read(written(tmp_path / "triage", job))


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t=", "\r="])
def test_no_cell_starts_a_formula(runs, tmp_path, start):
    text = json.dumps(document(runs["hostile"])).replace('"=1+1', json.dumps(f"{start}1+1")[:-1])
    written(tmp_path, json.loads(text))
    for name in ("findings.csv", "rails.csv"):
        cells = [cell for row in rows(tmp_path / name) for cell in row.values() if "é日本" in cell]
        assert f"'{start.replace(chr(9), ' ').replace(chr(13), ' ')}1+1;'{HOSTILE[5:]}" in cells
        parts = [part.lstrip() for cell in cells for part in cell.split(";")]
        assert not [part for part in parts if part.startswith(("=", "+", "-", "@"))]


def test_quotes_and_control_characters_break_no_file(tmp_path):
    name = 'a"b\\c\n\x00\x1b[2J\ud800\uffff{{x}}é'
    report = json.loads(json.dumps(sixteen()).replace("su1-n3", json.dumps(name)[1:-1]))
    written(tmp_path, report)
    shown = 'a"b\\c   [2J  {{x}}é'
    assert name in document(tmp_path)["hosts"]
    assert cases(tmp_path, "nodes")[shown] == "failure"
    assert shown in {row["host"] for row in rows(tmp_path / "rails.csv")}
    assert any(r'host="a\"b\\c   [2J  {{x}}é"' in each for each in series(tmp_path))
    assert shown in _in_markdown(tmp_path)
    assert shown in terminal.render(report, "")
