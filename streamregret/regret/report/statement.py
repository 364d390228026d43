"""The headline in words: who is ahead, how sure, since when, and what to do."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from streamregret.regret import times
from streamregret.regret.report.parts import Findings
from streamregret.regret.report.verdict import FADED, Contender
from streamregret.regret.report.wording import amount, name, percent, plural
from streamregret.regret.windows.rolling import LIFETIME

SHORT = 1000
"""Up to so many rounds, a wide interval needs no explaining."""
DECISIVE = 0.3
"""Sure misses are named once they make up this share of a model's loss."""


class Statement(NamedTuple):
    """A report's headline in words. `str` joins the sentences.

    Attributes
    ----------
    title
        The conclusion, in one sentence.
    details
        The sentences that support it.
    advice
        What to do, or None if there is nothing to do.

    Examples
    --------
    >>> import streamregret as sr
    >>> tracker = sr.RegretTracker()
    >>> tracker.update_many([2.0] * 1000, {"new": [1.0] * 1000})
    >>> tracker.report().statement.advice
    'Serve new, or find out what changed then.'
    """

    title: str
    details: list[str]
    advice: str | None = None

    def __str__(self) -> str:
        if self.advice is None:  # With nothing to do, the facts come first.
            return "\n".join([*self.details, self.title])
        return "\n".join([self.title, *self.details, self.advice])


def statement(report: Findings) -> Statement:
    """The headline's sentences. They hold users' names, as plain text."""
    headline, alert = report.headline, report.alert
    rival = _called(report, headline.candidate)
    match headline.state:
        case "audit_failed":
            title = "The log fails its audit."
            return Statement(title, [str(alert)], "Check how the propensities are logged.")
        case "silent":
            details = [_sentence(alert.reason), *_earlier(report)]
            check = "Check the models and their columns."
            return Statement("Nothing is being compared, so there is no verdict.", details, check)
        case "stale":
            details = [_sentence(headline.reason), *_earlier(report)]
            title = "The stream has stopped, so there is no verdict."
            return Statement(title, details, "Check its source, and that labels still arrive.")
        case "losing":
            advice = f"Serve {name(headline.candidate)}, or find out what changed then."
            if alert.reason == FADED:
                advice = "Find out what changed then, and whether it may happen again."
            details = [str(alert), *_beside_alarm(report)]
            said = Statement(f"What is served is losing to {rival}.", details, advice)
        case "behind":
            title = f"What is served is behind {rival}, which has proved better."
            advice = f"Consider serving {name(headline.candidate)}."
            said = Statement(title, [*_behind(report)], advice)
        case _ if not report.rounds:
            return Statement("No rounds yet.", [])
        case _ if not report.leaderboard:
            return Statement(_sentence(alert.reason), [])
        case _:
            said = _unproved(report)
    return said._replace(details=[*said.details, *_sure_misses(report)])


def _unproved(report: Findings) -> Statement:
    headline, alert, leader = report.headline, report.alert, _leader(report)
    if headline.candidate is not None:
        leader = _find(report, headline.candidate)
    details = [*_promotion(report)] or ([comparison(report, leader)] if leader else [])
    if headline.candidate is not None:
        title = f"The lead is with {_called(report, headline.candidate)}, but that could be luck."
        details += [str(alert)] if alert.reason else []
        if leader and leader.rounds > SHORT and (leader.lower or 0) < -abs(leader.served_loss or 0):
            details.append("The lead swings widely, so a small share of the rounds may decide it.")
        return Statement(title, details, "Wait for more rounds before changing anything.")
    if headline.state == "ok":
        title = "No challenger is winning."
        return Statement(title, [*details, *([_sentence(alert.reason)] if alert.reason else [])])
    details += [str(alert)] if alert.reason or alert.detectable else []
    if alert.detectable is None and "exploration" in (alert.reason or ""):
        advice = "To get one, make some choices at random, as a policy's `exploration` does."
        return Statement("Too little is explored for a verdict.", details, advice)
    return Statement("It is too early for a verdict.", details, "Wait for more rounds.")


