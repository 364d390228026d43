"""`BlendRanker`, which blends the predicted ratings of several river rankers."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from river import reco

from streamregret.docstrings import LEARNING, PREDICTING, REGRESSOR, ROUND, shared
from streamregret.estimators._base.clones import ClonesFresh
from streamregret.estimators._base.members import Members, Models, listed
from streamregret.estimators._base.pending import MAX_PENDING, Features
from streamregret.estimators.blend import BlendRegressor
from streamregret.experts.base import Rule
from streamregret.experts.multi_scale import fresh
from streamregret.regret.delegating import Delegating
from streamregret.regret.report import Report
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths
from streamregret.state import Stateful


class AsRegressor(Stateful, tag="ranker as regressor"):
    """Wraps a ranker as a regressor whose features are "user", "item" and "context"."""

    _stored = "ranker"

    def __init__(self, ranker: reco.base.Ranker) -> None:
        self.ranker = ranker

    def predict_one(self, x: Features) -> float:
        return self.ranker.predict_one(x["user"], x["item"], x["context"])

    def learn_one(self, x: Features, y: float) -> None:
        self.ranker.learn_one(x["user"], x["item"], y, x["context"])


class PairBlend(BlendRegressor, tag="pair blend"):
    """A blend that uses the (user, item) pair as the id of a prediction that was given none.

    Ranking a catalogue makes thousands of those at once, and few are ever rated. So while they are
    most of what waits, they expire before any prediction that has a real id.
    """

    _stored = "_pairs"

    def _set_up(self, *parts: Any) -> None:
        self._pairs: OrderedDict[Hashable, None] = OrderedDict()
        """Those that were predicted without an id, the oldest first."""
        super()._set_up(*parts)

    def learn_pair(self, x: Features, y: float, time: Any, segment: Hashable) -> None:
        pair = x["user"], x["item"]
        with self._tracking.lock:
            last = self._latest
            at_hand = last is not None and (last["user"], last["item"]) == pair
            self.learn_one(x, y, id=None if at_hand else pair, time=time, segment=segment)
            self._pending.forget(pair)
            self._pairs.pop(pair, None)

    def _remember(self, x: Features, id: Hashable) -> None:
        pending, pairs = self._pending, self._pairs
        if id is None:
            pairs[id := (x["user"], x["item"])] = None
            pairs.move_to_end(id)
        rows, most = pending.rows_by_id, pending.most(self._core.served)
        while len(rows) >= most and id not in rows and len(pairs) > max(most // 2, 1):
            if (oldest := pairs.popitem(last=False)[0]) in rows:
                pending.expire(rows[oldest])
        super()._remember(x, id)


@shared(REGRESSOR)
@dataclass(eq=False, repr=False)
class BlendRanker(Delegating, Stateful, ClonesFresh, reco.base.Ranker, tag="blend ranker"):
    """Trains several river rankers, and blends their predicted ratings.

    The weights follow whichever ranker is doing best. By default they are those of `MultiScale`, a
    variant of the ML-Poly rule. `report()` gives the regret: how much more the blend has lost than
    each ranker. A rating is scored against the prediction with the same `id`, or else against the
    latest one for its user and item, whether `predict_one` or `rank` made it.

    Parameters
    ----------
    models
        River rankers, in a list or a dict by name. Their scores must predict the same rating.
    {loss, rule, windows, switches, alert}
    max_pending
        The most predictions that can wait for a rating. Past it the oldest expire, but half of the
        room is kept for those with an `id` if they need it.

    Examples
    --------
    >>> ranker = BlendRanker({"biases": reco.Baseline(), "factors": reco.FunkMF(seed=1)})
    >>> for _ in range(50):
    ...     ranker.learn_one("Ann", "Alien", 5.0)
    ...     ranker.learn_one("Ann", "Cats", 1.0)
    >>> ranker.rank("Ann", {"Alien", "Cats"})
    ['Alien', 'Cats']
    >>> list(ranker.report().windows["all"].candidates)
    ['biases', 'factors']

    References
    ----------
    Gaillard, Stoltz and van Erven (2014). A second-order bound with excess losses.
    """

    _stored = "_rankers _blend"

    models: Models
    loss: Any = "squared"
    rule: Rule | None = None
    windows: Lengths = (1000,)
    switches: int = 5
    alert: Alert | None = None
    max_pending: int = MAX_PENDING

    def __post_init__(self) -> None:
        self.models = listed(self.models)
        self._rankers = Members(self.models).models
        for name, ranker in self._rankers.items():
            if not isinstance(ranker, reco.base.Ranker):
                raise TypeError(f"{name!r} is not a river ranker: {ranker!r}")
        members = {name: AsRegressor(ranker) for name, ranker in self._rankers.items()}
        rule = fresh(self.rule)  # An error that one rating shares says nothing of the next.
        settings = self.loss, rule, self.windows, self.switches, self.alert, self.max_pending
        self._blend = PairBlend(members, *settings)

    @property
    def _lock(self) -> Any:
        return self._blend._lock

    @property
    def is_contextual(self) -> bool:
        """Whether any of the rankers uses context features."""
        return any(ranker.is_contextual for ranker in self._rankers.values())

    @shared(PREDICTING)
    def predict_one(
        self,
        user: Hashable,
        item: Hashable,
        x: Features | None = None,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> float:
        """Return the predicted rating, and remember it so that `learn_one` can score it.

        Parameters
        ----------
        {user, item}
        x
            Context features as a dict, for rankers that use them.
        {id, time, segment}
        """
        features = {"user": user, "item": item, "context": x}
        return self._blend.predict_one(features, id=id, time=time, segment=segment)

    @shared(LEARNING)
    def learn_one(
        self,
        user: Hashable,
        item: Hashable,
        y: float,
        x: Features | None = None,
        *,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Score the prediction that was served, and train every ranker on the rating.

        Parameters
        ----------
        {user, item}
        y
            The rating.
        x
            Context features as a dict, for rankers that use them.
        id
            The id that the prediction was given. With None, it is found by its user and item.
        {time, segment}
        """
        features = {"user": user, "item": item, "context": x}
        if id is None:
            self._blend.learn_pair(features, y, time, segment)
        else:
            self._blend.learn_one(features, y, id=id, time=time, segment=segment)

    def forget(self, id: Hashable) -> None:
        """Drop the prediction made under `id`, whose rating will never come."""
        self._blend.forget(id)

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report` of the regret against each ranker. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        return self._blend.report(detail)

    @property
    def _tracked(self) -> Any:
        return self._blend

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"models": [reco.Baseline(), reco.BiasedMF(seed=1)]}
