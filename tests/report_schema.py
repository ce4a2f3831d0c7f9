"""Writes report.json's JSON Schema from its typed records. `make docs` runs it; a test keeps it current."""

import json
import types
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.explained import Explained
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.job import JobReport
from ansible_collections.railcheck.fabric.plugins.plugin_utils._reports.report import FORMAT, Report

PUBLISHED = Path(__file__).resolve().parents[1] / "meta/report.schema.json"
_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def _of_hint(hint, records):
    """Adds the records that it meets to `records`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, object):
        return {}
    if hint in _PLAIN:
        return {"type": _PLAIN[hint]}
    if is_typeddict(hint):
        record = _of_record(hint, records)
        assert records.setdefault(hint.__name__, record) == record, f"two records are named {hint.__name__}"
        return {"$ref": f"#/$defs/{hint.__name__}"}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, types.UnionType):
        if all(each in _PLAIN for each in arguments):
            return {"type": [_PLAIN[each] for each in arguments]}
        return {"anyOf": [_of_hint(each, records) for each in arguments]}
    kind, key = {list: ("array", "items"), dict: ("object", "additionalProperties")}[origin]
    return {"type": kind, key: _of_hint(arguments[-1], records)}


def _of_record(record, records):
    fields = get_type_hints(record)
    return {
        **({"description": " ".join(record.__doc__.split())} if record.__doc__ else {}),
        "type": "object",
        "required": [name for name in fields if name in record.__required_keys__],
        "properties": {name: _of_hint(hint, records) for name, hint in fields.items()},
    }


def current():
    records = {}
    top = _of_record(JobReport, records)
    top["properties"]["explained"] = _of_hint(Explained, records)
    top["required"] = [name for name in get_type_hints(Report) if name in Report.__required_keys__]
    top["properties"]["format"] = {"const": FORMAT}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "report.json of railcheck.fabric",
        "description": "Only a triage has `job`, and only railcheck explain has `explained`. Later releases "
        "may add keys. docs/reference/formats.md explains them.",
        **top,
        "$defs": dict(sorted(records.items())),
    }
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    PUBLISHED.write_text(current())
