"""The trainer, as a thread of the one process that is a whole service."""

import dataclasses
import logging
import threading

from streamregret.runtime.job import Job
from streamregret.runtime.runner import Runner
from streamregret.runtime.status import Status
from streamregret.serving.local_log import LocalLog, LocalLogSource

log = logging.getLogger("streamregret")


class Trainer:
    """An ordinary run over the log. Making one waits until it has caught up, or raises.

    If it fails later the service goes on, since the log keeps all that it has yet to learn.
    """

    def __init__(self, job: Job, local: LocalLog) -> None:
        self._source = source = LocalLogSource(local)
        self._runner = Runner(job, source)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        while not source.ready.wait(0.01):
            if self._error:
                raise self._error

    def _run(self) -> None:
        try:
            self._runner.run()
        except Exception as error:
            self._error = error
            if self._source.ready.is_set():
                log.error("Learning has stopped, and nothing is lost: %s", error)

    def _problem(self) -> str | None:
        if self._error:
            return f"learning has stopped: {self._error}"
        return self._runner.status().problem

    def status(self) -> Status:
        problem = self._problem() or self._source.log.problem
        return dataclasses.replace(self._runner.status(), problem=problem)

    def close(self) -> None:
        """Learn the rest of the log, unless learning is held up, and checkpoint."""
        source, thread = self._source, self._thread
        while source.position < source.log.end and thread.is_alive() and not self._problem():
            thread.join(0.01)
        self._runner.stop()
        thread.join()
