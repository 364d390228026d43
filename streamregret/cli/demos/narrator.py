"""Says in plain words what a monitor's reports show, as it changes."""

import textwrap
from collections.abc import Iterator, Mapping

from streamregret.cli.terminal import say
from streamregret.regret.report import Report
from streamregret.runtime.status import Status

GAP = 0.1
"""An accuracy this far below the best challenger's is worth telling."""
WIDTH = 80


class Narrator:
    """For a run of one stream, whose only metric is its accuracy over the `recent` rounds.

    Parameters
    ----------
    notes
        What the story itself does to the input, by the round at which it does so.
    """

    def __init__(self, notes: Mapping[int, str], recent: int) -> None:
        self._notes, self._recent = dict(notes), recent
        self._promotions, self._trailing, self._title = 0, False, ""

    def __call__(self, status: Status) -> None:
        for stream in status.streams.values():
            for round, text in self.news(stream.report(detail=False)):
                label = f"round {round:,}".ljust(13)
                lines = textwrap.wrap(text, WIDTH - len(label))
                say(label + f"\n{' ' * len(label)}".join(lines) + "\n")

    def news(self, report: Report) -> Iterator[tuple[int, str]]:
        """What has not been told yet, each with its round."""
        for round in [round for round in self._notes if round <= report.rounds]:
            yield round, self._notes.pop(round)
        yield from self._promoted(report)
        for text in *self._accuracy(report), *self._verdict(report):
            yield report.rounds, text

    def _promoted(self, report: Report) -> Iterator[tuple[int, str]]:
        for n in range(self._promotions, report.promotions):
            old, new = report.served[n : n + 2]
            why = "THE ALARM FIRES" if new.cause == "on the alert" else "The served model fails"
            yield (
                new.start - 1,
                f"{why}, and the run PROMOTES {new.name}, which is served from now on. "
                f"The old model goes on as the challenger called {old.name}.",
            )
        self._promotions = report.promotions

    def _accuracy(self, report: Report) -> Iterator[str]:
        ((metric, served),) = report.metrics.items()
        others = {name: each[metric] or 0.0 for name, each in report.candidate_metrics.items()}
        if served is None or report.rounds < self._recent:
            return
        best = max(others, key=others.__getitem__)
        right = f"Of the last {self._recent} answers served, {served:.0%} were right"
        if not self._trailing and served < others[best] - GAP:
            self._trailing = True
            yield f"The served model is going bad. {right}; {best} had {others[best]:.0%}."
        elif self._trailing and served >= others[best]:
            self._trailing = False
            worst = min(others, key=others.__getitem__)
            yield f"The service has recovered. {right}; {worst} had {others[worst]:.0%}."

    def _verdict(self, report: Report) -> Iterator[str]:
        """A promotion starts it afresh, and it wavers for its first rounds."""
        settled = not report.promotions or report.rounds >= report.served[-1].start + self._recent
        if settled and (title := report.statement.title) != self._title:
            self._title = title
            yield f'The verdict: "{title}"'
