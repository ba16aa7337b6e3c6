"""Installs the detector without touching the OpenCV and NumPy that this Python already has.

    python install_beside_opencv.py [EXTRA ...]

pip knows OpenCV's packages by different names, so a plain install would put a second one over your `cv2`.
"""

import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parent


def requirements(extras: list[str]) -> list[str]:
    """The project's, with those of these extras, but for OpenCV."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    offered = {
        name: needs
        for name, needs in project["optional-dependencies"].items()
        if not any(need.startswith(project["name"]) for need in needs)  # those would bring OpenCV back
    }
    if unknown := set(extras) - set(offered):
        sys.exit(f"There is no extra {min(unknown)}; choose from {', '.join(offered)}.")
    needs = project["dependencies"] + [need for extra in extras for need in offered[extra]]
    return [need for need in needs if not need.startswith("opencv-")]


def main() -> None:
    wanted = requirements(sys.argv[1:])
    try:
        cv2, numpy = map(importlib.import_module, ("cv2", "numpy"))
    except ImportError as error:
        sys.exit(f"This Python has no working OpenCV ({error}), so use: python -m pip install {PROJECT}")
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    # An OpenCV that was built for NumPy 1 stops working under NumPy 2, and does not always tell pip.
    for arguments in ([*wanted, f"numpy=={numpy.__version__}"], ["--no-deps", str(PROJECT)]):
        if subprocess.run([*pip, *arguments], check=False).returncode:
            sys.exit("The detector was not installed. If versions conflict, use a new virtual environment.")
    print(f"Installed the detector beside OpenCV {cv2.__version__}.")


if __name__ == "__main__":
    main()
