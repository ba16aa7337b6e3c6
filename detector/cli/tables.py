"""Plain tables and counts for the commands that sum things up."""

from collections.abc import Sequence

from rich.cells import cell_len

from detector.cli.messages import printable


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Names on the left and figures on the right. No cell is ever cut or wrapped."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for name, *cells in lines:
        figures = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        print("  ".join([name + " " * (widths[0] - cell_len(name)), *figures]).rstrip())


def counted(count: int, noun: str) -> str:
    """As in `1 box` and `1,200 boxes`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith(("s", "x")) else "s")
