"""Writing a benchmark's figures into the docs, between two marks that name it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def publish(page: str, name: str, text: str, write: bool) -> None:
    """Print the text, and if asked to, put it on the page in place of the earlier one."""
    print(text, end="\n\n", flush=True)
    if write:
        mark = f"<!-- written by {name} -->"
        before, _, after = (ROOT / page).read_text("utf-8").split(mark)
        (ROOT / page).write_text(mark.join([before, f"\n\n{text}\n\n", after]), "utf-8")
