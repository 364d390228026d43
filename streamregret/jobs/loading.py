"""`load`, for a saved learner and for a run's checkpoint."""

import os
from typing import Any

from streamregret.state import saving


def load(path: str | os.PathLike[str], *, key: bytes | None = None, trusted: bool = True) -> Any:
    """Read a file that `save` wrote, or a run's checkpoint.

    Parameters
    ----------
    path
        A file, or a checkpoint's directory or "kafka://" address.
    key
        A secret. If it is given, what is read must have been signed with it.
    trusted
        Whether an unsigned file may hold pickles, which can run any code. Pass False for a file
        that others could have written. A topic is never trusted.

    Returns
    -------
    The object that was saved or, for a checkpoint, a `Result` like the one that `run` returns.

    Examples
    --------
    >>> import tempfile
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update(1.0, {"challenger": 0.5})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sr.save(tracker, f"{folder}/tracker")
    ...     load(f"{folder}/tracker", trusted=False).report().rounds
    1
    """
    if not (os.path.isdir(path) or "://" in os.fspath(path)):
        return saving.load(path, key=key, trusted=trusted)
    from streamregret.jobs.reading import ReportingReader
    from streamregret.jobs.result import Result
    from streamregret.runtime.job import Job

    return Result(ReportingReader(os.fspath(path), Job(source="-"), key, trusted).status())
