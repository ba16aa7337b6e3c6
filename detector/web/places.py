"""Where the workbench keeps its files."""

from dataclasses import dataclass
from pathlib import Path

from detector.io.labels.workbench import WORKBENCH_FILE


@dataclass(frozen=True)
class Places:
    """`folder` has no links in it; `given` is the folder as the user wrote it."""

    folder: Path
    given: Path

    @property
    def labels(self) -> Path:
        return self.folder / WORKBENCH_FILE

    @property
    def model(self) -> Path:
        return self.folder / "workbench.safetensors"

    @property
    def rejected(self) -> Path:
        return self.folder / ".workbench" / "rejected.json"

    @property
    def report(self) -> Path:
        return self.folder / ".workbench" / "comparison" / "index.html"

    def holds(self, path: Path) -> bool:
        """Whether this is a file that lies in the folder, wherever its links lead."""
        try:
            return path.resolve(strict=True).is_relative_to(self.folder) and path.is_file()
        except (OSError, RuntimeError):
            return False


def stamp(path: Path) -> tuple[int, ...]:
    """Numbers that change when the file does. A missing file has none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_size, status.st_ino
