import re
from typing import get_args, get_type_hints, is_typeddict

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._facts import Facts
from ansible_collections.railcheck.fabric.plugins.module_utils._subnet import Subnet
from ansible_collections.railcheck.fabric.plugins.module_utils._switches.facts import SwitchFacts
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.report import Report
from ansible_collections.railcheck.fabric.plugins.plugin_utils._triage.answer import Answer
from reference_docs import DOCS, current

PAGES = [*sorted(DOCS.rglob("*.md")), DOCS.parent / "README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_current_and_their_links_lead_somewhere(page):
    text = page.read_text()
    assert current(text) == text, "run `make docs`"
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists(), link


def keys(hint):
    fields = get_type_hints(hint) if is_typeddict(hint) else {}
    return set(fields).union(*map(keys, [*fields.values(), *get_args(hint)]))


@pytest.mark.parametrize(
    ("record", "page"),
    [
        (Facts, "reference/facts.md"),
        (Subnet, "reference/facts.md"),
        (SwitchFacts, "reference/facts.md"),
        (Report, "reference/formats.md"),
        (Answer, "triage.md"),
    ],
)
def test_every_public_key_is_documented(record, page):
    assert keys(record) - set(re.findall(r"`(\w+)`", (DOCS / page).read_text())) == set()
