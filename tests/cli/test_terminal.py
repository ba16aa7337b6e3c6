"""What every command does for the terminal."""

import io
import sys

import pytest
import typer
from PIL import Image

from detector.cli import COMMANDS, _build_app, main


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"\xe4\u732b"), ("cp1252", b"\xe4\\u732b")])
def test_a_class_name_that_the_terminal_cannot_encode_is_spelled_out(tmp_path, monkeypatch, encoding, shown):
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    (tmp_path / "a.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,ä猫,2,2,30,30\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    with pytest.raises(SystemExit) as stop:
        main(["info", str(tmp_path)])
    assert stop.value.code == 0 and shown in sys.stdout.buffer.getvalue()


@pytest.mark.parametrize("name", COMMANDS)
def test_help_ends_with_two_examples_that_the_command_accepts(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    examples = capsys.readouterr().out.split("Examples:")[1].split(f"detector {name}")[1:]
    command = typer.main.get_command(_build_app([name])).commands[name]
    assert len(examples) == 2
    for example in examples:
        assert command.make_context(name, example.split()).args == []
