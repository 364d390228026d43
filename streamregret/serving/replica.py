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
    """Serves decisions or predictions inside your application, while a trainer learns from them.

    A replica answers from a snapshot of the model, and appends each answer and each reward to a
    log. The trainer reads that log, and its checkpoints are the snapshots. This is the design of
    the Decision Service, and `streamregret serve` is the same thing over HTTP.

    By default the trainer is a thread of this process, and the log is in the checkpoint's
    directory. With `log`, any number of replicas share one trainer, which is `streamregret run` on
    that topic. Any thread may call a replica. Make it after any fork, and close it at the end, or
    use `with`.

    Parameters
    ----------
    model
        A river estimator, or a function that makes one. With None, the built-in `learner` serves.
    checkpoint
        The directory for the state or, with `log`, wherever the trainer writes its checkpoints.
    log
        A Kafka topic for the log, such as "kafka://host:9092/decisions".
    config
        The path of a TOML job file. The other arguments override it.
    settings
        Any setting of a job file. `learner="contextual-bandit"` names a built-in learner. `key`
        names a field whose every value has its own model. `join={"window": "10m", "default": 0}`
        has each decision wait ten minutes for its reward, and then count as 0.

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
        """Choose what to show, and log the decision.

        Parameters
        ----------
        arms
            The arms on offer: a list of ids, a dict of features by id, or None for every registered
            item.
        context
            The user's features, as a dict.
        k
            How many arms to show, as a ranked list. By default one.
        id
            Your own id for the decision. With None, the replica makes one.

        Returns
        -------
        An object with the decision's `id`, the `arms` to show, their `propensities`, and the
        snapshot's `version`. Its `arm` and `propensity` are the first of each.
        """
        request = {"arms": arms, "context": context, "k": k, "id": id}
        answer: ServedDecision = self._do("decide", request)
        return answer

    def reward(self, id: str | int, reward: Any) -> None:
        """Log what a decision earned, and return once the log has it.

        Parameters
        ----------
        id
            The decision's id.
        reward
            A number or, for a list, the arms that were clicked or a dict of rewards by arm.

        Raises
        ------
        LogUnavailable
            If the log does not confirm it. It is safe to call again.
        """
        self._do("reward", {"id": id, "reward": reward})

    def register(self, items: Mapping[Any, Mapping[str, Any] | None]) -> None:
        """Log items' features, so that an offer can be a list of ids, or None for every item.

        Parameters
        ----------
        items
            A dict of features by item id. They replace any that the item had. None removes the
            item.
        """
        self._do("items", items)

    def predict(self, features: Mapping[str, Any], id: str | int | None = None) -> ServedPrediction:
        """Predict, and log the prediction so that its label can be scored.

        Parameters
        ----------
        features
            The features, as a dict.
        id
            Your own id for the prediction. With None, the replica makes one.

        Returns
        -------
        An object with the `id`, the `prediction` and the snapshot's `version`. If the model gives
        intervals, it also has `lower` and `upper`.
        """
        answer: ServedPrediction = self._do("predict", {"features": features, "id": id})
        return answer

    def label(self, id: str | int, y: Any) -> None:
        """Log a prediction's label, and return once the log has it.

        Parameters
        ----------
        id
            The prediction's id.
        y
            The label.

        Raises
        ------
        LogUnavailable
            If the log does not confirm it. It is safe to call again.
        """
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
        """A Prometheus collector of what `streamregret serve` exports, for your own registry."""
        return ReplicaCollector(self._service)

    def close(self) -> None:
        """Send any records that wait. A trainer in this process learns them, and checkpoints."""
        self._service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
