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

    def status(self) -> Status:
        status = self._runner.status()
        failure = self._error and f"learning has stopped: {self._error}"
        problem = failure or self._source.log.problem or status.problem
        return dataclasses.replace(status, problem=problem)

    def close(self) -> None:
        """Learn the rest of the log, unless learning is held up, and checkpoint."""
        source, runner, thread = self._source, self._runner, self._thread
        while source.position < source.log.end and thread.is_alive():
            if runner.status().problem:
                break
            thread.join(0.01)
        runner.stop()
        thread.join()
