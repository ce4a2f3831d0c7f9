import re
import shlex
from typing import get_args, get_type_hints, is_typeddict

import pytest
from ansible_collections.railcheck.fabric.plugins.module_utils._facts import Facts
from ansible_collections.railcheck.fabric.plugins.module_utils._subnet import Subnet
from ansible_collections.railcheck.fabric.plugins.module_utils._switches.facts import SwitchFacts
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.report import Report
from ansible_collections.railcheck.fabric.plugins.plugin_utils._triage.answer import Answer
from reference_docs import DOCS, current

from railcheck import _cli

ROOT = DOCS.parent
MANUAL = [*sorted(DOCS.rglob("*.md")), ROOT / "README.md"]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("roles/*/README.md"))]


def name(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_pages_are_current_and_their_links_lead_somewhere(page):
    text = page.read_text()
    assert current(text) == text, "run `make docs`"
    for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def test_the_index_leads_to_every_page():
    linked = {DOCS / link for link in re.findall(r"\]\(([^)#]+)", (DOCS / "README.md").read_text())}
    assert {*DOCS.rglob("*.md")} - linked == {DOCS / "README.md"}


@pytest.mark.parametrize("page", MANUAL, ids=name)
def test_commands_in_any_block_or_sentence_are_real(page):
    """tests/playbooks/test_manual.py runs only the `sh` blocks."""
    text = page.read_text().replace("\\\n", "")
    parts = re.split(r"^ *```.*\n", text, flags=re.M)
    typed = [*re.findall(r"`([^`]+)`", "".join(parts[::2])), *"".join(parts[1::2]).splitlines()]
    for line in typed:
        # AWX's templates have names such as `railcheck validate and drain`.
        if found := re.fullmatch(r"(?:\$ )?railcheck (?!validate|vendor)([a-z]+ .+)", line):
            _cli._parser().parse_args(shlex.split(found[1], comments=True))
    for playbook in re.findall(r"ansible-playbook .*?railcheck\.fabric\.([a-z_]+)", text):
        assert (ROOT / f"playbooks/{playbook}.yml").exists(), playbook
    if page.name not in ("README.md", "command.md"):
        only_in_a_clone = "|".join(
            ["bin/railcheck", *(f" {file.name}" for file in ROOT.glob("playbooks/*.yml"))]
        )
        assert re.findall(only_in_a_clone, text) == []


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
        (Answer, "reference/logs.md"),
    ],
)
def test_every_public_key_is_documented(record, page):
    assert keys(record) - set(re.findall(r"`(\w+)`", (DOCS / page).read_text())) == set()


def test_every_variable_that_the_manual_names_exists():
    code = [file for folder in ("plugins", "roles", "playbooks") for file in (ROOT / folder).rglob("*.*")]
    known = " ".join(file.read_text() for file in code if file.suffix in (".py", ".yml"))
    named = " ".join(page.read_text() for page in MANUAL)
    variable = re.compile(r"\bfabric_\w*[a-z]\b")
    assert {*variable.findall(named)} - {*variable.findall(known)} == set()
