"""Azure's Guest Health Reports. The resource id and the token are given, and no metadata service is asked."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from ...module_utils._text import quoted
from .http import Refused, fetch

RESOURCE_ID = re.compile(r"/subscriptions/([\w-]+)/\S+", re.I)

_SECONDS = 60
_MOST_BYTES = 16 * 2**20
_FINAL = ("NodeRemovedFromService", "TooManyRequests")
_VERSION = "?api-version=2023-02-01-preview"
_TRY_LATER = 429


@dataclass(frozen=True)
class Azure:
    url: str
    resource_id: str
    token: str = field(repr=False)

    def file(self, name: str, properties: Mapping[str, Any]) -> dict[str, Any]:
        """Azure refuses a name that it has, as it does after a reply was lost."""
        there = self._request("GET", name, _VERSION).get("text", "")
        if f'"{self.resource_id}"'.lower() in there.lower():
            return {}
        result = self._request("PUT", name, _VERSION, {"properties": properties})
        return result if result.get("failed") else {}

    def poll(self, name: str) -> dict[str, Any]:
        """The insights' codes are looked for anywhere in the reply, whose layout is a preview's."""
        result = self._request("GET", name, "/insights?api-version=2025-01-01-preview")
        if result.get("failed"):
            return result
        codes = [code for code in ("AcknowledgedUnhealthy", *_FINAL) if f'"{code}"' in result["text"]]
        terminal = re.search(r'"terminalInsight":\s*"?true', result["text"], re.I)
        return {"codes": codes, "final": bool(terminal or {*codes} & {*_FINAL})}

    def _request(self, method: str, name: str, rest: str, body: object = None) -> dict[str, Any]:
        subscription = self.resource_id.split("/")[2]
        path = (
            f"/subscriptions/{subscription}/providers/Microsoft.Impact/workloadImpacts/{quote(name, safe='')}"
        )
        try:
            reply = fetch(
                self.url.rstrip("/") + path + rest,
                _SECONDS,
                _MOST_BYTES,
                method=method,
                data=json.dumps(body) if body else None,
                headers={"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
            )
        except Refused as error:
            said = re.search(r'"message":\s*"((?:[^"\\]|\\.)*)', error.text.replace(self.token, "..."), re.I)
            why = f"{error}: {quoted(said[1], 300)}" if said else str(error)
            return {"failed": True, "msg": why, "try_later": error.code == _TRY_LATER}
        except OSError as error:
            return {"failed": True, "msg": str(error)}
        return {"text": reply.decode(errors="replace")}
