"""Which of many streams need a look first."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from streamregret.regret import times
from streamregret.regret.report.parts import Standing
from streamregret.regret.report.verdict import Headline, State

STATES: tuple[State, ...] = get_args(State)
URGENT = STATES[: STATES.index("silent")]
"""These stand even when a stream has stopped."""
QUIET_SECONDS, MISSED_TURNS = 60.0, 20
"""A stream has stopped once it has been quiet for so long, and has missed so many usual turns."""


def worst_first(standings: Mapping[str, Standing]) -> dict[str, Standing]:
    """By how badly each is doing for its size. Those that the others have left behind are stale."""
    latest = max((each.time for each in standings.values() if each.time is not None), default=0.0)
    marked = ((name, _if_left_behind(each, latest)) for name, each in standings.items())
    return dict(sorted(marked, key=lambda pair: (*_badness(pair[1]), pair[0])))


def stale(headline: Headline, reason: str) -> Headline:
    state = headline.state if headline.state in URGENT else "stale"
    return replace(headline, state=state, reason=reason)


def _badness(standing: Standing) -> tuple[int, float]:
    lift = standing.headline.lift or standing.static.regret / (abs(standing.loss) or 1)
    return STATES.index(standing.headline.state), -lift


def _if_left_behind(standing: Standing, latest: float) -> Standing:
    if standing.time is None or standing.first_time is None or standing.rounds < 2:
        return standing
    gap = (standing.time - standing.first_time) / (standing.rounds - 1)
    if latest - standing.time <= max(QUIET_SECONDS, MISSED_TURNS * gap):
        return standing
    last, others = map(times.describe, (standing.time, latest))
    reason = f"its last round was at {last}, and other streams go on to {others}"
    return standing._replace(headline=stale(standing.headline, reason))
