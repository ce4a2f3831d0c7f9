"""The check that architecture.md prints, with no other edit, from a validation to a repair."""

import re
import sys

import pytest
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node import causes, checks, registry
from ansible_collections.railcheck.fabric.plugins.plugin_utils._node.cause import Cause
from support.ansible import ROOT
from support.drill import Drill
from support.runs import Site, tracked
from support.simulation import cluster, fault, places

HOST, FINDING = "su1-n2", "link.recall:su1-n2:mlx5_5"


@pytest.fixture
def example(tmp_path):
    """As a new file among the checks. Returns what takes it away again."""
    page = (ROOT / "docs/development/architecture.md").read_text()
    (tmp_path / "new").mkdir()
    (tmp_path / "new/recall.py").write_text(
        re.search(r"### Adding a check.*?```python\n(.*?)```", page, re.S)[1]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "__path__", [*checks.__path__, str(tmp_path / "new")])
        registry.register_all(checks.__name__, checks.__path__)

    def remove():
        registry.CHECKS.pop("link.recall", None)
        causes.CAUSES.pop("recalled_optic", None)
        sys.modules.pop(f"{checks.__name__}.recall", None)

    yield remove
    remove()


def with_a_new_optic(site):
    simulated = cluster(**site.shape)
    simulated.node(HOST).rail(5).optic.serial = "MT2650NEW0001"
    return simulated


def test_the_reports_have_it_with_its_advice_and_both_ends(example, tmp_path):
    report = Site(tmp_path).validate(sweep=True)
    assert places(report) == [("fail", "recalled_optic", "su1-n2 mlx5_5", "su1-l5 port 2")]
    for name in ("report.json", "report.md", "report.html", "junit.xml"):
        text = (tmp_path / "latest" / name).read_text()
        assert "Recalled optic" in text, name
        assert "replace the optic at this end" in text, name


def test_a_vaguer_finding_on_the_same_link_does_not_hide_its_cause(example, tmp_path):
    report = Site(tmp_path).validate(fault("counter", HOST, rail=5, name="symbol_error", per_second=20))
    [diagnosis] = report["diagnoses"]
    assert (diagnosis["cause"], len(diagnosis["findings"])) == ("recalled_optic", 2)


def test_the_history_keeps_it_open_until_the_optic_is_read_and_good(example, tmp_path):
    site = Site(tmp_path)
    assert tracked(site.validate()) == ({FINDING}, set(), set())
    assert tracked(site.validate()) == (set(), {FINDING}, set())
    assert FINDING in tracked(site.validate(fault("broken_tool", HOST, tool="mlxlink")))[1]
    assert FINDING in tracked(site.validate(simulated=with_a_new_optic(site)))[2]
    assert site.open_findings() == {}


def test_a_repair_replaces_the_optic_first(example, tmp_path):
    drill = Drill(tmp_path, shape=[{"nodes": "su3-n[16-19]", "busy": False}])
    order = drill.run()["order"]
    assert (order["action"], order["port"]) == ("replace_host_optic", "mlx5_5")
    drill.hands("replace_host_optic", rail=5)
    outcome = drill.run(step_done=order["id"])
    assert (outcome["outcome"], outcome["parts"], drill.reason()) == ("done", ["the host-side optic"], None)


def test_a_release_without_the_check_reports_its_finding_for_a_month(example, tmp_path):
    site = Site(tmp_path)
    site.validate()
    example()
    report = site.validate()
    assert (tracked(report), site.open_findings()) == ((set(), {FINDING}, set()), {FINDING: "fail"})
    site.validate(days_later=31)
    assert site.open_findings() == {}


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("link.rate", {}),
        ("lnk.new", {}),
        ("link.new", {"needs": ["optic"]}),
        ("link.new", {"causes": [Cause("link_down", "Another title", "host", "Another step.")]}),
    ],
)
def test_a_mistaken_declaration_is_refused(name, given):
    with pytest.raises(ValueError, match=r"new name|not a source|another cause"):
        registry.check(name, on="rail", about="link", **given)(lambda node, port: iter(()))


def test_a_folder_in_which_no_check_is_found_is_an_error(tmp_path):
    with pytest.raises(ImportError, match="no checks"):
        registry.register_all(checks.__name__, [str(tmp_path)])
