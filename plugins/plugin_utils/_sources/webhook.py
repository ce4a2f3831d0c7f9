"""Posting to the user's webhook. Its address is a secret, so no message shows it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from .http import Refused, fetch

_SECONDS = 20
# The hosts of Teams Workflows differ by cloud and have moved, and this part of the path has stayed.
_WORKFLOW = re.compile(r"/workflows/[^/?]+/triggers/")


def card_for(url: str, line: str) -> dict[str, object]:
    """The keys that Teams needs: it accepts a post without a card, and drops it. Other chat servers give
    these keys their own meaning, so they get none."""
    if not _WORKFLOW.search(url):
        return {}
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}]  # It has no Markdown.
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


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
