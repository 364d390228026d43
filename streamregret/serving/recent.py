"""A replica's latest answers, so that a request that is sent again gets the same one."""

from collections import OrderedDict
from typing import Any

REMEMBERED = 50_000


class IdTaken(ValueError):
    """The trainer keeps only the first answer under an id, so a second would mislead it."""


class RecentAnswers:
    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[int, Any]] = OrderedDict()

    def get(self, id: str) -> Any:
        return self._answers.get(id, (0, None))[1]

    def repeated(self, id: str, request: int) -> Any:
        """The answer already given under this id to a request with this hash, if any."""
        before, answer = self._answers.get(id, (request, None))
        if before != request:
            raise IdTaken(f"the id {id!r} was used for another request")
        return answer

    def add(self, id: str, request: int, answer: Any) -> None:
        self._answers[id] = request, answer
        if len(self._answers) > REMEMBERED:
            self._answers.popitem(last=False)
