"""A fleet's GEMM results, as people keep them in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence

from ....module_utils._text import number
from ..cells import is_comment
from ..errors import InputError

_GPU = re.compile(r"gpu[ _#.-]{0,3}(\d{1,3})", re.I | re.A)
_GPU_HEADING = re.compile(rf"{_GPU.pattern}(?:[ _]?[(\[]?gflops[)\]]?)?", re.I | re.A)
_HOST_HEADING = re.compile(r"host[ _-]?name", re.I)
_SUMMARIES = ("total", "sum", "average", "avg", "mean", "median", "min", "max")
_THOUSANDS_OR_FRACTION = re.compile(r"\d{1,3}[.,]\d{3}")
_IN_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def gemm_table(text: str) -> dict[str, dict[int, float]]:
    """TFLOPS by host and GPU, from CSV in GFlops with the header `hostname,gpu0,gpu1`."""
    lines = text.splitlines()
    start, delimiter = _header_in(lines)
    rows = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=delimiter, skipinitialspace=True)
    try:
        header, *body = ([" ".join(cell.split()) for cell in row] for row in rows)
    except csv.Error as error:
        raise InputError(f"row {start + rows.line_num} is no CSV: {error}") from error
    host_column, columns = _columns(header)
    table: dict[str, dict[int, float]] = {}
    for line, row in enumerate(body, start=start + 2):
        cells = row + [""] * (len(header) - len(row))
        host = cells[host_column]
        if not any(row) or row == header or host.lower() in _SUMMARIES or is_comment(row[0], any(row[1:])):
            continue
        if {cell.lower().strip("()[]") for cell in row} <= {"", "-", "gflops"}:  # A row of units.
            continue
        values = {gpu: _gflops(cells[column], delimiter) for gpu, column in columns.items()}
        beyond = any(cells[len(header) :]) or any(cells[n] for n in range(1, len(header)) if not header[n])
        if not host or host.startswith("#") or host in table or None in values.values() or beyond:
            raise InputError(
                f"row {line} needs a new host name, one plain number of GFlops for each GPU, and nothing "
                f"without a heading: {', '.join(row)[:80]}"
            )
        table[host] = {gpu: (value or 0) / 1000 for gpu, value in sorted(values.items())}
    return table


def _header_in(lines: Sequence[str]) -> tuple[int, str]:
    for index, line in enumerate(lines):
        for delimiter in ",;\t|" if _GPU.search(line) else "":
            if any(
                _HOST_HEADING.fullmatch(cell.strip().strip('"').strip()) for cell in line.split(delimiter)
            ):
                return index, delimiter
    raise InputError("no row has the headings hostname, gpu0, gpu1")


def _columns(header: Sequence[str]) -> tuple[int, dict[int, int]]:
    """That of the host, and each GPU's. One that may be a GPU's is never passed over."""
    hosts = [column for column, heading in enumerate(header) if _HOST_HEADING.fullmatch(heading)]
    if len(hosts) != 1:
        raise InputError(f"one column must be headed hostname: {', '.join(header)[:80]}")
    columns: dict[int, int] = {}
    for column, heading in enumerate(header):
        if found := _GPU_HEADING.fullmatch(heading):
            if columns.setdefault(int(found[1]), column) != column:
                raise InputError(f"two columns are headed {heading}")
        elif "gpu" in heading.lower() and re.search(r"\d", heading):
            raise InputError(f"the heading {heading[:40]!r} is not like gpu0, with results in GFlops")
    if not columns:
        raise InputError("no column is headed like gpu0")
    if lacking := sorted(set(range(min(columns), max(columns))) - columns.keys()):
        raise InputError(f"no column is headed gpu{lacking[0]}")
    return hosts[0], columns


def _gflops(cell: str, delimiter: str) -> float | None:
    """One separator before three digits, as in 769,000, is refused wherever it may mean either."""
    figure = cell.lower().removesuffix("gflops").strip()
    if _THOUSANDS_OR_FRACTION.fullmatch(figure) and (delimiter == ";" or "," in figure):
        return None
    value = number(figure.replace(",", "" if _IN_THOUSANDS.fullmatch(figure) else "."))
    return value if value is not None and value >= 0 and figure[-1].isdigit() else None
