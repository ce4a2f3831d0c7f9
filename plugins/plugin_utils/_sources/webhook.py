"""Posting to the user's webhook. Its address is a secret, so no message shows it."""

from __future__ import annotations

import json
from collections.abc import Mapping

from .http import Refused, fetch

_SECONDS = 20


def post(url: str, message: Mapping[str, object]) -> str | None:
    """Returns what went wrong."""
    headers, body = {"Content-Type": "application/json"}, json.dumps(message)
    try:
        fetch(url, _SECONDS, 0, data=body, headers=headers, method="POST")
    except (Refused, TimeoutError) as error:
        return str(error)
    except (OSError, ValueError) as error:
        return f"it cannot be reached ({type(error).__name__})"
    return None
