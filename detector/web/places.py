"""Where the workbench keeps its files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from detector.io.atomic import WriteError
from detector.io.labels.workbench import WORKBENCH_FILE
from detector.web.entries import digest


@dataclass(frozen=True)
class Places:
    """`folder` has no links in it; `given` is the folder as the user wrote it."""

    folder: Path
    given: Path

    @property
    def id(self) -> str:
        """What the page calls the folder, in every request."""
        return digest(str(self.folder))

    @property
    def labels(self) -> Path:
        return self.folder / WORKBENCH_FILE

    @property
    def model(self) -> Path:
        return self.folder / "workbench.safetensors"

    @property
    def hidden(self) -> Path:
        return self.folder / ".workbench"

    @property
    def rejected(self) -> Path:
        return self.hidden / "rejected.json"

    @property
    def replaced(self) -> Path:
        return self.hidden / "replaced"

    @property
    def retired(self) -> Path:
        return self.hidden / "retired"

    @property
    def choice(self) -> Path:
        return self.hidden / "choice.json"

    @property
    def models(self) -> Path:
        return self.hidden / "models"

    @property
    def held_out(self) -> Path:
        return self.hidden / "held-out.json"

    @property
    def report(self) -> Path:
        return self.hidden / "comparison" / "index.html"

    @property
    def winner(self) -> Path:
        return self.report.with_name("winner.json")

    def holds(self, path: Path) -> bool:
        """Whether this is a file that lies in the folder, wherever its links lead."""
        try:
            return path.resolve(strict=True).is_relative_to(self.folder) and path.is_file()
        except (OSError, RuntimeError):
            return False

    @contextmanager
    def locked(self, subject: str) -> Iterator[None]:
        """Keeps jobs, and other servers on this folder, from writing the same files meanwhile."""
        with ExitStack() as stack:
            try:
                self.hidden.mkdir(exist_ok=True)  # and no parents: a folder that was moved must not come back
                stack.enter_context(FileLock(self.hidden / f"{subject}.lock"))
            except FileNotFoundError as error:
                raise WriteError(
                    f"The folder {self.folder} was moved or renamed. Put it back, or open it anew."
                ) from error
            except OSError as error:
                raise WriteError.of(self.hidden, error) from error
            yield


def stamp(path: Path) -> tuple[int, ...]:
    """Numbers that change when the file does. A missing file has none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_size, status.st_ino
