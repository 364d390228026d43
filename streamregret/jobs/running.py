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
    """Run a model over a file, a topic or a frame, and track its regret, as the command does.

    Each event is predicted before it is learnt. It returns when the source ends. On a Kafka topic
    it goes on until Ctrl-C or SIGTERM.

    Parameters
    ----------
    source
        A file, a directory, a glob, a list of files, a "kafka://host:9092/topic" address, a data
        frame, or an iterable of dicts or of `(x, y)` pairs.
    model
        A river estimator, or a function that makes one. Each key trains its own copy, which starts
        with what the given one has learnt. With None, a built-in learner is used, which by default
        blends the columns as forecasts.
    config
        The path of a TOML job file. The other arguments override it.
    settings
        Any setting of a job file. The usual ones follow.

    Other Parameters
    ----------------
    target
        The column that holds the label, by default "y".
    time
        The column that holds the event time.
    id
        The column by which a label that comes as a separate event finds its prediction.
    key
        A column whose every value is a stream, with a model and a report of its own.
    segment
        A column by whose values each stream's regret is also reported.
    delay
        How long after its prediction each label is learnt: rounds, or a span such as "48h".
    learner
        The name of a built-in learner, such as "blend", "bandit" or "contextual-bandit".
    challengers
        Models to compare `model` with, in a list or a dict by name.
    loss
        A name such as "squared" or "log", a river loss, or a function of the label and prediction.
    metrics
        River metrics to report, or their names.
    output
        A file or a topic to write the predictions to.
    checkpoint
        A directory or a topic to keep the state in. The next run resumes from it.
    listen
        A "host:port" on which to serve Prometheus metrics and the live page during the run.

    Returns
    -------
    A `Result`, with each stream's report and trained model.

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
