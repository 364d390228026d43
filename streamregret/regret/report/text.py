"""A report as plain text."""

from collections.abc import Hashable, Iterator

from streamregret.regret import times
from streamregret.regret.report.parts import Estimate, Findings, Stretch, Tenure, WindowReport
from streamregret.regret.report.wording import amount, name, plural
from streamregret.regret.windows.rolling import LIFETIME

MOST_LISTED = 6


def describe(report: Findings) -> str:
    estimates = report.windows[LIFETIME].estimates
    lines = [headline(report)]
    if report.rounds:
        lines += _estimates(estimates) if estimates else [str(report.alert)]
    if any(each.rounds for each in report.windows[LIFETIME].candidates.values()):
        for window_name, window in report.windows.items():
            if window_name == LIFETIME or window.rounds < report.rounds:
                bounds = report.bounds if window_name == LIFETIME else {}
                lines += ["", *_window(window_name, window, bounds)]
    if report.metrics:
        lines += _metrics(report)
    notes = [*_notes(report)]
    return "\n".join([*lines, "", *notes] if notes else lines)


def headline(report: Findings) -> str:
    """How the served predictions did against the best single candidate."""
    lifetime = report.windows[LIFETIME]
    if not report.rounds:
        return "No rounds yet."
    if lifetime.estimates:  # Estimated regrets are too noisy to lead with.
        return str(report.alert)
    if lifetime.static.candidate is None:
        return f"{plural(report.rounds, 'round')}, and no candidate to compare with."
    regret, best = lifetime.static.regret, name(lifetime.static.candidate)
    opening = f"Over {plural(report.rounds, 'round')}"
    if regret == 0:
        return f"{opening}, what was served tied with the best candidate, {best}."
    best_loss = lifetime.loss - regret
    relative = min(lifetime.loss, best_loss) > 0
    if regret > 0:
        margin = _percent(regret / lifetime.loss) if relative else amount(regret)
        return f"{opening}, {best} would have had {margin} less loss than what was served."
    margin = _percent(-regret / best_loss) if relative else amount(-regret)
    return f"{opening}, what was served had {margin} less loss than the best candidate, {best}."


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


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
    yield ""
    yield "Reward for each shown item, and each challenger's lead with 95% confidence:"
    width = max(len(name(key)) for key in estimates)
    yield f"  {'':<{width}}{'served':>11}{'IPS':>11}{'self-norm.':>11}{'robust':>11}  lead"
    best_first = sorted(estimates.items(), key=lambda item: -(item[1].ips or 0))
    for key, e in best_first[: 2 * MOST_LISTED]:
        values = e.served, e.ips, e.self_normalised, e.doubly_robust
        cells = "".join(f"{amount(value):>11}" for value in values if value is not None)
        lead = e.refusal or "unknown"
        if e.lower is not None and e.upper is not None:
            lead = f"{amount(e.lower, '+')} to {amount(e.upper, '+')}"
        yield f"  {name(key):<{width}}{cells}  {lead}"
    if len(estimates) > 2 * MOST_LISTED:
        yield f"  and {len(estimates) - 2 * MOST_LISTED:,} more"


def _metrics(report: Findings) -> Iterator[str]:
    rows = [
        ("served", report.metrics),
        *((name(k), m) for k, m in report.candidate_metrics.items()),
    ]
    width, column = max(len(title) for title, _ in rows), 2 + max(9, *map(len, report.metrics))
    yield ""
    yield f"  {'':<{width}}" + "".join(f"{metric:>{column}}" for metric in report.metrics)
    for title, values in rows[: 2 * MOST_LISTED]:
        cells = ("-" if value is None else amount(value) for value in values.values())
        yield f"  {title:<{width}}" + "".join(f"{cell:>{column}}" for cell in cells)
    if len(rows) > 2 * MOST_LISTED:
        yield f"  and {len(rows) - 2 * MOST_LISTED:,} more"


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
