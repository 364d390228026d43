"""Replaces the names in a job with the models, metrics and loss that they stand for."""

from os.path import abspath
from typing import Any

import msgspec

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import MODEL, Job, classifies
from streamregret.runtime.models.naming import Finder, describe


def resolve(job: Job) -> Job:
    finder, found = Finder(), dict[str, Any]()
    if isinstance(job.loss, str) and ":" in job.loss and not job.loss.startswith("pinball:"):
        found["loss"] = finder.find(job.loss)
    found["metrics"] = tuple(_metric(each, finder) for each in job.metrics)
    if job.model is not None or job.challengers:
        if job.learner not in ("blend", MODEL):
            raise JobError(f"--model and --challenger take the place of --learner {job.learner}")
        if (job.model is None) == (job.served is None):
            raise JobError("say what is served with one of --model and --served")
        model = None if job.model is None else _recipe(job.model, finder, "the model")
        others = {
            n: _recipe(c, finder, f"the challenger {n!r}") for n, c in job.challengers.items()
        }
        found |= {"learner": MODEL, "model": model, "challengers": others}
        if job.loss is None and (model or next(iter(others.values()))).classifies:
            found["loss"] = "log"
    elif job.learner == MODEL:
        raise JobError("name the model with --model FILE.py:NAME")
    job = msgspec.structs.replace(job, **found, code=(*finder.files, *map(abspath, job.code)))
    _check_kinds(job)
    return job


def _recipe(given: Any, finder: Finder, what: str) -> Any:
    from streamregret.runtime.models.recipes import Recipe  # River is slow to load.

    name = given.rpartition(":")[2] if isinstance(given, str) else None
    value = given if name is None else finder.find(given)
    try:
        return Recipe(value, name)
    except Exception as error:
        raise JobError(f"{what} cannot be made: {describe(error)}") from error


def _metric(given: Any, finder: Finder) -> Any:
    if not isinstance(given, str):
        return given
    if ":" in given:
        return finder.find(given)
    from river import metrics

    kinds = {name.lower(): getattr(metrics, name) for name in metrics.__all__ if name[0].isupper()}
    try:
        return kinds[given.lower()]()
    except (KeyError, TypeError):
        raise JobError(
            f"{given!r} is not one of river's metrics that need no arguments, such as MAE, RMSE, "
            "Accuracy or ROCAUC; give any other as FILE.py:NAME"
        ) from None


def _check_kinds(job: Job) -> None:
    """A regressor's number would otherwise be scored as a class, or a class as a number."""
    for name, recipe in {"the model": job.model, **job.challengers}.items():
        learns = recipe and hasattr(recipe.sample, "learn_one")
        if recipe and (learns or recipe.classifies) and recipe.classifies != classifies(job):
            kind, other = (
                ("a classifier", "numbers") if recipe.classifies else ("no classifier", "classes")
            )
            raise JobError(f"{name} is {kind}, and the job is about {other}")
