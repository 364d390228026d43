"""A run with what surrounds it: signals, the live page and the saved one."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from streamregret.jobs.page import check_page
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Source
from streamregret.runtime.runner import Runner


@contextmanager
def interrupting() -> Iterator[None]:
    """Have SIGTERM raise `KeyboardInterrupt`, as Ctrl-C does."""
    with ExitStack() as stack:
        for number in signal.SIGINT, signal.SIGTERM:
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


class Session(ExitStack):
    """While it is entered, a first signal asks the run to checkpoint, and a second does not wait.

    Parameters
    ----------
    addresses
        Where to serve if the job does not say: on the first that is free.
    """

    def __init__(self, job: Job, source: Source | None, addresses: Sequence[str] = ()) -> None:
        super().__init__()
        self.job, self.runner = job, Runner(job, source)
        self.addresses = [job.listen] if job.listen else addresses
        self.url: str | None = None
        self.signals: list[int] = []
        check_page(job)

    def __enter__(self) -> Self:
        if self.addresses:
            from streamregret.export.server import serve

            self.url = self.enter_context(serve(self.runner.status, *self.addresses)).url
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                self.callback(signal.signal, number, signal.signal(number, self._stop))
        return self

    def _stop(self, number: int, _: object) -> None:
        if number in self.signals:
            raise KeyboardInterrupt
        self.signals.append(number)
        self.runner.stop()

    @property
    def cut_short(self) -> bool:
        """Whether Ctrl-C stopped a run whose input has an end."""
        progress = self.runner.status().progress
        return signal.SIGINT in self.signals and progress is not None and progress < 1
