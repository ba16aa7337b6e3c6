"""Writing a benchmark's figures into the docs, between two marks that name it."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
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


@contextmanager
def recording(page: str, name: str) -> Iterator[None]:
    """For a benchmark that reports in sentences: with --write, what it prints also goes on the page."""
    write, printed = "--write" in sys.argv, io.StringIO()
    sys.argv[:] = [word for word in sys.argv if word != "--write"]
    with redirect_stdout(printed if write else sys.stdout):
        yield
    if write:
        publish(page, name, f"```text\n{printed.getvalue()}```", write)
