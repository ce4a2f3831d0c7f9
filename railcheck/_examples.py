"""`railcheck demo` and `railcheck examples`, which give an installed package what a clone has at its top."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

from ansible_collections.railcheck.fabric.plugins.plugin_utils._model import packages

# In a clone, the collection is a folder of links. Resolved, they lead to the top of the clone.
_COLLECTIONS = Path(packages.__file__).parents[6]
_TOP = Path(packages.__file__).resolve().parents[3]
_FOLDERS = ("inventories", "examples", "kubernetes", "extensions/monitoring")


def demo() -> NoReturn:
    """The demo's cluster has a fault on purpose, so finding it is a success."""
    playbook = ["railcheck.fabric.validate_fabric", "-e", "fabric_fail_on=never"]
    argv = [sys.executable, "-m", "ansible", "playbook", "-i", str(_TOP / "inventories/demo.yml"), *playbook]
    os.execve(sys.executable, argv, os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(_COLLECTIONS)})


def copy() -> int:
    """Into the working directory. A file that is there already may have been edited, so it is kept."""
    files = sorted(path for folder in _FOLDERS for path in (_TOP / folder).rglob("*") if path.is_file())
    try:
        for name in (file.relative_to(_TOP) for file in files):
            if os.path.lexists(name):
                print(f"Kept {name}")
                continue
            name.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_TOP / name, name)
            print(f"Wrote {name}")
    except OSError as error:
        print(f"railcheck: {error}", file=sys.stderr)
        return 2
    return 0
