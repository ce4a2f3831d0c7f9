"""Ansible compiles a collection afresh at every start, and the tests start it hundreds of times."""

import contextlib
import gc
import hashlib
import marshal
import os
import sys
from pathlib import Path

_CACHE = Path(__file__).parents[3] / ".pytest_cache" / "bytecode"


def _compile_once(*positional, **named):
    saved = _CACHE / hashlib.sha256(repr((sys.version, positional, named)).encode()).hexdigest()
    with contextlib.suppress(OSError):
        return marshal.loads(saved.read_bytes())
    code = compile(*positional, **named)
    with contextlib.suppress(OSError):
        _CACHE.mkdir(parents=True, exist_ok=True)
        partial = saved.with_suffix(f".{os.getpid()}")
        partial.write_bytes(marshal.dumps(code))
        partial.replace(saved)
    return code


class _Watcher:
    """It finds no module, and only waits for Ansible's loader to appear."""

    @staticmethod
    def find_spec(name, *_):
        if loader := sys.modules.get("ansible.utils.collection_loader._collection_finder"):
            loader.compile = _compile_once


sys.meta_path.insert(0, _Watcher)
gc.set_threshold(100_000)
