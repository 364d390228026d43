"""A report as plain text."""

import itertools
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence

from streamregret.regret import times
from streamregret.regret.report.parts import Findings, Standing, Tenure
from streamregret.regret.report.ranking import URGENT, worst_first
from streamregret.regret.report.regrets import Estimate, Stretch, WindowReport
from streamregret.regret.report.statement import statement
from streamregret.regret.report.wording import amount, name, percent, plural
from streamregret.regret.windows.rolling import LIFETIME

MOST_LISTED = 6
Metrics = dict[str, float | None]


def describe(report: Findings) -> str:
    lifetime = report.windows[LIFETIME]
    lines = [str(statement(report))]
    if report.headline.state != "audit_failed" and report.leaderboard:
        lines += ["", *_leaderboard(report)]
        lines += _estimates(lifetime.estimates) if lifetime.estimates else []
        for window_name, window in report.windows.items():
            if window_name == LIFETIME or window.rounds < report.rounds:
                bounds = report.bounds if window_name == LIFETIME else {}
                lines += ["", *_window(window_name, window, bounds)]
    elif report.metrics:
        lines += ["", *_leaderboard(report)]
    if report.segments:
        rows = {str(key): each.standing() for key, each in report.segments.items()}
        lines += ["", *ranked(worst_first(rows), "segment")]
    notes = [*_notes(report)]
    return "\n".join([*lines, "", *notes] if notes else lines)


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> Iterator[str]:
    """Indented columns, aligned to the right except those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            ["", *(c.ljust(w) if n in left else c.rjust(w) for n, (c, w) in cells)]
        ).rstrip()


def ranked(standings: Mapping[str, Standing], noun: str) -> Iterator[str]:
    """Every one that is losing, behind or failing its audit, and the next few."""
    states = Counter[str](each.headline.state for each in standings.values())
    counts = ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in states.items())
    yield f"{plural(len(standings), noun)}, the worst first: {counts}."
    listed, rows = max(2 * MOST_LISTED, sum(states[state] for state in URGENT)), []
    for key, (rounds, _, _, headline, *_) in itertools.islice(standings.items(), listed):
        rival = ""
        if headline.lift is not None:
            rival = f"{name(headline.candidate)} leads by {percent(headline.lift)}"
        if headline.since_time is not None:
            rival += f" since {times.describe(headline.since_time)}"
        elif headline.since is not None:
            rival += f" since round {headline.since:,}"
        rows.append([name(key), plural(rounds, "round"), headline.state.replace("_", " "), rival])
    yield from table(rows, left=(0, 2, 3))
    if len(standings) > listed:
        yield f"  and {len(standings) - listed:,} more"


def _leaderboard(report: Findings) -> Iterator[str]:
    lifetime, shown = report.windows[LIFETIME], report.leaderboard[: 2 * MOST_LISTED]
    sign, mean = (-1, "mean reward") if lifetime.estimates else (1, "mean loss")

    def row(title: str, rounds: int, loss: float | None, metrics: Metrics, *lead: str) -> list[str]:
        values = [loss and sign * loss, *map(metrics.get, report.metrics)]
        return [title, f"{rounds:,}", *("-" if v is None else amount(v) for v in values), *lead]

    rows = [["", "rounds", mean, *report.metrics, "lead", "95% sure", ""]]
    served = lifetime.loss / max(report.rounds, 1)
    rows.append(row("served", report.rounds, served, report.metrics, "", "", ""))
    for each in shown:
        lead = "-" if each.lead is None else amount(each.lead, "+")
        ends = [amount(end, "+") for end in (each.lower, each.upper) if end is not None]
        verdict = lead, " to ".join(ends) or "-", each.standing
        rows.append(row(name(each.candidate), each.rounds, each.mean_loss, each.metrics, *verdict))
    yield from table(rows, left=(0, len(rows[0]) - 1))
    if more := len(report.leaderboard) - len(shown):
        yield f"  and {more:,} more"


def _window(window_name: str, window: WindowReport, bounds: dict[str, float]) -> Iterator[str]:
    title = plural(window.rounds, "round")
    if window_name == LIFETIME:
        title = f"All {title}"
    else:
        title = f"Last {title}" if window_name.isdecimal() else f"Last {window_name}, {title}"
    if not window.rounds:
        yield f"The window of {window_name} is new, and has no rounds yet."
        return
    yield f"{title}: loss {amount(window.loss)}{'' if window.exact else ' (not exact)'}"

    for kind, comparator in _comparators(window):
        if kind in bounds:
            comparator += f"; proved to be at most {amount(bounds[kind])}"
        regret, noise = getattr(window, kind).regret, getattr(getattr(window, kind), "noise", None)
        level = "" if noise is None else f"(noise {amount(noise, '+')})"
        yield f"  {kind + ' regret':<17}{amount(regret, '+'):>12} {level:<19} against {comparator}"


def _comparators(window: WindowReport) -> Iterator[tuple[str, str]]:
    """Each kind of regret that the window has, and what it is against."""
    yield "static", name(window.static.candidate)
    yield "interval", _stretch(window.interval)
    sequence = [name(segment.candidate) for segment in window.switching.segments]
    yield "switching", _some(sequence, " > ") or "the best sequence"
    switches = plural(window.dynamic.switches, "switch", "switches")
    yield "dynamic", f"each round's best, with {switches}"
    if budgeted := window.budgeted:
        yield "budgeted", f"the best path of length {budgeted.budget:g}"
    if path := window.path:
        yield "path", f"the given path, of length {amount(path.length)}"
    if window.internal and window.swap:
        moves = [f"{name(a)} to {name(b)}" for a, b in window.swap.moves.items()] or ["nothing"]
        yield "internal", f"moving {moves[0]}"
        yield "swap", f"moving {_some(moves)}"
    if convex := window.convex:
        yield "convex", f"the mixture {_shares(convex.weights)}"
    if window.linear and window.piecewise:
        changes = [f"{segment.start:,}" for segment in window.piecewise.segments[1:]]
        when = f"at round {_some(changes)}" if changes else "never"
        yield "linear", "the best linear model"
        yield "piecewise", f"the best linear models, changing {when}"
    if window.point:
        yield "point", "the domain's best fixed point"


def _shares(weights: dict[Hashable, float]) -> str:
    heaviest = sorted(weights.items(), key=lambda item: -item[1])
    return _some([f"{name(key)} {weight:.0%}" for key, weight in heaviest])


def _estimates(estimates: dict[Hashable, Estimate]) -> Iterator[str]:
    best_first = sorted(estimates.items(), key=lambda item: -(item[1].ips or 0))
    rows = [["", "served", "IPS", "self-norm.", "robust", ""]]
    for key, e in best_first[: 2 * MOST_LISTED]:
        values = e.served, e.ips, e.self_normalised, e.doubly_robust
        cells = ("-" if value is None else amount(value) for value in values)
        rows.append([name(key), *cells, e.refusal or ""])
    yield from ["", "Reward for each shown item:", *table(rows, left=(0, 5))]


def tenure(held: Tenure) -> str:
    when = "" if held.start_time is None else f" ({times.describe(held.start_time)})"
    cause = f", promoted {held.cause}" if held.cause else ""
    return f"{name(held.name)} from round {held.start:,}{when}{cause}"


def _stretch(stretch: Stretch) -> str:
    text = f"{name(stretch.candidate)}, rounds {stretch.start:,} to {stretch.end:,}"
    if stretch.start_time is None or stretch.end_time is None:
        return text
    return f"{text} ({times.describe(stretch.start_time)} to {times.describe(stretch.end_time)})"


def _notes(report: Findings) -> Iterator[str]:
    if len(report.served) > 1:
        earlier = "... " * (len(report.served) > MOST_LISTED)
        yield f"Served: {earlier}{'; '.join(map(tenure, report.served[-MOST_LISTED:]))}"
    if report.baselines:
        yield f"Baselines, which ignore the features: {_some([*map(name, report.baselines)])}"
    if report.failures:
        yield "Failed: " + _some(
            [f"{name(key)} {how}" for key, how in report.failures.items()], "; "
        )
    if (correction := report.correction) and correction.mix_loss > 0:
        share = correction.saved / correction.mix_loss
        how = f"took {percent(share)} off" if share >= 0 else f"added {percent(-share)} to"
        yield f"Correcting what the candidates share {how} the pure mix's loss."
    for window, found in report.intervals.items():
        if found.coverage is not None and (window == LIFETIME or found.rounds < report.rounds):
            yield (
                f"{100 * found.level:.4g}% intervals held {found.coverage:.1%} of "
                f"{'all' if window == LIFETIME else 'the last'} {plural(found.rounds, 'label')}, "
                f"with a mean width of {amount(found.width or 0)}."
            )
    if report.weights:
        yield f"Weights: {_shares(report.weights)}"
    candidates = report.windows[LIFETIME].candidates
    if never := [name(key) for key, candidate in candidates.items() if not candidate.rounds]:
        yield "Never gave a usable number: " + _some(never)
    if counts := [f"{n:,} {what.replace('_', ' ')}" for what, n in report.counts.items() if n]:
        yield "Also counted: " + ", ".join(counts)


def _some(items: list[str], separator: str = ", ") -> str:
    more = len(items) - MOST_LISTED
    return separator.join(items[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
