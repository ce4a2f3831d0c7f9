"""The commands of the manual, run as a reader would paste them."""

import re
import textwrap

from support.ansible import ROOT, command

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language="sh"):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.M | re.S)
    return list(map(textwrap.dedent, found))


def as_a_clone(folder):
    for entry in ROOT.iterdir():
        if entry.name not in ("fabric-runs", "fabric-repairs", "drill", "rehearsal", "context"):
            (folder / entry.name).symlink_to(entry)
    return folder


def paste(folder, block, fill_in=None, env=None, prefix=()):
    """Each command's run. A reader fills in their own values, and the ID of the last work order."""
    setting_up, order = [], "none"
    for line in block.replace("\\\n", "").splitlines():
        if re.match(r"\w+\(\) |\. ", line):
            setting_up.append(line)
            continue
        typed = "\n".join([*setting_up, line.replace("=ID", f"={order}")])
        for placeholder, value in (fill_in or {}).items():
            typed = typed.replace(placeholder, value)
        run = command(folder, "bash", "-ec", typed, env=env, prefix=prefix)
        order = next(iter(re.findall(r"WORK ORDER (\S+):", run.output)), order)
        yield run
