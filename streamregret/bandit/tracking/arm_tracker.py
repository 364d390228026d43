"""A policy's regret against the arms that it was offered, or against a bounded set of them."""

import math
from typing import Any

import numpy as np

from streamregret.bandit.decisions import Draw, interned
from streamregret.bandit.keys import key, keys
from streamregret.bandit.offers import Arm, Offer
from streamregret.bandit.table import UNKNOWN
from streamregret.bandit.tracking.roster import ArmRoster, distinct
from streamregret.bandit.tracking.tracked_arms import TrackedArms
from streamregret.offpolicy import controls
from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

MAX_CHALLENGERS = 20
"""A tracked arm takes some 64 kB with the default window."""
PROMISING = 1.5
"""An arm is worth watching on if the alert's bets on it have multiplied their money by this."""


class ArmTracker(OffPolicyTracker, tag="arm tracker"):
    """Each tracked arm on offer is a challenger that always shows it. The caller holds the lock."""

    _stored = "roster"
    _transient = "_seats _offer _challengers _staged"

    def __init__(self, windows: Lengths, switches: int, most: int, alert: Alert | None) -> None:
        super().__init__(windows, switches, most, alert, audit=False)
        self.roster = ArmRoster()
        self._restore()

    def _restore(self) -> None:
        self._seats: TrackedArms | None = None
        self._offer: Offer | None = None
        self._challengers: tuple[Arm, ...] = ()
        self._staged: tuple[Arm, ...] | None = None

    def configure(self, *settings: Any) -> None:
        controls.configure(self, *settings)
        if len((state := self._tracking).names) > state.limit:
            state._make_room(self._deserving()[: state.limit], 0)
            state._index_names()
        self._restore()

    @property
    def seats(self) -> TrackedArms:
        self._seats = self._seats or TrackedArms(self._tracking.names)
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
