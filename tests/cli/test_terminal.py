"""What every command does for the terminal."""

import io
import sys

import pytest
from PIL import Image

from detector.cli import main


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", rb"\xe4\u732b"), ("cp1252", b"\xe4\\u732b")])
def test_a_class_name_that_the_terminal_cannot_encode_is_spelled_out(tmp_path, monkeypatch, encoding, shown):
    Image.new("RGB", (40, 40)).save(tmp_path / "a.png")
    (tmp_path / "a.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,ä猫,2,2,30,30\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    with pytest.raises(SystemExit) as stop:
        main(["info", str(tmp_path)])
    assert stop.value.code == 0 and shown in sys.stdout.buffer.getvalue()
