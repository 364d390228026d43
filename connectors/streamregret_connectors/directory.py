"""Checkpoints in a local directory."""

import fcntl
from collections.abc import Iterator
from pathlib import Path

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Slot, Store
from streamregret.state.saving import replace

SUFFIX = ".checkpoint"


class DirectoryStore(Store):
    def __init__(self, url: str, job: Job) -> None:
        self.folder = Path(url.removeprefix("file://"))

    def read_all(self) -> Iterator[bytes]:
        files = [self.folder] if self.folder.is_file() else self.folder.glob(f"*{SUFFIX}")
        return map(Path.read_bytes, sorted(files))

    def claim(self, number: int, slots: int) -> Slot:
        if self.folder.is_file():
            raise JobError(f"{self.folder} is a file, and checkpoints need a directory")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileSlot(self.folder / f"{number}{SUFFIX}")


class FileSlot(Slot):
    def __init__(self, path: Path) -> None:
        self.path = path
        # The system lets go of this lock when its holder dies, however that happens.
        self._lock = path.with_suffix(".lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise JobError(f"another run is using the checkpoint in {path.parent}") from None
        for draft in path.parent.glob(f".{path.name}.*.draft"):
            draft.unlink()

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def commit(self, checkpoint: bytes) -> None:
        try:
            replace(self.path, checkpoint)
        except OSError as error:
            raise JobError(
                f"cannot write a checkpoint in {self.path.parent}: {error.strerror}. "
                "The last one is unharmed"
            ) from error

    def close(self) -> None:
        self._lock.close()
