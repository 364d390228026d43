"""A run as the person at the terminal meets it: progress, messages and the report."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from streamregret.cli import INTERRUPTED
from streamregret.cli.summary import about_input, show
from streamregret.cli.terminal import say, say_where
from streamregret.jobs.session import Session
from streamregret.runtime.job import Job
from streamregret.runtime.status import Status

ANNOUNCE_SECONDS = 1.0


def execute(session: Session, stay: bool = False) -> int:
    """Run a job, print its report, and return the exit status.

    Parameters
    ----------
    stay
        Whether to go on serving after the report, until a signal comes.
    """
    with session:
        job, runner, signals = session.job, session.runner, session.signals
        if session.url:
            say_where(session.url)
        with _announcing(runner.status, signals), _progress(job, runner.status):
            status = runner.run()
        show(status, job)
        if stay and not signals:
            say("\nStill serving. Press Ctrl-C to stop.")
            while not signals:
                time.sleep(0.1)
    return INTERRUPTED if session.cut_short else 0


def _progress(job: Job, status: Callable[[], Status]) -> AbstractContextManager[object]:
    typed = job.source == "-" and os.isatty(0)
    printed = "-" in (job.output, job.weights, job.dead_letter) and sys.stdout.isatty()
    if typed or printed or not sys.stderr.isatty():
        return ExitStack()
    from streamregret.cli.progress import display

    return display(status)


@contextmanager
def _announcing(status: Callable[[], Status], signals: Sequence[int]) -> Iterator[None]:
    """Say early how an endless stream is read and what it rejects, and say if stopping is slow."""
    done = threading.Event()

    def announce() -> None:
        told = None
        while not (done.wait(ANNOUNCE_SECONDS) or signals):
            now = status()
            news = (now.first_rejects, bool(now.streams), [p.kind for p in now.input_problems])
            if now.read and now.progress is None and news != told:
                say("\n".join(about_input(now)))
                told = news
        if not done.wait(ANNOUNCE_SECONDS / 2):
            say("Stopping. Press Ctrl-C again to quit without a report.")

    thread = threading.Thread(target=announce, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
