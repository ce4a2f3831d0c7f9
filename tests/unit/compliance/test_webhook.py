import json

from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.announce import announce
from support.http import serving
from support.runs import Site
from support.simulation import fault

SLOW = fault("slow_link", rail=0)


def tell(site, url, *faults):
    report = site.validate(*faults)
    return announce(site.run, report, f"{url}/s3cret")


def test_it_is_told_only_of_changes(tmp_path):
    site = Site(tmp_path)
    with serving(lambda _: {}) as (url, requests):
        for faults in ([], [SLOW], [SLOW], [], []):
            assert tell(site, url, *faults) is None
    told = [json.loads(request.body) for request in requests]
    assert [(each["verdict"], each["counts"]) for each in told] == [
        ("fail", {"new": 1, "open": 1, "closed": 0}),
        ("pass", {"new": 0, "open": 0, "closed": 1}),
    ]
    assert told[0]["new"][0]["host"] == "su1-n2"
    assert told[0]["text"].startswith("SIMULATED FAIL")


def test_a_post_that_did_not_arrive_is_made_up_for(tmp_path):
    site = Site(tmp_path)
    with serving(lambda _: (503, {})) as (url, _):
        assert tell(site, url, SLOW) == "it answered HTTP 503"
    with serving(lambda _: {}) as (url, requests):
        tell(site, url, SLOW)
    assert json.loads(requests[0].body)["counts"]["new"] == 1


def test_a_run_with_another_inventory_closes_nothing(tmp_path):
    site = Site(tmp_path)
    with serving(lambda _: {}) as (url, requests):
        tell(site, url, SLOW)
        report = site.validate(only=["su1-n1"], inventory=["su1-n1"])
        announce(site.run, report, url)
        tell(site, url, SLOW)
    assert len(requests) == 1


def test_only_a_teams_workflow_gets_a_card_beside_the_usual_keys(tmp_path):
    site = Site(tmp_path)
    with serving(lambda _: (202, {})) as (url, requests):
        tell(site, f"{url}/powerautomate/automations/direct/workflows/0a1b/triggers/manual/paths", SLOW)
        tell(site, f"{url}/services/T0/B0")
    teams, other = (json.loads(request.body) for request in requests)
    assert {*other} == {"format", "text", "verdict", "simulated", "run", "counts", "new", "closed"}
    assert {*teams} == {*other, "type", "attachments"}
    [attached] = teams["attachments"]
    assert (teams["type"], attached["contentType"], attached["content"]["type"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
        "AdaptiveCard",
    )
    assert attached["content"]["body"][0]["inlines"][0]["text"].endswith(" 1 new, 0 closed.")
