"""What spreadsheets put into the tables that users give us."""

from __future__ import annotations

import re

# For a cell that it cannot work out or fit.
SPREADSHEET_ERROR = re.compile(r"#(?:N/?[AV]|[A-Z/0]+[!?]|#+)")


def is_comment(first_cell: str, has_others: bool) -> bool:
    """Beside other cells, `#N/A` begins a row whose loss would go unseen."""
    return first_cell.startswith("#") and not (has_others and SPREADSHEET_ERROR.fullmatch(first_cell))
