"""Which of a report's candidates to show, and in what order."""

from collections.abc import Hashable

from streamregret.regret.report import Report, WindowReport
from streamregret.regret.report.verdict import Contender

LEADERS = 12


def ranked_candidates(report: Report) -> list[Hashable]:
    """By turns the heaviest, and the best of each window."""
    orders = [sorted(report.weights, key=report.weights.__getitem__, reverse=True)]
    orders += map(best_first, report.windows.values())
    places = range(max(map(len, orders)))
    return list({order[place]: None for place in places for order in orders if place < len(order)})


def listed_contenders(report: Report) -> list[Contender]:
    """The leaders, the headline's rival, the baselines, and some that failed, even at once."""
    rows = {each.candidate: each for each in report.leaderboard}
    failed = [*report.failures][:LEADERS]
    rows |= {key: Contender(key, 0) for key in (*report.baselines, *failed) if key not in rows}
    wanted = {*[*rows][:LEADERS], report.headline.candidate, *report.baselines, *failed}
    return [row for key, row in rows.items() if key in wanted]


def best_first(window: WindowReport) -> list[Hashable]:
    present = {key: seen.regret for key, seen in window.candidates.items() if seen.rounds}
    return sorted(present, key=present.__getitem__, reverse=True)
