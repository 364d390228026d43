"""Decides which of the remaining columns the learner gets, and remembers what each was taken as."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.batches import Column, present
from streamregret.runtime.decode import cells
from streamregret.runtime.decode.cells import Cells, listed
from streamregret.runtime.decode.faults import Faults
from streamregret.runtime.decode.labels import Labels
from streamregret.runtime.decode.readers import Anything, Candidates
from streamregret.runtime.decode.roles import among, find, reason_to_leave_out
from streamregret.runtime.job import Job
from streamregret.state import Stateful

_REMEMBERED = 10_000


class Features(Stateful, tag="feature columns"):
    _stored = "takes_text served ignore use candidates reader role taken"

    def __init__(self, job: Job, labels: Labels, takes_text: bool) -> None:
        self.takes_text = takes_text
        self.served = job.served
        self.ignore = list(job.ignore)
        verbatim = list(find_learner(job.learner).verbatim)
        self.use = [*job.use, *filter(None, [job.served]), *verbatim]
        self.candidates = Candidates(labels, self.use)
        self.reader = Anything(verbatim) if takes_text else self.candidates
        self.role = "features" if takes_text else "candidates"
        self.taken: dict[str, str] = {}
        """The role of each column that has one, or that its name rules out."""

    def adopt(self, fresh: "Features") -> None:
        """Judge anew the columns that --ignore or --use now names, or no longer does."""
        changed = {*self.ignore} ^ {*fresh.ignore} | {*self.use} ^ {*fresh.use}
        self.ignore, self.use, self.candidates.wanted = fresh.ignore, fresh.use, fresh.use
        self.taken = {name: role for name, role in self.taken.items() if not among(name, changed)}

    def choose(self, columns: Mapping[str, Cells]) -> dict[str, Cells]:
        """The columns that their names do not rule out."""
        chosen: dict[str, Cells] = {}
        served = find(self.served, columns)[:1] if self.served else []
        for written, column in columns.items():
            name = self.served if self.served and written in served else written.strip()
            if self.taken.get(name) == self.role or self._admits(name, column):
                chosen[name] = cells.merged(chosen.get(name), column)
        return chosen

    def rows(
        self, chosen: Mapping[str, Cells], loose: Sequence[Mapping[str, Any]]
    ) -> Iterator[dict[str, Any]]:
        """Each record's chosen cells, as they were written."""
        dense = zip(*chosen.values(), strict=True) if chosen else repeat((), len(loose))
        for given, rest in zip(dense, loose or repeat({}), strict=False):
            kept = {name: cell for name, cell in rest.items() if self._admits(name.strip(), ())}
            yield dict(zip(chosen, given, strict=True)) | kept

    def read(self, chosen: Mapping[str, Cells], faults: Faults) -> dict[str, Column]:
        features = {}
        for written, column in chosen.items():
            name = written if self.takes_text else self.candidates.meet(written, column)
            if present(feature := self.reader.column(name, column, faults)).any():
                self.taken[name], features[name] = self._role(name), feature
        self._trim()
        return features

    def read_loose(self, records: Sequence[Mapping[str, Any]], faults: Faults) -> Column:
        """What `choose` and `read` would give, a record at a time."""
        rows, taken, read = [], self.taken, self.reader.cell
        for row, record in enumerate(records):
            x = {}
            for written, cell in record.items():
                if new := taken.get(name := written.strip()) != self.role:
                    if not self._admits(name, [cell]):
                        continue
                    name = name if self.takes_text else self.candidates.meet(name, [cell])
                if (value := read(name, cell, row, faults)) is not None:
                    x[name] = value
                    if new:
                        taken[name] = self._role(name)
            rows.append(x or None)
        self._trim()
        return cells.objects(rows)

    def roles(self) -> dict[str, str]:
        wordy = (name for name in self.candidates.wordy if name not in self.taken)
        return self.taken | dict.fromkeys(wordy, "left out, not numbers")

    def doubts(self) -> Iterator[str]:
        if mixed := [name for name in self.candidates.wordy if name in self.taken]:
            yield f"{listed(mixed)} held text as well as numbers: the text was taken as empty"

    def _admits(self, name: str, column: Cells) -> bool:
        """Whether the name lets a column in. If not, and it holds anything, note why."""
        if among(name, self.use):
            return True
        if among(name, self.ignore):
            role = "ignored"
        elif reason := reason_to_leave_out(name, forecasts_only=not self.takes_text):
            role = f"left out, {reason}"
        else:
            return True
        if name not in self.taken and any(map(cells.text, column)):
            self.taken[name] = role
        return False

    def _role(self, name: str) -> str:
        return "served" if self.served in (name, name.rpartition(".")[0]) else self.role

    def _trim(self) -> None:
        """Forget the oldest names of a stream whose names never stop changing."""
        known = self.candidates
        for table in (self.taken, known.balance, known.wordy, known.voters):
            if len(table) > 2 * _REMEMBERED:
                for name in list(islice(table, len(table) - _REMEMBERED)):
                    if self.taken.get(name) not in ("label", "time", "id", "key", "served"):
                        del table[name]
