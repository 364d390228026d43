"""The service as a Python class, for use inside an application."""

import os
from collections.abc import Mapping
from concurrent.futures import wait
from pathlib import Path
from typing import Any, Self

from streamregret.jobs.arguments import as_settings
from streamregret.runtime.job import load_job
from streamregret.serving.messages import ServedDecision, ServedPrediction
from streamregret.serving.metrics import ReplicaCollector
from streamregret.serving.operations import OPERATIONS, confirm, patience
from streamregret.serving.service import Service, encode


class Replica:
    """Decides or predicts from the latest snapshot, and appends each answer and reward to a log.

    A trainer reads that log, and its checkpoints are the snapshots. By default the trainer is a
    thread of this process, and the log is in the checkpoint's directory. With `log`, any number
    of replicas share one trainer, which is `streamregret run` on that topic. Any thread may call a
    replica. Make it after any fork, and close it at the end.

    Parameters
    ----------
    model
        A river estimator, or a function that makes one. Without it, the built-in `learner` serves.
    checkpoint
        A directory or, with `log`, wherever the trainer checkpoints.
    log
        A topic, such as "kafka://host:9092/decisions".
    config
        A TOML job file, which the other arguments override.
    settings
        As in a job file, such as `learner`, `key` and `join={"window": "10m", "default": 0}`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as state:
    ...     with Replica(learner="contextual-bandit", checkpoint=state) as replica:
    ...         replica.register({"hat": {"price": 30}, "cap": {"price": 12}})
    ...         decision = replica.decide(["hat", "cap"], {"city": "Oslo"})
    ...         replica.reward(decision.id, 1)
    >>> decision.arm in ("hat", "cap"), decision.version
    (True, 0)

    References
    ----------
    Agarwal and others (2016). Making contextual decisions with low technical debt.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        log: str | None = None,
        config: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        given = as_settings(model=model, checkpoint=checkpoint, log=log, **settings)
        self._service = Service(load_job(Path(config) if config else None, given | {"source": "-"}))

    def decide(
        self,
        arms: Any = None,
        context: Mapping[str, Any] | None = None,
        k: int | None = None,
        id: str | int | None = None,
    ) -> ServedDecision:
        """Choose `k` arms, by default one. The answer has `id`, `arms`, `propensities`, `version`.

        `arms` is a list of ids, or `{id: features}`, or None for every registered item.
        """
        request = {"arms": arms, "context": context, "k": k, "id": id}
        answer: ServedDecision = self._do("decide", request)
        return answer

    def reward(self, id: str | int, reward: Any) -> None:
        """Log a decision's reward: a number or, for a list, the clicked arms or `{arm: reward}`.

        It returns once the log has it. After `LogUnavailable`, it is safe to call again.
        """
        self._do("reward", {"id": id, "reward": reward})

    def register(self, items: Mapping[Any, Mapping[str, Any] | None]) -> None:
        """Give items' features by id, so that offers can be bare ids. None removes an item."""
        self._do("items", items)

    def predict(self, features: Mapping[str, Any], id: str | int | None = None) -> ServedPrediction:
        """The answer has `id`, `prediction` and `version`, and any `lower` and `upper`."""
        answer: ServedPrediction = self._do("predict", {"features": features, "id": id})
        return answer

    def label(self, id: str | int, y: Any) -> None:
        """Log a prediction's label. It returns, or raises, as `reward` does."""
        self._do("label", {"id": id, "y": y})

    def _do(self, name: str, request: Any) -> Any:
        operation, service = OPERATIONS[name], self._service
        answer, receipt = operation.perform(service, encode(request))
        if receipt:
            wait([receipt], patience(service, operation))
            confirm(service, operation, receipt)
        return answer

    @property
    def version(self) -> int:
        """How many records of the log the trainer had read for the snapshot in use."""
        return self._service.snapshot.version

    @property
    def staleness(self) -> float:
        """For how many seconds the snapshot has lacked something that this replica logged."""
        return self._service.staleness

    @property
    def collector(self) -> ReplicaCollector:
        """What `streamregret serve` shows under /metrics, for a Prometheus registry of your own."""
        return ReplicaCollector(self._service)

    def close(self) -> None:
        """Send what is left of the backlog, and have any trainer here checkpoint."""
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