def comparison(report: Findings, rival: Contender) -> str:
    """How what was served did against a candidate, over the rounds that both had."""
    opening, lead = f"Over {plural(rival.rounds, 'round')}", rival.lead or 0.0
    who, gain = name(rival.candidate), _gain(report)
    best = "the best candidate, " * (rival is _leader(report))
    if lead == 0:
        return f"{opening}, what was served tied with {best}{who}."
    served, own = rival.served_loss or 0.0, rival.mean_loss or 0.0
    size = abs(served if lead > 0 else own) if served * own >= 0 else 0.0
    margin = percent(abs(lead) / size) if size else amount(abs(lead))
    if lead < 0:
        return f"{opening}, what was served had {margin} {gain} than {best}{who}."
    sure = ""
    if rival.lower is not None and rival.upper is not None and size:
        most = min(rival.upper / size, 1.0) if own >= 0 else rival.upper / size
        sure = f" (95% sure: {rival.lower / size:+.0%} to {most:+.0%})" * (rival.lower > -size)
    return f"{opening}, {who} would have had {margin} {gain} than what was served{sure}."


def _behind(report: Findings) -> Iterator[str]:
    headline = report.headline
    yield from _promotion(report)
    if len(report.served) < 2 and (rival := _find(report, headline.candidate)):
        yield comparison(report, rival)
    when = "" if headline.since_time is None else f" ({times.describe(headline.since_time)})"
    yield f"It has gained most since round {headline.since:,}{when}. No alarm is up."
    windows = [w for w in report.windows.values() if 0 < w.rounds < report.rounds]
    if windows:
        latest = min(windows, key=lambda window: window.rounds)
        if (seen := latest.candidates.get(headline.candidate)) is None or seen.regret <= 0:
            yield f"Over the last {plural(latest.rounds, 'round')} it has not been ahead."


def _beside_alarm(report: Findings) -> Iterator[str]:
    """The alarm is about now and the leaderboard about all rounds, so they may differ."""
    winner, leader = _find(report, report.alert.candidate), _leader(report)
    if not (winner and leader) or len(report.served) > 1:
        return
    if leader is not winner and (leader.lead or 0) > 0:
        yield (
            f"The alarm names whoever has done best since it began. Over all rounds "
            f"{name(leader.candidate)} has the greater lead."
        )
    elif winner.standing == "better" or (winner.lead or 0) <= 0:
        yield comparison(report, winner)
    else:
        yield "The leaderboard, which counts the rounds before that too, is not yet sure."


def _promotion(report: Findings) -> Iterator[str]:
    if len(report.served) > 1:
        held, headline = report.served[-1], report.headline
        since = f"since {name(held.name)} was promoted, at round {held.start:,}"
        if headline.lift is None:
            yield f"The verdict covers the rounds {since}. The leaderboard covers them all."
        else:
            yield f"It has had {percent(headline.lift)} {_gain(report)} {since}."
    elif report.promotions and report.headline.candidate is not None:
        yield f"That counts the rounds before {plural(report.promotions, 'promotion')}."


def _earlier(report: Findings) -> Iterator[str]:
    if (leader := _leader(report)) and leader.standing == "better" and len(report.served) < 2:
        yield f"Until then: {comparison(report, leader).replace('Over', 'over', 1)}"


def _sure_misses(report: Findings) -> Iterator[str]:
    """Under log loss, a few rounds can outweigh all the others."""
    lifetime, found = report.windows[LIFETIME], []
    losses = {each.candidate: each.rounds * (each.mean_loss or 0) for each in report.leaderboard}
    rounds = {each.candidate: each.rounds for each in report.leaderboard}
    for key, misses in report.sure_misses.items():
        loss, count = losses.get(key, lifetime.loss), rounds.get(key, lifetime.rounds)
        if misses.loss > DECISIVE * loss > 0:
            found.append(((loss - misses.loss) / max(count - misses.rounds, 1), key, misses, loss))
    if found:
        rest, key, misses, loss = min(found, key=lambda each: each[0])
        who = "What was served" if key is None else name(key)
        yield (
            f"{who} gave the true class next to no chance in {plural(misses.rounds, 'round')}. "
            f"Those sure misses are {misses.loss / loss:.0%} of its log loss: in the other rounds "
            f"its mean is {amount(rest)}. The Brier loss would not let them decide."
        )


def _leader(report: Findings) -> Contender | None:
    served = report.served[-1].name if len(report.served) > 1 else None
    known = (each for each in report.leaderboard if each.lead is not None)
    return next((each for each in known if each.candidate != served), None)


def _find(report: Findings, candidate: Hashable) -> Contender | None:
    return next((each for each in report.leaderboard if each.candidate == candidate), None)


def _called(report: Findings, candidate: Hashable) -> str:
    return f"the baseline {name(candidate)}" if candidate in report.baselines else name(candidate)


def _gain(report: Findings) -> str:
    return "more reward" if report.windows[LIFETIME].estimates else "less loss"


def _sentence(reason: str | None) -> str:
    return f"{reason[0].upper()}{reason[1:]}." if reason else ""
