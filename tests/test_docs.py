import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.tools import reference

ROOT = Path(__file__).parent.parent


def test_the_reference_pages_are_current():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run python -m docs.tools.reference"


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_a_guides_commands_run(guide, tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", guide.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    (tmp_path / "data").symlink_to(ROOT / "data")
    prelude = 'detector() { "$PYTHON" "$APP" "$@"; }\npython() { "$PYTHON" "$@"; }\n'
    variables = {"PYTHON": sys.executable, "APP": str(ROOT / "app.py"), "PYTHONPATH": str(ROOT)}
    run = subprocess.run(
        ["bash", "-ec", prelude + "".join(blocks)],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert len(list(tmp_path.iterdir())) > 1
