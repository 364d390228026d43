"""`load`, for a saved learner and for a run's checkpoint."""

import os
from typing import Any

from streamregret.state import saving


def load(path: str | os.PathLike[str], *, key: bytes | None = None, trusted: bool = True) -> Any:
    """Read a file that `save` wrote, or a run's checkpoint as the `Result` that `run` gives.

    Parameters
    ----------
    path
        A file, or a checkpoint's directory or kafka:// address.
    key
        If given, what is read must be signed with it.
    trusted
        Whether what is unsigned may hold pickles, which can run any code. Pass False for a file
        that others could have written. A topic is never trusted.
    """
    if not (os.path.isdir(path) or "://" in os.fspath(path)):
        return saving.load(path, key=key, trusted=trusted)
    from streamregret.jobs.result import Result
    from streamregret.runtime.checkpoints import read_status
    from streamregret.runtime.job import Job

    return Result(read_status(os.fspath(path), Job(source="-"), key, trusted))
