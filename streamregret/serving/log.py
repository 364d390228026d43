"""What a replica appends to."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

Receipt = Future[None] | None
"""Done once a record is in the log. None if it already is."""


class LogUnavailable(OSError):
    """Raised by a `Replica` when its log does not confirm a record, as when the broker is down.

    It is safe to send the record again, since a repeat counts once.

    Examples
    --------
    >>> def send_reward(replica, id, reward, tries=3):
    ...     for _ in range(tries):
    ...         try:
    ...             return replica.reward(id, reward)
    ...         except LogUnavailable as error:
    ...             last = error
    ...     raise last
    """


class AppendLog(ABC):
    problem: str | None = None
    """Why records are not getting through, if they are not."""
    backlog_bytes = 0
    """Of the records that have yet to get through."""

    @abstractmethod
    def append(self, key: str | None, record: bytes) -> Receipt:
        """Add a record without waiting, or raise `LogUnavailable` if there is no room for it."""

    @property
    def delay(self) -> float:
        """For how many seconds the oldest record in the backlog has waited."""
        return 0.0

    @abstractmethod
    def close(self) -> None: ...
