"""Regret against other policies, from the log of the one that ran."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streamregret.docstrings import BATCH, LOGGED, ROUND, TRACKER, shared
from streamregret.offpolicy import impression
from streamregret.offpolicy.accumulator import LogAccumulator, LogFeed
from streamregret.offpolicy.impression import Shown, checked_reward, shown
from streamregret.offpolicy.log_columns import batch
from streamregret.regret.report import Report
from streamregret.regret.slots import MAX_CANDIDATES, number
from streamregret.regret.state import Tracked, TrackerState
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

REMEMBERED_IDS = 100_000


@shared(TRACKER)
class OffPolicyTracker(Tracked[LogFeed], tag="off-policy tracker"):
    """Estimates what other policies would have earned, from the log of the policy that ran.

    The other policies are its challengers. For each shown item, it needs the reward, the propensity
    (the probability with which the item was shown), and what each challenger would have shown. Each
    window of the report has `estimates` of every challenger's mean reward: by inverse propensity
    scoring, self-normalised and doubly robust. The loss is minus the reward, so the regret is in
    lost clicks.

    Parameters
    ----------
    {windows, switches, max_candidates, alert}
    doubly_robust
        Whether the regrets use the doubly robust estimate, in place of inverse propensity scoring.
    audit
        Whether to test that the importance weights average 1, as they do with true propensities.
        A log that fails gives no estimates and no alarm. Turn it off only if the propensities are
        exact by construction.

    Examples
    --------
    A ranker shows one of two items at random, and only "new" is ever clicked.

    >>> tracker = OffPolicyTracker()
    >>> for item in ["old", "new"] * 500:
    ...     tracker.update(item == "new", 0.5, item=item, choices={"fresh": "new"})
    >>> report = tracker.report()
    >>> estimate = report.windows["all"].estimates["fresh"]
    >>> estimate.served, estimate.ips, report.alert.state
    (0.5, 1.0, 'losing')

    References
    ----------
    Dudík, Langford and Li (2011). Doubly robust policy evaluation and learning.
    Swaminathan and Joachims (2015). The self-normalized estimator for counterfactual learning.
    """

    _stored = "_tracking _ids _duplicates"

    def __init__(
        self,
        windows: Lengths = (1000,),
        switches: int = 5,
        max_candidates: int = MAX_CANDIDATES,
        alert: Alert | None = None,
        doubly_robust: bool = False,
        audit: bool = True,
    ) -> None:
        core = LogFeed(LogAccumulator(), doubly_robust)
        core.accumulator.detector.audits = audit
        self._tracking = TrackerState(core, windows, switches, alert, max_candidates)
        self._ids: OrderedDict[Hashable, None] = OrderedDict()
        self._duplicates = 0

    @shared(LOGGED)
    def update(
        self,
        reward: float,
        propensity: float,
        probabilities: Mapping[Any, Any] | None = None,
        *,
        item: Hashable = None,
        choices: Mapping[Any, Any] | None = None,
        position: int | None = None,
        expected: Mapping[Any, float] | None = None,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Record one shown item with its final reward.

        Parameters
        ----------
        reward
            1 for a click and 0 for none, or any number.
        {propensity, probabilities, item, choices, position, expected, id, time, segment}
        """
        plain = not choices and segment is None
        if not (plain and self._try(reward, propensity, probabilities, id, time)):
            record = shown(propensity, probabilities, item, choices, position, expected)
            self._record([reward], [record], id, time, segment)

    def _try(self, reward: float, propensity: float, chances: Any, id: Hashable, time: Any) -> bool:
        """Take a round that is new and sound, of known challengers. It takes 40% off a loop."""
        state = self._tracking
        seconds = state.time(time)
        with state.lock:
            if id in self._ids or not (chances and state.try_stage(chances)):
                return False
            taken, full = state.core.push_if_fit(number(reward), number(propensity), seconds)
            if full:
                state.core.make_room()
            if taken:
                self._remember(id)
        return taken

    @shared(LOGGED)
    def update_list(
        self,
        rewards: Sequence[float],
        propensities: Sequence[float],
        probabilities: Mapping[Any, Sequence[float]] | None = None,
        *,
        items: Sequence[Hashable] | None = None,
        choices: Mapping[Any, Sequence[Hashable]] | None = None,
        expected: Mapping[Any, float] | None = None,
        id: Hashable = None,
        time: Any = None,
        segment: Hashable = None,
    ) -> None:
        """Record a shown list as one round. Each sequence has an entry for each position.

        An item's reward is assumed to depend on the item and its position, and not on its
        neighbours.

        Parameters
        ----------
        rewards
            What each position earned.
        propensities
            The probability with which each item was shown in its position.
        probabilities
            By challenger's name, the probabilities with which it would have put each item there.
        items
            The ids of the items that were shown. `choices` needs them.
        choices
            In place of `probabilities`, or beside it: by challenger's name, its ranked list.
        {expected, id, time, segment}
        """
        if propensities is None:
            raise ValueError(impression.NO_PROPENSITY)
        chances = probabilities or {}
        items = [None] * len(rewards) if items is None else items
        if {*map(len, [propensities, items, *chances.values()])} != {len(rewards)} - {0}:
            raise ValueError("a list needs one reward, propensity and probability for each item")
        records = [
            shown(propensity, {n: p[k] for n, p in chances.items()}, item, choices, k + 1, expected)
            for k, (propensity, item) in enumerate(zip(propensities, items, strict=True))
        ]
        self._record(rewards, records, id, time, segment)

    def _record(
        self,
        rewards: Sequence[Any],
        records: Sequence[Shown],
        id: Hashable,
        time: Any,
        segment: Hashable = None,
    ) -> None:
        if segment is not None:
            return self._within(segment, self._record, rewards, records, id, time)
        if len(records) == 1:
            propensity, chances, _, modelled = records[0]
            if not modelled and self._try(rewards[0], propensity, chances, id, time):
                return
        state, core = self._tracking, self._tracking.core
        earned, seconds = [*map(checked_reward, rewards)], state.time(time)
        with state.lock:
            if id in self._ids:
                self._duplicates += 1
                return
            if len(records) > 1:  # Nobody may be evicted, or refused, in the middle of a round.
                state.admit({name: None for record in records for name in record.probabilities})
            for reward, record in zip(earned, records, strict=True):
                if not state.try_stage(record.probabilities):
                    state.stage(record.probabilities)
                for name, guess in record.modelled.items():
                    core.modelled[state.index[name]] = guess
                core.add_item(reward, record.propensity, record.expected)
                if record.modelled:
                    core.modelled.fill(math.nan)
            if core.end_round(seconds):
                core.make_room()
            self._remember(id)

    def _remember(self, id: Hashable) -> None:
        if id is not None:
            self._ids[id] = None
        if len(self._ids) > REMEMBERED_IDS:
            self._ids.popitem(last=False)

    @shared(BATCH)
    def update_many(
        self,
        rewards: Any,
        propensities: Any,
        probabilities: Any = None,
        *,
        items: Any = None,
        choices: Any = None,
        time: Any = None,
        segment: Any = None,
    ) -> None:
        """Record many shown items, each as one round.

        Parameters
        ----------
        rewards
            A column of what each item earned.
        propensities
            A column of the probabilities with which they were shown.
        probabilities
            A frame or a dict with a column for each challenger: its probability of the same item.
        items
            A column of the items that were shown. `choices` needs it.
        choices
            A frame or a dict with a column for each challenger: the item that it would have shown.
        {time, segment}
        """
        earned, logged, names, chances = batch(rewards, propensities, probabilities, items, choices)
        state, seconds = self._tracking, self._tracking.times(time, earned.size)
        with state.lock:
            segments, slots = state.codes(segment, earned.size), state.admit(names)
            arguments = earned, logged, chances, slots, seconds, segments
            state.run(earned.size, state.core.push_many, *arguments)

    @shared(ROUND)
    def report(self, detail: bool = True) -> Report:
        """Return a `Report`, whose windows have the `estimates`. Any thread may call it.

        Parameters
        ----------
        {detail}
        """
        with self._lock:
            return replace(self._tracking.report(detail), counts=self._tallies()[0])

    def _tallies(self) -> tuple[dict[str, int], int]:
        return super()._tallies()[0] | {"duplicate": self._duplicates}, 0
