"""Between Ansible's lazy, tagged values and plain Python."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleFilterError
from jinja2 import pass_context

from ...module_utils._secrets import masked
from ...module_utils._text import UnreadableOutput
from .._model.errors import InputError


def plain(value: Any) -> Any:
    if isinstance(value, str):
        return "".join(value)  # str() would keep Ansible's subclass.
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    return next((kind(value) for kind in (bool, int, float) if isinstance(value, kind)), value)


def as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function plain arguments, and report its bad input as a filter error."""

    @pass_context
    @functools.wraps(function)
    def wrapper(context: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # Before ansible-core 2.19, a node's text in the result would otherwise be evaluated as a template.
        if hasattr(context, "unsafe"):
            context.unsafe = True
        try:
            return function(*plain(arguments), **plain(keywords))
        except (InputError, UnreadableOutput) as error:
            raise AnsibleFilterError(f"{function.__name__}: {error}") from error

    return wrapper


def tool_text(output: object) -> str:
    """A tool's output, given as text, as lines, or as the registered result of a command."""
    if isinstance(output, dict) and "stdout" in output:
        output = output["stdout"]
    if isinstance(output, list) and all(isinstance(line, str) for line in output):
        output = "\n".join(output)
    if not isinstance(output, str):
        raise InputError(f"expected a tool's output as text, and got {type(output).__name__}")
    return masked(output.removeprefix("\ufeff"))
