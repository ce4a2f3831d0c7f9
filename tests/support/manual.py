"""The commands of the manual, run as a reader would paste them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap

from support import lab
from support.ansible import BIN, QUICK_START, ROOT, command

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What `make demo` and its virtual environment give, without installing anything into the tests' own.
ACTIVATED = {
    "PATH": f"{ROOT}/bin:{BIN}:{os.environ['PATH']}",
    "PYTHONPATH": f"{ROOT}/collections:{QUICK_START}",
}


def blocks(page, language="sh"):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.M | re.S)
    return list(map(textwrap.dedent, found))


def as_a_clone(folder):
    for entry in ROOT.iterdir():
        if entry.name not in ("fabric-runs", "fabric-repairs", "drill", "rehearsal", "context"):
            (folder / entry.name).symlink_to(entry)
    return folder


def fresh_clone(target):
    """The files that git tracks or would."""
    lab.require("git", root=False)
    if not (ROOT / ".git").exists():
        lab.unavailable("this is no git clone")
    listed = subprocess.check_output(["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, text=True)
    for name in (name for name in listed.split("\0") if name and (ROOT / name).exists()):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, target / name, follow_symlinks=False)
    return target


def own_venv(folder):
    """Variables for a new virtual environment, which borrows the tests' packages and downloads nothing."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name, module in {"pip": "pip", "ansible-playbook": "ansible playbook"}.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m {module} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    # pip reads the second one as "build isolation: no".
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    return {"PATH": f"{folder}/bin:{os.defpath}", "PYTHONPATH": str(QUICK_START), **offline}


def installed(folder):
    """Variables for a reader who ran `pip install .`, and then deleted the clone."""
    clone, env = fresh_clone(folder / "clone"), own_venv(folder / "venv")
    run = command(clone, "pip", "install", "--no-deps", ".", env=env)
    assert run.code == 0, run.output
    shutil.rmtree(clone)
    return env


def paste(folder, block, fill_in=None, env=None, prefix=()):
    """Each command's run. A reader fills in their own values, and the ID of the last work order."""
    setting_up, order = [], "none"
    for line in block.replace("\\\n", "").splitlines():
        if re.match(r"\w+\(\) |\. ", line):
            setting_up.append(line)
            continue
        typed = "\n".join([*setting_up, re.sub(r"(?<==)ID\b|\bORDER\b", order, line)])
        for placeholder, value in (fill_in or {}).items():
            typed = typed.replace(placeholder, value)
        run = command(folder, "bash", "-ec", typed, env=ACTIVATED | (env or {}), prefix=prefix)
        order = next(iter(re.findall(r"WORK ORDER (\S+):", run.output)), order)
        yield run
