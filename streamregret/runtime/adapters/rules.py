"""Blends under a rule other than the default."""

from typing import Any

from streamregret import experts
from streamregret.runtime.adapters.forecasts import Forecasts, refuse_served
from streamregret.runtime.job import Job

RULES: dict[str, type[experts.Rule]] = {
    "hedge": experts.Hedge,
    "fixed-share": experts.FixedShare,
    "ml-poly": experts.MLPoly,
    "ada-normal-hedge": experts.AdaNormalHedge,
    "geometric-cover": experts.GeometricCover,
    "regret-matching": experts.RegretMatching,
}


class RuleForecasts(Forecasts):
    def build(self, job: Job, **settings: Any) -> Any:
        refuse_served(job)
        return super().build(job, rule=RULES[job.learner](), **settings)
