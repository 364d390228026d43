"""Checkpoints in a local directory.

Changed records are appended to a log. `N.checkpoint` names the log and how much of it counts, and
replacing that small file commits. Once a log is mostly out of date, the rest moves to a new one.
A hidden marker stands while the first commit is under way, so that a log whose `N.checkpoint` was
never written can be told from one that has lost it.
"""

import fcntl
import os
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.runtime.output.paths import local_path
from streamregret.runtime.protocols import (
    FOLLOW_SECONDS,
    Change,
    Checkpoint,
    Slot,
    Store,
    records_of,
)
from streamregret.state.envelope import FRAME, replace, scan, seal
from streamregret.state.saving import dumps, loads

SUFFIX = ".checkpoint"
HEAD = "log"


class RecordLog(Mapping[str, bytes]):
    """The latest record of each name in the first `length` bytes. An empty one deletes its name."""

    def __init__(self, head: Path, generation: int, length: int, mode: str) -> None:
        self.generation, self.length = generation, length
        self.path = head.with_suffix(f".{generation}.records")
        self.file = self.path.open(mode)
        weakref.finalize(self, self.file.close)
        if os.fstat(self.file.fileno()).st_size < length:
            raise JobError(f"the checkpoint in {head.parent} is torn or corrupt: it was cut short")
        self.places: dict[str, tuple[int, int]] = {}
        for name, start, size in scan(self.file, length):
            self._place(name, start, size)

    def _place(self, name: str, start: int, size: int) -> None:
        self.places[name] = start, size
        if size == FRAME + len(name.encode()):
            del self.places[name]

    def append(self, changes: Iterable[Change]) -> None:
        """Write durably, over whatever a run that was killed left after the last commit."""
        self.file.truncate(self.file.seek(self.length))
        for name, data in changes:
            self._place(name, self.length, size := self.file.write(data or seal(name, b"")))
            self.length += size
        self.file.flush()
        os.fsync(self.file.fileno())

    def __getitem__(self, name: str) -> bytes:
        start, size = self.places[name]
        self.file.seek(start)
        data: bytes = self.file.read(size)
        return data

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def read(head: Path, mode: str) -> Checkpoint:
    """The log that a file names, or else the file, as format 1 and `save` write it."""
    while HEAD in records_of(data := head.read_bytes()):
        generation, length = loads(data, trusted=False, what=f"the checkpoint {head}")
        try:
            return RecordLog(head, generation, length, mode)
        except FileNotFoundError:
            if head.read_bytes() == data:  # Otherwise the run has just moved to a new log.
                raise
    return data


class DirectoryStore(Store):
    def __init__(self, url: str, job: Job) -> None:
        self.folder = local_path(url)

    def read_all(self) -> Iterator[Checkpoint]:
        return (read(file, "rb") for file in self._heads())

    def follow(self, wanted: Callable[[str], bool]) -> Generator[list[Checkpoint] | None]:
        seen = None
        while True:
            heads = [file.read_bytes() for file in self._heads()]
            yield None if heads == seen else [*self.read_all()]
            seen = heads
            time.sleep(FOLLOW_SECONDS)

    def _heads(self) -> list[Path]:
        return [self.folder] if self.folder.is_file() else sorted(self.folder.glob(f"*{SUFFIX}"))

    def claim(self, number: int, slots: int) -> Slot:
        if self.folder.is_file():
            raise JobError(f"{self.folder} is a file, and checkpoints need a directory")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileSlot(self.folder / f"{number}{SUFFIX}")


class FileSlot(Slot):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log: RecordLog | None = None
        self._unfinished = path.with_name(f".{path.name}.first")
        # The system lets go of this lock when its holder dies, however that happens.
        self._lock = path.with_suffix(".lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise JobError(f"another run is using the checkpoint in {path.parent}") from None
        for draft in path.parent.glob(f".{path.name}.*.draft"):
            draft.unlink()

    def read(self) -> Checkpoint | None:
        found = read(self.path, "r+b") if self.path.exists() else None
        if found is None and self._logs() and not self._unfinished.exists():
            raise JobError(
                f"the checkpoint in {self.path.parent} has records, but {self.path.name} is "
                "missing. Put it back, or delete the .records files to start afresh"
            )
        self.log = found if isinstance(found, RecordLog) else None
        return found

    def update(self, changes: Iterable[Change]) -> None:
        try:
            if not self.path.exists():
                replace(self._unfinished, [])
            log = self.log = self.log or RecordLog(self.path, 0, 0, "w+b")
            log.append(changes)
            if log.length > 2 * sum(size for _, size in log.places.values()):
                self.log = RecordLog(self.path, log.generation + 1, 0, "w+b")
                self.log.append(log.items())
            replace(self.path, [dumps((self.log.generation, self.log.length), name=HEAD)])
        except OSError as error:
            raise JobError(
                f"cannot write a checkpoint in {self.path.parent}: {error.strerror}. "
                "The last one is unharmed"
            ) from error
        for old in self._logs() - {self.log.path}:
            old.unlink()
        self._unfinished.unlink(missing_ok=True)

    def _logs(self) -> set[Path]:
        return set(self.path.parent.glob(f"{self.path.stem}.*.records"))

    def close(self) -> None:
        self._lock.close()
