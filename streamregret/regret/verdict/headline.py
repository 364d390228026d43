"""Combines the alert and the leaderboard into a headline. It says "ok" only on enough evidence."""

from collections.abc import Container, Hashable, Sequence
from typing import NamedTuple

from streamregret.regret import times
from streamregret.regret.report import wording
from streamregret.regret.report.verdict import Headline, Verdict
from streamregret.regret.verdict.leaderboard import BETTER, UNDECIDED, Leaderboard
from streamregret.regret.verdict.silence import DEPARTED_AFTER, is_silent
from streamregret.regret.windows.histogram import Histogram


class Lead(NamedTuple):
    lift: float
    slot: int


def judge(
    alert: Verdict,
    board: Leaderboard,
    histogram: Histogram,
    names: Sequence[Hashable],
    sidelined: Container[Hashable],
    unserved: int,
) -> tuple[Verdict, Headline]:
    """The alert, withdrawn if nothing is being compared, and the headline.

    Parameters
    ----------
    board
        Read from the `histogram`, since the last promotion.
    sidelined
        The candidates that are no challengers: those retired, and the one that is served.
    unserved
        If the served model is silent, for how many rounds it has been.
    """
    now, heard = histogram.total_rounds, board.heard.tolist()
    slots = [slot for slot, name in enumerate(names) if heard[slot] and name not in sidelined]
    if alert.audit == "failed":
        return alert, Headline("audit_failed")
    if reason := _silence(board, now, slots, unserved):
        withdrawn = Verdict(episodes=alert.episodes, audit=alert.audit, reason=reason)
        return withdrawn, Headline("silent")
    if alert.state == "losing":
        return alert, Headline("losing", alert.candidate, alert.lift, alert.since, alert.since_time)

    leads: dict[int, list[Lead]] = {BETTER: [], UNDECIDED: []}
    regrets = board.regret.tolist()
    for slot in slots:
        if regrets[slot] > 0 and now - heard[slot] < DEPARTED_AFTER * board.streams:
            size = abs(float(board.loss[slot]) + regrets[slot]) or regrets[slot]
            leads.get(board.standing[slot], []).append(Lead(regrets[slot] / size, slot))
    if leads[BETTER]:
        lift, slot = max(leads[BETTER])
        return alert, Headline("behind", names[slot], lift, *_since(histogram, slot))
    if leads[UNDECIDED] and (best := max(leads[UNDECIDED])).lift > board.margin:
        return alert, Headline("undecided", names[best.slot], best.lift)
    return alert, Headline("ok" if alert.state == "ok" and slots else "undecided")


def _silence(board: Leaderboard, now: int, slots: list[int], unserved: int) -> str | None:
    if unserved:
        return f"the served model has given no number for {wording.plural(unserved, 'round')}"
    if not slots:
        rounds = wording.plural(now, "round")
        return f"after {rounds}, there is no challenger to compare with" if now else None
    missed = now - int(max(board.heard[slot] for slot in slots))
    for slot in slots:
        span = board.heard[slot] - board.arrived[slot]
        if not is_silent(now - board.heard[slot], board.turns[slot], span):
            return None
    return f"no challenger has given a number for {wording.plural(missed, 'round')}"


def _since(histogram: Histogram, slot: int) -> tuple[int, float | None]:
    """The round and time from which the candidate has gained most, beyond half its mean lead."""
    regrets, rounds = (x[: histogram.rows, slot] for x in (histogram.regret, histogram.present))
    gains = regrets - rounds * max(regrets.sum(), 0) / rounds.sum() / 2
    row = histogram.rows - 1 - int(gains[::-1].cumsum().argmax())
    return 1 + int(histogram.rounds[:row].sum()), times.known(histogram.first_time[row])
