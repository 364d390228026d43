"""What a run leaves."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from streamregret.regret.report import Report
from streamregret.runtime.decode.cells import text
from streamregret.runtime.status import Status

Value = TypeVar("Value")


class Result:
    """The reports and trained models of a run. `run` returns one, as does `load` for a checkpoint.

    Each value of the run's `key` is a stream. Without a key there is one, called "default".

    Parameters
    ----------
    status
        The run's internal state. There is no need to make a `Result` yourself.

    Attributes
    ----------
    reports
        Each stream's `Report`, by name.
    total
        One `Report` over all the streams.
    models
        Each stream's trained model, by name: the one that is being served, or a built-in learner.
    learners
        By name, what measures each stream's regret. For your own model that is a monitor, which
        holds the `challengers`.
    events
        How many records were "read" and "rejected", and the "outcomes" of those that were joined.
    rejected
        How many records were rejected, by reason.

    Examples
    --------
    >>> import streamregret as sr
    >>> rows = [{"shop": shop, "a": 1.5, "b": 2.5, "y": 1.5} for shop in ["oslo", "rome"] * 5]
    >>> result = sr.run(rows, key="shop")
    >>> sorted(result.reports), result.reports["oslo"].rounds, result.total.rounds
    (['oslo', 'rome'], 5, 10)
    """

    def __init__(self, status: Status) -> None:
        self.reports: Mapping[str, Report] = _ByStream(status, lambda each: each.report())
        self.models = _ByStream(status, lambda each: getattr(each, "model", each))
        self.learners = _ByStream(status, lambda each: getattr(each, "learner", each))
        self.events, self.rejected = status.events, dict(status.rejected)
        self._status = status

    @functools.cached_property
    def total(self) -> Report:
        """One `Report` over all the streams."""
        return self._status.total().report()

    def __repr__(self) -> str:
        return f"Result(events={self.events}, streams={self.reports})"


class _ByStream(Mapping[str, Value]):
    """Each value is made when it is asked for, since there may be very many streams."""

    def __init__(self, status: Status, get: Callable[[Any], Value]) -> None:
        self._streams, self._get = status.streams, get

    def __getitem__(self, name: str) -> Value:
        known = name if name in self._streams else text(name)  # As the key 7 is the stream "7".
        return self._get(self._streams[name if known is None else known])

    def __iter__(self) -> Iterator[str]:
        return iter(self._streams)

    def __len__(self) -> int:
        return len(self._streams)

    def __repr__(self) -> str:
        return f"<{len(self):,}: {', '.join(map(repr, [*self][:5]))}{', ...' * (len(self) > 5)}>"
