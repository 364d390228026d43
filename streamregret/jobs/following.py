"""Follows a checkpoint that other processes write, to serve the total of all their streams."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from streamregret.export.reader import DutyCycle
from streamregret.export.series import FollowedStatus
from streamregret.jobs.reading import ReportingReader
from streamregret.regret.report.ranking import QUIET_SECONDS
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, duration
from streamregret.runtime.status import Status

log = logging.getLogger("streamregret")

SHARE_OF_A_CORE = 0.2
SHORTEST_REST, LONGEST_REST = 2.0, QUIET_SECONDS / 3
"""Between readings. After a much longer one, streams that are moving would look stale."""


class Follower:
    """Keeps the last good reading of the checkpoint at `url`. `job` gives the means of access."""

    def __init__(self, url: str, job: Job) -> None:
        self.reader, self.patience = ReportingReader(url, job), duration(job.commit_timeout)
        self.reading: Status | None = None
        self._status = FollowedStatus(problem=f"the checkpoint in {url} has yet to be read")
        self._changed_at: float | None = None
        self._busy_since: float | None = None

    def follow(self) -> None:
        """Read and rest by turns, until interrupted."""
        cycle = DutyCycle(SHARE_OF_A_CORE, LONGEST_REST)
        while True:
            started = time.thread_time()
            self.read()
            time.sleep(max(cycle.rest(started), SHORTEST_REST))

    def read(self) -> None:
        self._busy_since = started = time.monotonic()
        try:
            reading = self.reader.status()
        except JobError as error:
            if str(error) != self._status.problem:
                log.warning("%s; trying again", error)
            self._status = replace(self._status, problem=str(error))
        else:
            now = time.monotonic()
            if self.reading is None:
                self._changed_at = now - _age(self.reader.url)
            elif reading.read != self.reading.read:
                self._changed_at = now
            self.reading = reading
            self._status = FollowedStatus(**vars(reading), reading_seconds=now - started)
        finally:
            self._busy_since = None

    def status(self) -> FollowedStatus:
        """A snapshot, from any thread."""
        status, changed, busy = self._status, self._changed_at, self._busy_since
        now, problem = time.monotonic(), status.problem
        if not problem and busy is not None and now - busy > self.patience:
            problem = f"a reading of {self.reader.url} has hung for {now - busy:.0f} s"
        age = None if changed is None else now - changed
        return replace(status, checkpoint_age=age, problem=problem)


def _age(url: str) -> float:
    """The seconds since a checkpoint was written. Only files say."""
    with suppress(OSError, ValueError):
        files = Path(url).iterdir() if Path(url).is_dir() else [Path(url)]
        return max(time.time() - max(file.stat().st_mtime for file in files), 0.0)
    return 0.0
