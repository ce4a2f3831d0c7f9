"""Output folders that share a history host, slices, and what is passed on to the next job."""

import base64
from datetime import datetime, timedelta, timezone

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._history import store
from ansible_collections.railcheck.fabric.plugins.module_utils._history.folder import write_file
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible import slices
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible.actions import artifact
from ansible_collections.railcheck.fabric.plugins.plugin_utils._ansible.fleet_state import days_to_keep
from ansible_collections.railcheck.fabric.plugins.plugin_utils._compliance import copies
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.errors import InputError
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.fabric.evidence import (
    no_memory,
    nothing_yet,
)
from ansible_collections.railcheck.fabric.plugins.plugin_utils._model.run_folder import RunFolder
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports import awx
from jinja2 import Template
from support.awx import TEMPLATES
from support.runs import Site
from support.simulation import fault, validate

SEEN = "last-seen/n1.json"


def ask(folder, **options):
    usual = {name: option.get("default") for name, option in store.ARGUMENT_SPEC.items()}
    return store.run_module(None, usual | options | {"folder": folder.parent / "host"})


def take(folder):
    with copies.opened(folder) as shared:
        answer = ask(folder, get=copies.MEMORY)
        copies.take(folder, base64.b64decode(answer["archive"]), answer["summaries"], shared)


def fetch(folder):
    take(folder)
    return (folder / SEEN).read_bytes()


def keep(folder, run, seen=None, **options):
    write_file(folder / run / "run.json", b"{}")
    if seen:
        write_file(folder / SEEN, seen)
    with copies.opened(folder) as shared:
        write_file(folder / "sent.zip", copies.news(folder, run, shared))
        assert ask(folder, put=folder / "sent.zip", run=run, link="latest", **options) == {"changed": False}


def test_a_fetch_spares_what_a_run_in_the_same_folder_has_not_sent_yet(tmp_path):
    here = tmp_path / "here"
    keep(here, "first", b"before the repair")
    write_file(here / SEEN, b"after the repair")
    assert fetch(here) == b"after the repair"
    keep(here, "second")
    assert fetch(tmp_path / "elsewhere") == b"after the repair"


def test_a_folder_that_is_used_again_undoes_no_later_run(tmp_path):
    here, elsewhere = tmp_path / "here", tmp_path / "elsewhere"
    keep(here, "first", b"old")
    keep(elsewhere, "second", b"new")
    keep(here, "first")
    assert (fetch(here), ask(here, get=[])["latest"]) == (b"new", "second")


def test_old_slices_are_not_joined_however_whole(tmp_path):
    part = RunFolder.create(tmp_path, {"n1": {}}, "nightly")
    yesterday = datetime.now(timezone.utc) - timedelta(days=1)
    part.save("run", part.plan() | {"started": f"{yesterday:%Y-%m-%dT%H:%M:%SZ}"})
    with pytest.raises(InputError, match="more than six hours old"):
        slices.join(tmp_path, "nightly", 1, ["n1"])


def test_a_slice_that_died_costs_the_others_no_memory():
    memory = no_memory() | {"rails": {"n1": {}}}
    whole = slices._fabric([nothing_yet(0), nothing_yet(7, memory)])
    assert (whole["time"], whole["last_seen"]) == (7, memory)


def test_a_workflow_whose_slices_all_died_judges_no_earlier_run(tmp_path):
    name = TEMPLATES["railcheck judge slices"]["extra_vars"]["fabric_slice_set"]
    with pytest.raises(InputError, match="INCOMPLETE: no slice"):
        slices.join(tmp_path, name, None, ["n1"])


def test_an_artifact_holds_no_template():
    data = artifact({"outcome": {"parts": ["{{ 6 * 7 }} {{{% if x %} {# é"]}})["ansible_stats"]["data"]
    [text] = data["outcome"]["parts"]
    assert Template(text).render() == text == "{ { 6 * 7 }} { { { % if x %} { # é"


def test_the_node_to_repair_is_one_that_answers():
    report = validate(fault("link_down", "su1-n1", rail=0), fault("link_down", rail=1), nodes="su1-n[1-3]")
    report["nodes"][0]["read"] = False
    assert awx.artifacts(report, "")["fabric_node_to_repair"] == "su1-n2"


@pytest.mark.parametrize(
    ("given", "simulated", "check_mode", "days"),
    [
        ({}, False, False, 30),
        ({}, False, True, 0),
        ({}, True, False, 0),
        ({"fabric_keep_days": 30}, True, False, 30),
    ],
)
def test_only_a_real_run_with_the_sites_settings_prunes(given, simulated, check_mode, days):
    assert days_to_keep(given, 30, simulated, check_mode) == days


def test_a_rehearsal_does_not_become_the_latest_of_a_real_fleet(tmp_path):
    here = tmp_path / "here"
    keep(here, "real")
    (tmp_path / "host/history.json").write_text("{}")
    keep(here, "rehearsal", simulated=True)
    assert (tmp_path / "host/latest").resolve().name == "real"


DOWN = {n: fault("link_down", f"su1-n{n}", rail=0) for n in (1, 2, 3)}


def fetched(site):
    take(site.folder)
    return site


@pytest.fixture
def begin(tmp_path):
    def on_day(day):
        site = Site(tmp_path / f"job{day}")
        site.day = day
        return fetched(site)

    return on_day


def finish(site, *faults, only=None):
    report = site.validate(*faults, only=only)
    keep(site.folder, "run")
    return report


def still_open(site):
    return sorted({each["finding"]["host"] for each in site.state()["open"]})


def test_runs_that_overlap_keep_each_others_findings(begin):
    finish(begin(0), DOWN[1], only=["su1-n1"])
    mending, finding, late = begin(3), begin(2), begin(1)
    finish(mending, only=["su1-n1"])
    finish(finding, DOWN[2], only=["su1-n2"])
    finish(late, DOWN[3], only=["su1-n3"])
    history = finish(begin(4), only=["su1-n1"])["history"]
    assert sorted({each["host"] for each in history["open"]}) == ["su1-n2", "su1-n3"]
    assert (history["fixed"], history["since"]) == ([], "2026-03-05T06:00:00Z")


def test_an_older_run_does_not_close_what_a_newer_one_has_seen(begin):
    finish(begin(0), DOWN[1])
    older, newer = begin(1), begin(2)
    finish(newer, DOWN[1])
    finish(older)
    assert still_open(begin(3)) == ["su1-n1"]


def test_findings_that_were_not_sent_outlive_the_next_fetch(begin):
    unsent, other = begin(1), begin(2)
    unsent.validate(DOWN[1], only=["su1-n1"])
    finish(other, DOWN[2], only=["su1-n2"])
    keep(fetched(unsent).folder, "run")
    assert still_open(begin(3)) == ["su1-n1", "su1-n2"]


def test_a_damaged_copy_is_named_and_replaces_no_findings(begin, tmp_path):
    site = begin(0)
    site.validate(DOWN[1])
    (tmp_path / "host").mkdir()
    (tmp_path / "host/history-simulated.json").write_text('{"format":1}')
    with pytest.raises(InputError, match=r"history-simulated\.json is damaged"):
        fetched(site)
    assert still_open(site) == ["su1-n1"]
