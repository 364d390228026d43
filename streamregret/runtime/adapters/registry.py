"""The learners that a job can name."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from streamregret.runtime.adapters.base import LearnerAdapter
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import MODEL, Job, most_segments


class LearnerKind(NamedTuple):
    """Its code is named and not imported, so that a run loads only the learner that it uses."""

    builder: str
    """In this package, what makes the adapter from the job and any `part`."""
    part: str = ""
    """Under `streamregret`, the class of its rule, method or policy."""
    takes_text: bool = True
    """Whether text and list fields are features too, or only numbers."""
    verbatim: tuple[str, ...] = ()
    """Fields, with any nested in them, that name things and so are never read as numbers."""

    @property
    def blends(self) -> bool:
        """Whether each column is a forecast of the label."""
        return self.builder == "forecasts:blend"

    @property
    def decides(self) -> bool:
        return self.builder.startswith("policies:")

    @property
    def predicts(self) -> bool:
        """Whether a label is the truth, and not the reward for a choice."""
        return not self.verbatim


def _rule(name: str) -> LearnerKind:
    return LearnerKind("forecasts:blend", f"experts.{name}", takes_text=False)


def _method(name: str) -> LearnerKind:
    return LearnerKind("linear:convex", f"convex.{name}")


def _policy(name: str) -> LearnerKind:
    return LearnerKind("policies:PolicyAdapter", name, verbatim=("arms",))


LEARNERS = {
    "blend": LearnerKind("forecasts:blend", takes_text=False),
    "multi-scale": _rule("MultiScale"),
    "hedge": _rule("Hedge"),
    "fixed-share": _rule("FixedShare"),
    "ml-poly": _rule("MLPoly"),
    "ada-normal-hedge": _rule("AdaNormalHedge"),
    "geometric-cover": _rule("GeometricCover"),
    "regret-matching": _rule("RegretMatching"),
    "strongly-adaptive": LearnerKind("linear:strongly_adaptive", takes_text=False),
    "adaptive": LearnerKind("linear:adaptive"),
    "gradient-descent": _method("GradientDescent"),
    "strongly-convex-descent": _method("StronglyConvexDescent"),
    "ftrl": _method("FollowTheRegularizedLeader"),
    "mirror-descent": _method("EuclideanMirrorDescent"),
    "entropic-mirror-descent": _method("EntropicMirrorDescent"),
    "adagrad": _method("AdaGrad"),
    "newton": _method("OnlineNewtonStep"),
    "coin-betting": _method("CoinBetting"),
    "ader": _method("Ader"),
    MODEL: LearnerKind("models:ModelAdapter"),
    "logs": LearnerKind("logs:LogAdapter", verbatim=("arms", "choice")),
    "bandit": _policy("AdaptiveBandit"),
    "contextual-bandit": _policy("AdaptiveContextualBandit"),
    "exp3s": _policy("Exp3S"),
}


def find_learner(name: str) -> LearnerKind:
    if name not in LEARNERS:
        raise JobError(f"no learner is called {name!r}; there are: {', '.join(LEARNERS)}")
    return LEARNERS[name]


def part_class(name: str) -> Any:
    """The class of a learner's rule, method or policy."""
    return resolve_name(f"streamregret:{LEARNERS[name].part}")


def cold(job: Job) -> Job:
    """The job for an adapter that will learn nothing, and so need not read the `warm_start`."""
    return msgspec.structs.replace(job, warm_start=None)


def _check_flags(job: Job, kind: LearnerKind) -> None:
    of_logs = job.item, job.propensity, job.position, job.cost, job.items
    if kind.predicts and any(of_logs):
        raise JobError(
            "--item, --propensity, --position, --cost and --items are for --learner logs or a "
            f"policy, not for {job.learner}"
        )
    if job.replay and job.learner != "logs":
        raise JobError("--replay tries a policy on a log, and needs --learner logs")
    if job.warm_start and not (kind.decides or job.replay):
        raise JobError(f"--warm-start is for a policy or --replay, not for {job.learner}")


def build_adapter(job: Job) -> LearnerAdapter:
    _check_flags(job, kind := find_learner(job.learner))
    parts = [part_class(job.learner)] if kind.part else []
    try:
        adapter: LearnerAdapter = resolve_name(f"{__package__}.{kind.builder}")(job, *parts)
        if job.segment:
            adapter._limit_segments(most_segments(job))
        if job.interval is not None:
            adapter.give_intervals(job.interval)
        if job.metrics:
            adapter.learner.keep_metrics(job.metrics)
    except (TypeError, ValueError) as error:
        raise JobError(str(error)) from error
    return adapter
