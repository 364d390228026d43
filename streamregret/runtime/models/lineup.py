"""Which of a job's models a stream has, so that it can follow an edit of the job."""

import functools
from collections.abc import Hashable
from typing import Any

from streamregret.estimators._base.champion import Monitor, unused
from streamregret.estimators._base.learner import Learner
from streamregret.estimators.baselines import baselines
from streamregret.runtime.job import Job, classifies
from streamregret.runtime.models.recipes import Recipe
from streamregret.state import Stateful

PREVIOUS = "previous"


class Lineup(Stateful, tag="lineup"):
    """Models go by their recipes' fingerprints, since a promotion changes their names."""

    _stored = "head listed made"

    def __init__(self, job: Job) -> None:
        self.head = job.model and job.model.fingerprint
        """That of the job's model, which an automatic promotion may have made a challenger."""
        self.listed = {name: recipe.fingerprint for name, recipe in challengers(job).items()}
        self.made: list[tuple[str, Any]] = []
        """Each model that came from the job, after its fingerprint."""

    def make(self, recipe: Recipe) -> Any:
        self.made.append((recipe.fingerprint, model := recipe.make()))
        return model

    def differs(self, other: "Lineup") -> bool:
        return (self.head, self.listed) != (other.head, other.listed)

    def follow(self, job: Job, monitor: Monitor[Any]) -> None:
        """Promote, retire and add. A model that the job still has keeps what it has learnt."""
        new = Lineup(job)
        new_head, self.head, self.listed = new.head != self.head, new.head, new.listed
        former = self._fingerprints(monitor)[monitor.served]
        if new_head or former not in (self.head, *self.listed.values()):
            self._promote_head(job, monitor, former)
        present, wanted = self._fingerprints(monitor), {}
        served = present.pop(monitor.served)
        for name, recipe in challengers(job).items():
            if recipe.fingerprint != served or (served == self.head and name != monitor.served):
                taken = {*self.listed} if name == monitor.served else set()
                wanted[unused(name, taken)] = recipe
        fingerprints = {name: recipe.fingerprint for name, recipe in wanted.items()}
        unlisted = {self.head, *[former] * new_head} - {served, *fingerprints.values()}
        spare = {
            fingerprint: monitor.retire(name)
            for name, fingerprint in present.items()
            if fingerprint not in ([fingerprints[name]] if name in wanted else unlisted)
        }
        for name in (name for name in wanted if name not in _models(monitor)):
            trained = spare.pop(fingerprints[name], None)
            monitor.add(name, self.make(wanted[name]) if trained is None else trained)
        for fingerprint in unlisted & spare.keys():  # Its name has gone to another.
            monitor.add(unused(PREVIOUS, _models(monitor)), spare[fingerprint])
        kept = {*map(id, _models(monitor).values())}
        self.made = [(fingerprint, model) for fingerprint, model in self.made if id(model) in kept]

    def _promote_head(self, job: Job, monitor: Monitor[Any], former: str | None) -> None:
        """Serve the job's model, which is made if need be."""
        present = self._fingerprints(monitor)
        name = next((name for name in present if present[name] == self.head), None)
        if name is None:
            name = unused(job.model.name, {*present, *self.listed})
            monitor.add(name, self.make(job.model))
        monitor.promote(name, next((n for n in self.listed if self.listed[n] == former), PREVIOUS))

    def _fingerprints(self, monitor: Monitor[Any]) -> dict[Hashable, str | None]:
        """By the name that each model has now. A served column has None."""
        known = {id(model): fingerprint for fingerprint, model in self.made}
        return {name: known.get(id(model)) for name, model in _models(monitor).items()}


def _models(monitor: Any) -> dict[Hashable, Any]:
    return {monitor.served: monitor.model, **monitor.challengers}


def measures_itself(job: Job) -> bool:
    """Whether the model tracks its own regret, and so needs no monitor around it."""
    return bool(job.model and isinstance(job.model.sample, Learner) and not job.challengers)


def challengers(job: Job) -> dict[Hashable, Recipe]:
    if job.challengers or measures_itself(job):
        return dict(job.challengers.items())
    return _baseline_recipes(classifies(job))


@functools.cache
def _baseline_recipes(of_classes: bool) -> dict[Hashable, Recipe]:
    return {name: Recipe(model) for name, model in baselines(of_classes).items()}
