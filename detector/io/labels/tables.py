"""CSV as spreadsheets save it: any common delimiter, a title above the header, columns in any order."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from detector.base.errors import DetectorError
from detector.io.labels.draft import Draft
from detector.io.labels.values import quote

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 30
_LONGEST_HEADER = 10_000

Columns = Mapping[str, Sequence[str]]
"""For each wanted column, its possible headers: letters and digits only, in lower case, the best first."""


@dataclass(frozen=True)
class Row:
    """The wanted columns' cells, all the cells, and the row as it was written, with its line number."""

    cells: dict[str, str]
    whole: list[str]
    written: str


def find_table(content: str, columns: Columns, required: set[str], draft: Draft) -> list[Row] | None:
    """The rows under the first header that has the `required` columns, or None if there is no such header."""
    lines = io.StringIO(content.replace("\0", ""))
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for delimiter in _DELIMITERS:
            header = [_plain(cell) for cell in line[:_LONGEST_HEADER].split(delimiter)]
            places = {
                column: header.index(names[0])
                for column, choices in columns.items()
                if (names := [name for name in choices if name in header])
            }
            if required <= set(places):
                return list(_rows(lines, number, delimiter, header, places, draft))
    return None


def headless_table(content: str, columns: Sequence[str], draft: Draft) -> list[Row]:
    """The rows of a table that has these columns and no header."""
    delimiter = max(_DELIMITERS, key=content.lstrip().partition("\n")[0].count)
    places = {column: place for place, column in enumerate(columns)}
    return list(_rows(io.StringIO(content.replace("\0", "")), 0, delimiter, list(columns), places, draft))


def _plain(header: str) -> str:
    return re.sub(r"\([^()]*\)|[\W_]", "", header.lower())


def _rows(
    lines: Iterator[str],
    header_line: int,
    delimiter: str,
    header: list[str],
    places: dict[str, int],
    draft: Draft,
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            written = f'"{quote(delimiter.join(row))}" (line {header_line + reader.line_num})'
            cells += [""] * (len(header) - len(cells))
            if not any(cells) or all(_plain(cells[place]) == header[place] for place in places.values()):
                continue  # the header comes again where files were joined
            if any(cells[len(header) :]):
                draft.report(f"the row {written} has more cells than the header; skipped.")
            else:
                yield Row({column: cells[place] for column, place in places.items()}, cells, written)
    except csv.Error as error:
        line = header_line + reader.line_num
        raise DetectorError(f"{draft.file} is not valid CSV at line {line}: {error}.") from error
