"""A learner for each key."""

import math

from streamregret.compiled.moulds import Mould
from streamregret.runtime.adapters.base import LearnerAdapter
from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.state import Stateful

DEFAULT = "default"
MOULDS = 64


class TooManyKeys(ValueError):
    pass


class LearnerFactory:
    """Makes a job's streams, from a mould for each number of features that they start with."""

    def __init__(self, job: Job) -> None:
        self.job = job
        try:
            self.sample = find_learner(job.learner)(job)
        except (TypeError, ValueError) as error:
            raise JobError(str(error)) from error
        self._plain = Mould(self.sample)
        self._moulds: dict[int, Mould[LearnerAdapter]] = {}

    def make(self, features: int) -> LearnerAdapter:
        if features not in self._moulds:
            if len(self._moulds) >= MOULDS:
                self._moulds.clear()
            (stream := self._plain.cast()).reserve(features)
            self._moulds[features] = Mould(stream)
        return self._moulds[features].cast()


class Streams(Stateful):
    """Streams by name. Event time is cut into periods, and one that sits out a whole one goes."""

    def __init__(self) -> None:
        self.by_name: dict[str, LearnerAdapter] = {}
        self.last_period: dict[str, float] = {}
        self.period = -math.inf

    def get(self, name: str, maker: LearnerFactory, features: int) -> LearnerAdapter:
        """The stream that an event with so many features is for, made if need be."""
        if name not in self.by_name:
            if len(self.by_name) >= maker.job.limits.keys:
                raise TooManyKeys(f"there are {len(self.by_name)} streams already (limits.keys)")
            self.by_name[name] = maker.make(features)
        self.last_period[name] = self.period
        return self.by_name[name]

    def expire(self, period: float) -> set[str]:
        """Enter a period, and return the streams that were dropped for being idle."""
        self.period = period
        idle = {name for name, last in self.last_period.items() if last < period - 1}
        for name in idle:
            del self.by_name[name], self.last_period[name]
        return idle
