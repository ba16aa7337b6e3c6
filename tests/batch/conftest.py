import subprocess

import pytest
from squares import SquareFinder

from detector.cli import detecting, main


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    """Runs `detector detect` in this process and in an empty folder, with the stand-in model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detecting, "load", SquareFinder)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["detect", *map(str, arguments)])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run
