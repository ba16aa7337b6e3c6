import subprocess

import pytest
from squares import SquareFinder

from detector.batch import workers
from detector.cli import detect_plan, main


@pytest.fixture
def detect(tmp_path, monkeypatch, capsys):
    """Runs `detector detect` in this process and in an empty folder, with the stand-in model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(detect_plan, "load", SquareFinder)
    monkeypatch.setattr(workers, "_MANY_FILES", 1000)  # processes are tested from fresh ones

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["detect", *map(str, arguments)])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run
