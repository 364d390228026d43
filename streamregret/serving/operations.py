"""What a service can be asked, over HTTP or from Python, and how long each waits for the log."""

from collections.abc import Callable
from concurrent.futures import Future
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec

from streamregret.runtime.decode.records import MAX_DEPTH
from streamregret.runtime.job import duration
from streamregret.serving import deciding, messages, predicting
from streamregret.serving.log import LogUnavailable, Receipt
from streamregret.serving.service import Service

CONFIRM_SECONDS = 5.0
MIB = 1 << 20


class Operation(NamedTuple):
    summary: str
    act: Callable[[Service, Any, bytes], tuple[Any, Receipt]]
    of_policy: bool
    request: Any
    answer: Any = None
    """If there is none, all that the caller wants is to have the request in the log."""
    status: HTTPStatus = HTTPStatus.OK
    method: str = "POST"
    most_bytes: int = MIB

    def perform(self, service: Service, body: bytes) -> tuple[Any, Receipt]:
        """From Python too a request is JSON, so a replica takes just what its trainer will read."""
        if self.of_policy != service.decides:
            does = "decides" if service.decides else "predicts"
            raise ValueError(f"that is not for the {service.job.learner} learner, which {does}")
        try:
            return self.act(service, msgspec.json.decode(body, type=self.request), body)
        except RecursionError:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None


OPERATIONS = {
    "decide": Operation(
        "Choose what to show",
        deciding.decide,
        True,
        messages.DecideRequest,
        messages.ServedDecision,
    ),
    "reward": Operation(
        "Log a reward", deciding.reward, True, messages.RewardRequest, status=HTTPStatus.ACCEPTED
    ),
    "items": Operation(
        "Register items' features by id; null removes an item",
        deciding.register,
        True,
        messages.Items,
        status=HTTPStatus.NO_CONTENT,
        method="PUT",
        most_bytes=16 * MIB,
    ),
    "predict": Operation(
        "Predict", predicting.predict, False, messages.PredictRequest, messages.ServedPrediction
    ),
    "label": Operation(
        "Log a label", predicting.label, False, messages.LabelRequest, status=HTTPStatus.ACCEPTED
    ),
}


def patience(service: Service, operation: Operation) -> float:
    """The seconds to wait for a receipt: none, once the broker has been silent for longer.

    A decision waits too, because its reward may be acknowledged by another replica.
    """
    longest = duration(service.job.serving.patience) if operation.answer else CONFIRM_SECONDS
    return longest if service.log.delay < longest else 0.0


def confirm(service: Service, operation: Operation, receipt: Future[None]) -> None:
    if not (operation.answer or receipt.done()):
        cause = service.log.problem or f"{service.job.log} has not answered"
        raise LogUnavailable(f"{cause}; send it again, which is safe")
