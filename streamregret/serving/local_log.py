"""A log in a folder, for one process that is both the replica and the trainer.

Its segments are JSON Lines files, each named by the position of its first byte in the whole log.
"""

import bisect
import fcntl
import os
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import Assignment, Source
from streamregret.serving.log import AppendLog, LogUnavailable, Receipt

SEGMENT_BYTES = 256 << 20
READ_BYTES = 1 << 20
"""At least that of the longest record."""
REST_SECONDS = 0.1
PARTITION = Partition("log")


class LocalLog(AppendLog):
    """A record is with the operating system before `append` returns, so it survives a kill."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        self._claim = folder.with_suffix(".lock").open("a")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._claim.close()
            raise JobError(f"another service is using {folder.parent}") from None
        self.starts = sorted(int(path.stem) for path in folder.glob(f"{'[0-9]' * 16}.jsonl"))
        self._file = -1
        self.end = 0
        if self.starts:
            self._reopen()

    def segment(self, position: int) -> tuple[Path, int]:
        """The file that holds a position, and where in it that is."""
        start = self.starts[bisect.bisect(self.starts, position) - 1]
        return self.folder / f"{start:016}.jsonl", position - start

    def _reopen(self) -> None:
        """Go on after the last whole record. One that was cut short was never acknowledged."""
        self._file = os.open(self.segment(self.starts[-1])[0], os.O_RDWR | os.O_APPEND)
        tail = max(os.fstat(self._file).st_size - READ_BYTES, 0)
        size = tail + os.pread(self._file, READ_BYTES, tail).rfind(b"\n") + 1
        os.ftruncate(self._file, size)
        self.end = self.starts[-1] + size

    def _begin_segment(self) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        before, self._file = (
            self._file,
            os.open(self.folder / f"{self.end:016}.jsonl", flags, 0o600),
        )
        self.starts.append(self.end)
        if before >= 0:
            os.close(before)

    def append(self, key: str | None, record: bytes) -> Receipt:
        line = record + b"\n"
        with self._lock:
            try:
                if not self.starts or self.end - self.starts[-1] >= SEGMENT_BYTES:
                    self._begin_segment()
                if os.write(self._file, line) < len(line):
                    os.ftruncate(self._file, self.end - self.starts[-1])
                    raise OSError(0, "No space left on device")
            except OSError as error:
                self.problem = f"cannot write to {self.folder}: {error.strerror}"
                raise LogUnavailable(self.problem) from error
            self.end, self.problem = self.end + len(line), None
        return None

    def close(self) -> None:
        with self._lock:
            if self._file >= 0:
                os.close(self._file)
            self._file = -1
        self._claim.close()


class LocalLogSource(Source):
    """Reads what has been appended, and has it put on disk, so no checkpoint gets ahead of it."""

    def __init__(self, log: LocalLog) -> None:
        self.log, self.position, self._stored = log, 0, 0
        self.ready = threading.Event()
        """Set once all that was in the log at the start is in a checkpoint."""

    def assignment(self) -> Assignment:
        return Assignment((PARTITION,))

    def seek(self, partition: Partition, offset: int | None) -> None:
        log = self.log
        if not log.starts:  # All of it may have been archived.
            log.end = offset or 0
        first = log.starts[0] if log.starts else log.end
        self.position = self._stored = first if offset is None else offset
        if not first <= self.position <= log.end:
            raise self._lost()

    def poll(self) -> Sequence[Batch]:
        if self.log.end - self.position < READ_BYTES and self.ready.is_set():
            time.sleep(REST_SECONDS)  # So as to take many records at once.
        if self.position == self.log.end:
            self.awaited = self._stored < self.position and not self.ready.is_set()
            if not self.awaited:
                self.ready.set()
            return []
        path, place = self.log.segment(start := self.position)
        with path.open("rb", buffering=0) as file:
            data = os.pread(file.fileno(), min(self.log.end - start, READ_BYTES), place)
            os.fsync(file.fileno())
        if not (records := data.split(b"\n")[:-1]):
            raise self._lost()
        edges = np.cumsum([start, *(len(record) + 1 for record in records)])
        self.position = int(edges[-1])
        return [Batch(PARTITION, edges[:-1], records, end=self.position)]

    def _lost(self) -> JobError:
        return JobError(
            f"the log in {self.log.folder} lacks byte {self.position:,}, which the checkpoint "
            "needs next: put its segment back, or move all of the segments away"
        )

    def caught_up(self, partition: Partition) -> bool:
        return self.log.end - self.position < READ_BYTES

    def acknowledge(self, offsets: Mapping[Partition, int]) -> None:
        self._stored = offsets.get(PARTITION, self._stored)

    def describe(self, partition: Partition, offset: int) -> str:
        return "{}, byte {}".format(*self.log.segment(offset))
