"""A policy's regret against the arms that it was offered, or against a bounded set of them."""

import math
from typing import Any

import numpy as np

from streamregret.bandit.decisions import Draw, interned
from streamregret.bandit.keys import key, keys
from streamregret.bandit.offers import Arm, Offer
from streamregret.bandit.roster import Roster, distinct
from streamregret.bandit.table import UNKNOWN, KeyTable
from streamregret.compiled import IntVector, Vector, kernel
from streamregret.offpolicy.accumulator import LogFeed
from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

MAX_CHALLENGERS = 20
"""A tracked arm takes some 64 kB with the default window."""
SIEVE = 4096
PROMISING = 1.5
"""An arm is worth watching on if the alert's bets on it have multiplied their money by this."""


class Seats(KeyTable):
    """Finds the tracked arms by key. Each has the slot that it has in the tracker."""

    def __init__(self, arms: list[Arm]) -> None:
        super().__init__(len(arms) + 1)
        self.reserve(len(arms))
        self._fill(keys(arms))

    @kernel
    def _fill(self, arms: IntVector) -> None:
        self.count = arms.size
        for slot, arm in enumerate(arms):
            self.keys[slot] = arm
        self._fill_buckets()

    @kernel(allocates=True)
    def among(self, offer: IntVector, spare: int) -> IntVector:
        """Where the offer has the tracked arms, and the first others for the `spare` seats."""
        found, count = np.empty(self.count + spare, np.int64), 0
        sieve = np.zeros(SIEVE, np.bool_)  # It spares nearly all arms a search: 5 times as fast.
        for arm in self.keys[: self.count]:
            sieve[arm & (SIEVE - 1)] = True
        for i, arm in enumerate(offer):
            seated = sieve[arm & (SIEVE - 1)] and self.find(arm) != UNKNOWN
            if seated or spare > 0:
                found[count], count, spare = i, count + 1, spare - (not seated)
        return found[:count]

    @kernel
    def stage(self, staged: Vector, challengers: IntVector) -> int:
        """Mark the challengers as present, with 0. Returns how many of them have no seat."""
        staged[:], unseated = math.nan, 0
        for arm in challengers:
            slot = self.find(arm)
            if slot == UNKNOWN:
                unseated += 1
            else:
                staged[slot] = 0.0
        return unseated

    @kernel
    def push_list(
        self,
        feed: LogFeed,
        shown: IntVector,
        rewards: Vector,
        chances: Vector,
        weakest: int,
        time: float,
    ) -> bool:
        """A round against the staged challengers. Returns what `feed.end_round` does.

        No list can show one arm everywhere, so challenger a is the same policy with a always on the
        list, in place of the weakest arm shown.
        """
        for position, chance in enumerate(chances):
            _set_present(feed.staged, 0.0 if position == weakest else chance)
            for other, arm in enumerate(shown):
                slot = self.find(arm)
                if slot != UNKNOWN and not math.isnan(feed.staged[slot]):
                    feed.staged[slot] = 1.0 if other == position else chance
            feed.add_item(rewards[position], chance, math.nan)
        _set_present(feed.staged, 0.0)
        return feed.end_round(time)


@kernel
def _set_present(staged: Vector, value: float) -> None:
    for slot in range(staged.size):
        staged[slot] = math.nan if math.isnan(staged[slot]) else value


