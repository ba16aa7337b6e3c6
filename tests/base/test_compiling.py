import os
import shutil
import subprocess
import sys
from pathlib import Path

from detector.base import compiling

STEP = """
from detector.base.compiling import compiled_step
from detector.base.amounts import AMOUNT

@compiled_step
def step(x):
    return x + AMOUNT
"""
LOOP = """
from detector.base import steps
from detector.base.compiling import compiled

@compiled
def loop(x):
    return steps.step(x)

print(loop(10), sum(loop.stats.cache_hits.values()))
"""


def test_the_cache_follows_the_modules_that_were_compiled_in(tmp_path):
    base = tmp_path / "detector" / "base"
    base.mkdir(parents=True)
    shutil.copy(compiling.__file__, base)
    for name, text in {"../__init__": "", "steps": STEP, "loops": LOOP}.items():
        Path(base, f"{name}.py").write_text(text)

    def run(amount):
        (base / "amounts.py").write_text(f"AMOUNT = {amount}")
        command = [sys.executable, "-B", "-m", "detector.base.loops"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["11", "0"], ["11", "1"], ["12", "0"]]
