"""Keeps the other fields of a label's event from passing for forecasts."""

import numpy as np

from streamregret.runtime.batches import LOOSE, Events, present
from streamregret.state import Stateful

_REMEMBERED = 100_000


class Asides(Stateful, tag="label fields"):
    """A label that comes early, or has no prediction, would be a whole round if it had features.

    So once predictions have come without labels, an event that has a label and an id is only a
    label unless it has a field that one of those had.

    Examples
    --------
    >>> features = {"a": np.array([2.0, np.nan]), "latency": np.array([np.nan, 55.0])}
    >>> events = Events(np.arange(2), features, np.array([np.nan, 1.0]), ids=np.array([*"xy"], "O"))
    >>> list(Asides().clear(events).rows())
    [{'a': 2.0}, {}]
    """

    _stored = "predicted cleared"

    def __init__(self) -> None:
        self.predicted: dict[str, None] = {}
        """The fields that events without labels have had."""
        self.cleared: dict[str, None] = {}

    @property
    def found(self) -> set[str]:
        return self.cleared.keys() - self.predicted.keys()

    def clear(self, events: Events, keyed: bool = False) -> Events:
        """The events, with no features for those that are only labels, or have no key."""
        if events.ids is None:
            return events
        nobody = np.zeros(len(events), bool)
        labelled = nobody if events.labels is None else present(events.labels)
        keyless = ~(nobody if events.keys is None else present(events.keys)) & keyed
        if labelled.all() and not (self.predicted or keyless.any()):
            return events
        begun, familiar = nobody | bool(self.predicted), nobody
        given = {name: present(column) for name, column in events.features.items()}
        for name, has in given.items():
            known = np.logical_or.accumulate(has & ~labelled) | (name in self.predicted)
            begun, familiar = begun | known, familiar | (has & (known | (name == LOOSE)))
            if known[-1]:
                _note(self.predicted, name)
        only_labels = labelled & present(events.ids) & (keyless | (begun & ~familiar))
        for name, has in given.items():
            if (has & only_labels).any():
                events.features[name] = events.features[name].copy()
                events.features[name][only_labels] = None
                _note(self.cleared, name)
        return events


def _note(names: dict[str, None], name: str) -> None:
    names[name] = None
    if len(names) > _REMEMBERED:
        del names[next(iter(names))]
