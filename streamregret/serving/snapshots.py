"""What a replica decides from: the parts of the trainer's latest checkpoint that it needs."""

import logging
import math
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Self

from streamregret.bandit.catalogue import Catalogue
from streamregret.runtime.adapters.base import LearnerAdapter
from streamregret.runtime.checkpoints import ITEMS, STREAM, TASK, CheckpointReader, is_of_join
from streamregret.runtime.decode.decoder import Decoder
from streamregret.runtime.errors import JobError, Unavailable
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Checkpoint
from streamregret.runtime.task_state import TaskState
from streamregret.state import CheckpointError

log = logging.getLogger("streamregret")

RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Snapshot:
    decoder: Decoder
    catalogue: Catalogue
    streams: dict[str, LearnerAdapter] = field(default_factory=dict)
    version: int = 0
    """How many records of the log the trainer had read."""
    time: float = -math.inf
    """Of the latest of them."""
    needs_clock: bool = False
    """Whether any round waits for time to pass."""

    @classmethod
    def blank(cls, job: Job) -> Self:
        state = TaskState(job, [], 1)
        return cls(state.decoder, state.catalogue)


class SnapshotFollower:
    """Hands each snapshot to `install`: the first at once, and the rest from a thread."""

    def __init__(
        self, url: str, job: Job, blank: Snapshot, install: Callable[[Snapshot], None]
    ) -> None:
        self.job, self.install, self.reader = job, install, CheckpointReader(url, job)
        self.problem: str | None = None
        self._blank = blank
        self._changes, self._closing = self._follow(), threading.Event()
        try:
            install(self._load() or self._blank)
        except (Unavailable, OSError, CheckpointError) as error:
            raise JobError(str(error)) from error
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _follow(self) -> Generator[list[Checkpoint] | None]:
        return self.reader.store.follow(lambda name: not is_of_join(name))

    def _load(self) -> Snapshot | None:
        """The next one, or None if there is none just now."""
        found = next(self._changes)
        if not found:
            return None
        values = self.reader.open(found[0], ended=True)
        task = values[TASK]
        state: TaskState = self.reader.check({TASK: task})
        state.decoder.configure(self.job)
        names = [name for name in values if name.startswith(STREAM)]
        self.reader.keep_only([*names, ITEMS])
        return Snapshot(
            state.decoder,
            values[ITEMS] if ITEMS in [*values] else self._blank.catalogue,
            {name.removeprefix(STREAM): values[name]["adapter"] for name in names},
            state.read,
            max(-math.inf, state.watermark.latest),
            bool(task["join"].get("needs clock")),
        )

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                if snapshot := self._load():
                    self.install(snapshot)
                    self.problem = None
            except Exception as error:  # Whatever is wrong, the last snapshot is still good.
                if self.problem != str(error):
                    log.warning("Cannot load a snapshot: %s; trying again", error)
                self.problem = str(error)
                self._changes.close()
                self._closing.wait(RETRY_SECONDS)
                self._changes = self._follow()
        self._changes.close()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(RETRY_SECONDS)
