"""Jobs whose files vanish, and that share one record on the history host."""

import json

from ansible_collections.railcheck.fabric.plugins.module_utils._history import store
from ansible_collections.railcheck.fabric.plugins.plugin_utils._acceptance import copying
from support.acceptance import Handover, burn_in_left, statuses


def synchronise(site, after_each_round=lambda: None):
    def ask(steps, archive):
        sent = site.folder.with_suffix(".zip")
        sent.write_bytes(archive or b"")
        answer = store.run_module(
            None, {"folder": site.folder.with_name("host"), "steps": steps, "put": archive and sent}
        )
        after_each_round()
        return answer

    copying.synchronise(site.folder, ask)


def on_the_host(tmp_path):
    return json.loads((tmp_path / "host/acceptance/acceptance.json").read_text())


def test_the_next_job_goes_on_from_the_last_slice(tmp_path):
    site = Handover(tmp_path / "first")
    synchronise(site)
    site.start()
    site.do("checks", "node", "fabric", "burn_in")
    assert copying.has_news(site.folder)
    synchronise(site)
    assert not copying.has_news(site.folder)
    site.folder = tmp_path / "second"
    synchronise(site)
    assert burn_in_left(site.start()) == dict.fromkeys(site.hosts, 20)
    site.do("burn_in", "burn_in")
    synchronise(site)
    assert on_the_host(tmp_path)["verdict"] == "pass"


def test_a_job_that_overlaps_hides_no_failure_of_the_other(tmp_path):
    passing, failing = Handover(tmp_path / "one"), Handover(tmp_path / "other")
    passing.start()
    passing.everything()
    failing.now, failing.runs = passing.now, 1
    failing.start()
    failing.do("node", only=["su1-n2"], figures={"su1-n2": 400})
    verdicts = []

    def meanwhile():
        if copying.has_news(failing.folder):
            synchronise(failing)
        verdicts.append(on_the_host(tmp_path)["verdict"])

    synchronise(passing, meanwhile)
    assert ({*verdicts}, statuses(on_the_host(tmp_path))) == ({"fail"}, {"su1-n2": "rejected"})
