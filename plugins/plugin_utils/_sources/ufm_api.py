"""Reading lists from UFM's REST API. Only GET is ever sent."""

from __future__ import annotations

import json
import ssl
import time
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._probe import NotRead
from .http import Refused, fetch

ROWS_PER_PAGE = 5000
_MOST_BYTES = 2**30

Row = dict[str, Any]


@dataclass(frozen=True)
class Ufm:
    url: str
    token: str | None = field(repr=False)
    username: str | None
    password: str | None = field(repr=False)
    validate_certs: bool
    ca_path: str | None
    seconds: float


def read_list(ufm: Ufm, resource: str) -> list[Row]:
    """Every page of a list, within one deadline. Some releases ignore paging and send it all each time."""
    deadline = time.monotonic() + ufm.seconds
    rows: list[Row] = []
    previous: list[Row] = []
    number = 0
    while True:
        number += 1
        page, total = _page(_get(ufm, f"{resource}?page_number={number}&rpp={ROWS_PER_PAGE}", deadline))
        if not page or page == previous:
            if total and len(rows) < total:
                raise NotRead("garbled", f"UFM sent {len(rows)} of the {total} rows of {resource}")
            return rows
        rows, previous = rows + page, page
        if total is not None and len(rows) >= total:
            return rows


def _page(document: object) -> tuple[list[Row], int | None]:
    """A reply is a bare list, or an object with `data` and totals."""
    paged = document if isinstance(document, dict) else {"data": document}
    rows, total = paged.get("data"), paged.get("filtered_resources", paged.get("total_resources"))
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise NotRead("garbled", "UFM's reply is not a list of records")
    return rows, total if isinstance(total, int) else None


def _get(ufm: Ufm, path: str, deadline: float) -> object:
    late = NotRead("timeout", f"UFM did not answer within {ufm.seconds:g} s")
    # A token goes to its own path, and is sent as it is under the word Basic.
    login: dict[str, Any] = (
        {"headers": {"Authorization": f"Basic {ufm.token}"}}
        if ufm.token
        else {"url_username": ufm.username, "url_password": ufm.password, "force_basic_auth": True}
    )
    try:
        body = fetch(
            f"{ufm.url.rstrip('/')}/{'ufmRestV3' if ufm.token else 'ufmRest'}{path}",
            max(deadline - time.monotonic(), 0.001),
            _MOST_BYTES,
            validate_certs=ufm.validate_certs,
            ca_path=ufm.ca_path,
            **login,
        )
    except OSError as error:
        raise late if isinstance(error, TimeoutError) else _failure(error) from error
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise NotRead("garbled", "UFM's reply is not complete JSON") from error


def _failure(cause: object) -> NotRead:
    if isinstance(cause, Refused):
        if cause.code in (401, 403):
            return NotRead("privilege", f"UFM refused the credentials (HTTP {cause.code})")
        redirect = ", a redirect, which is not followed" if 300 <= cause.code < 400 else ""
        return NotRead("failed", f"UFM answered HTTP {cause.code}{redirect}")
    if isinstance(cause, ssl.SSLCertVerificationError):
        return NotRead(
            "failed", f"UFM's certificate is not trusted ({cause.verify_message}): set fabric_ufm_ca_path"
        )
    return NotRead("failed", f"UFM cannot be reached: {cause}")