class ArmTracker(OffPolicyTracker, tag="arm tracker"):
    """Each tracked arm on offer is a challenger that always shows it. The caller holds the lock."""

    _stored = "roster"
    _transient = "_seats _offer _challengers _staged"

    def __init__(self, windows: Lengths, switches: int, most: int, alert: Alert | None) -> None:
        super().__init__(windows, switches, most, alert, audit=False)
        self.roster = Roster()
        self._restore()

    def _restore(self) -> None:
        self._seats: Seats | None = None
        self._offer: Offer | None = None
        self._challengers: tuple[Arm, ...] = ()
        self._staged: tuple[Arm, ...] | None = None

    def configure(self, *settings: Any) -> None:
        super().configure(*settings)
        if len((state := self._tracking).names) > state.limit:
            state._make_room(self._deserving()[: state.limit], 0)
            state._index_names()
        self._restore()

    @property
    def seats(self) -> Seats:
        self._seats = self._seats or Seats(self._tracking.names)
        return self._seats

    def challengers(self, offer: Offer) -> tuple[Arm, ...]:
        """The arms of an offer that a decision will be measured against."""
        if offer is not self._offer:
            arms, state = offer.arms, self._tracking
            if len(arms) > state.limit:
                found = self.seats.among(offer.keys, max(state.limit - len(state.names), 0))
                arms = [arms[index] for index in found.tolist()]
            self._offer, self._challengers = offer, interned(arms)
        return self._challengers

    def score(self, draw: Draw, rewards: list[float], time: Any) -> None:
        """Record a decision, given each position's checked reward."""
        state, roster = self._tracking, self.roster
        seconds = state.time(time)
        if draw.challengers != self._staged:  # Takes 30% off a loop.
            self._stage(draw)
        elif roster.newcomers:
            roster.rest()
        # One arm could go the way of a list too, but this takes 37% off.
        slot = state.index.get(draw.arms[0]) if len(rewards) == 1 else None
        if slot is not None and state.buffer[slot] == 0:
            full = state.core.push_arm(rewards[0], draw.chances[0], slot, seconds)
        else:
            weakest = (max(draw.turn, 0) - 1) % len(rewards)
            shown = keys(draw.arms), np.array(rewards), np.array(draw.chances)
            full = self.seats.push_list(state.core, *shown, weakest, seconds)
        if full:
            state.core.make_room()
        if draw.sample is not None:
            roster.meet(draw.sample, state.limit)
        if roster.count(draw):
            self._review()

    def shares(self) -> dict[Arm, float]:
        """The share of recent showings that went to each of the arms shown most."""
        total = sum(self.roster.showings.values())
        return {arm: n / total for arm, n in self.roster.most_shown(self._tracking.limit).items()}

    def _stage(self, draw: Draw) -> None:
        state, challengers = self._tracking, keys(draw.challengers)
        if unseated := self.seats.stage(state.core.staged, challengers):
            self._welcome(draw)
            unseated = self.seats.stage(state.core.staged, challengers)
        else:
            self.roster.rest()
        self._staged = None if unseated else draw.challengers

    def _welcome(self, draw: Draw) -> None:
        """Seat a decision's new challengers, as far as there is room or room can be made."""
        state, seats = self._tracking, self.seats
        slots = {arm: seats.find(key(arm)) for arm in draw.challengers}
        new = [arm for arm, slot in slots.items() if slot == UNKNOWN]
        room, whole = max(state.limit - len(state.names), 0), len(slots) == draw.offered
        if room < len(new) and whole and self.roster.admits(len(new) - room, state.limit):
            known = [state.names[slot] for slot in slots.values() if slot != UNKNOWN]
            self._seat(distinct(known + new + self._deserving())[: state.limit])
        elif room:
            self._seat(new[:room])
        elif whole:
            self.roster.meet(new[self.roster.left % len(new)], state.limit)

    def _review(self) -> None:
        state = self._tracking
        chosen = self.roster.review(self._present(), self._suspects(), state.limit)
        slots = [self.seats.find(key(arm)) for arm in chosen]
        if UNKNOWN in slots:
            named = zip(chosen, slots, strict=True)
            self._seat([arm if slot == UNKNOWN else state.names[slot] for arm, slot in named])

    def _seat(self, arms: list[Arm]) -> None:
        """Track these arms. Others leave if their seats are needed."""
        self._tracking.admit(dict.fromkeys(arms))
        self._restore()

    def _deserving(self) -> list[Arm]:
        """The tracked arms, the last to lose its seat first."""
        return distinct(self._suspects() + self.roster.ranked(self._present()))

    def _present(self) -> list[Arm]:
        """The tracked arms that have been on offer within the length of a term."""
        state, accumulator = self._tracking, self._tracking.core.accumulator
        recent = accumulator.last_seen >= accumulator.rounds - self.roster.length
        return [arm for arm, seen in zip(state.names, recent.tolist(), strict=False) if seen]

    def _suspects(self) -> list[Arm]:
        """The arms that keep their seats because the alert has fired for them, or may soon."""
        state = self._tracking
        evidence = state.core.accumulator.detector.evidence
        wealth = np.where(evidence.fired_by >= 0, math.inf, evidence.wealth.max(axis=0))
        richest = (-wealth).argsort(kind="stable")[: max(state.limit // 4, 1)].tolist()
        suspects = [state.names[slot] for slot in richest if wealth[slot] > PROMISING]
        present = self._present()
        return [arm for arm in suspects if arm in present]
