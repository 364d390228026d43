"""`run`."""

import logging
import os
from pathlib import Path
from typing import Any

from streamregret.jobs.arguments import as_settings
from streamregret.jobs.iterables import IterableSource
from streamregret.jobs.page import save_page
from streamregret.jobs.result import Result
from streamregret.jobs.session import Session
from streamregret.runtime.job import load_job
from streamregret.runtime.status import Status

log = logging.getLogger("streamregret")


def run(
    source: Any = None,
    model: Any = None,
    *,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Run a model on a source, predicting each event before learning it, and track its regret.

    It returns when the source ends. On a topic it goes on until Ctrl-C or SIGTERM.

    Parameters
    ----------
    source
        Whatever `streamregret run` reads, a data frame, or an iterable of dicts or of `(x, y)`.
    model
        A river estimator, which is cloned for each key, or a function that makes one. Without
        it, the built-in `learner` blends the columns.
    config
        A TOML job file, which the other arguments override.
    settings
        As in a job file, such as `target`, `key`, `segment`, `delay`, `checkpoint` and `listen`.
        `challengers`, `metrics` and `loss` may be objects.

    Examples
    --------
    >>> from river import datasets, linear_model, preprocessing
    >>> model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    >>> report = run(datasets.Phishing(), model, metrics=["Accuracy"]).reports["default"]
    >>> report.rounds, round(report.metrics["Accuracy"], 3)
    (1250, 0.893)
    """
    given = as_settings(model=model, **settings)
    events = None if source is None or _names_files(source) else IterableSource(source)
    if events:
        given |= events.settings(given)
    else:
        given |= as_settings(source=source)
    job = load_job(Path(config) if config else None, given)
    with Session(job, events) as session:
        if events:
            events.prepare(session.runner.job)
        status = session.runner.run()
    if session.cut_short:
        raise KeyboardInterrupt
    save_page(status, job)
    _warn(status)
    return Result(status)


def _names_files(source: Any) -> bool:
    names = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(name, str | os.PathLike) for name in names)


def _warn(status: Status) -> None:
    """A program prints no report, and must still hear of what was passed over."""
    for first in status.first_rejects[:1]:
        counts = f"{sum(status.rejected.values()):,} of {status.read:,} records"
        log.warning("Rejected %s, first at %s: %s", counts, first.where, first.detail)
    for problem in status.input_problems:
        log.warning("Do not trust this result: %s.", problem.text)
