"""Writes the reference pages, which a test holds to the code: python -m docs.tools.reference."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import detector
import detector.features
import detector.machines
from detector.cli import COMMANDS, _build_app
from detector.features.registry import REPRESENTATIONS

FOLDER = Path(__file__).parents[1] / "reference"
NOTE = "<!-- written by docs.tools.reference -->"


def command_line() -> Iterator[str]:
    yield f"# Command line\n\n{NOTE}\n\n`python app.py` in a clone is the same as `detector`."
    group: Any = typer.main.get_command(_build_app(COMMANDS))
    for name in COMMANDS:
        command = group.commands[name]
        yield f"## detector {name}\n\n{inspect.cleandoc(command.help)}"
        rows = ["| argument or option | meaning |", "|---|---|"]
        for option in command.params:
            flags = [flag for flag in option.opts if flag.startswith("-")]
            usage = " ".join([*flags, *([option.metavar] if option.metavar else [])]) or option.name.upper()
            default = "" if option.default in (None, False) else f" The default is {option.default}."
            rows.append(
                "| "
                + " | ".join(
                    cell.replace("|", r"\|") for cell in (f"`{usage}`", (option.help or "") + default)
                )
                + " |"
            )
        yield "\n".join(rows)


def python() -> Iterator[str]:
    yield f"# Python interface\n\n{NOTE}\n\nThese names are public, and keep working in every later release."
    for module in (detector, detector.features, detector.machines):
        yield f"## {module.__name__}"
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            yield f"### {name}\n\n{_entry(name, value)}"
            if module is detector.features and getattr(value, "name", None) in REPRESENTATIONS:
                yield f"Its name in a SPEC is `{value.name}`."
            if module is detector and inspect.isclass(value):
                for key in (key for key in vars(value) if not key.startswith("_")):
                    if inspect.getdoc(member := getattr(value, key)) and (
                        callable(member) or inspect.isdatadescriptor(member)
                    ):
                        yield _entry(f"{name}.{key}", member)


def _entry(name: str, value: Any) -> str:
    """Its call, without the annotations, whose text differs between Pythons; and its docstring."""
    if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception)):
        signature = inspect.signature(value)
        plain = [
            part.replace(
                annotation=part.empty,
                default=... if part.default is not part.empty and callable(part.default) else part.default,
            )
            for part in signature.parameters.values()
            if part.name != "self"
        ]
        name += str(signature.replace(parameters=plain, return_annotation=signature.empty)).replace(
            "Ellipsis", "..."
        )
    summary, _, details = (inspect.getdoc(value) or "").partition("\n\n")
    return f"`{name}`\n\n{summary}" + (f"\n\n```text\n{details}\n```" if details else "")


def pages() -> dict[Path, str]:
    return {
        FOLDER / "command-line.md": "\n\n".join(command_line()) + "\n",
        FOLDER / "python.md": "\n\n".join(python()) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
