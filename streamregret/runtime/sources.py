"""Predictions and labels that come from different places, read as one source."""

from collections.abc import Collection, Mapping, Sequence

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import Assignment, Source


class SourcePair(Source):
    def __init__(self, predictions: Source, labels: Source) -> None:
        self.parts = predictions, labels
        self.replayable = predictions.replayable and labels.replayable
        self._paused: Collection[Partition] = ()
        if set(predictions.assignment().partitions) & set(labels.assignment().partitions):
            raise JobError("the labels' source has the same name as the predictions'")

    def _owner(self, partition: Partition) -> Source:
        return next(part for part in self.parts if partition in part.assignment().partitions)

    def assignment(self) -> Assignment:
        first, second = (part.assignment() for part in self.parts)
        partitions = first.partitions + second.partitions
        return Assignment(partitions, first.total, first.generation + second.generation)

    def poll(self) -> Sequence[Batch]:
        batches: list[Batch] = []
        for part in self.parts:
            if not (part.finished or set(part.assignment().partitions) <= set(self._paused)):
                batches += part.poll()
        self.finished = all(part.finished for part in self.parts)
        self.problem = self.parts[0].problem or self.parts[1].problem
        return batches

    def seek(self, partition: Partition, offset: int | None) -> None:
        self._owner(partition).seek(partition, offset)

    def identity(self) -> str:
        return "".join(part.identity() for part in self.parts)

    def caught_up(self, partition: Partition) -> bool:
        return self._owner(partition).caught_up(partition)

    def pause(self, partitions: Collection[Partition]) -> None:
        self._paused = partitions
        for part in self.parts:
            part.pause(partitions)

    def describe(self, partition: Partition, offset: int) -> str:
        return self._owner(partition).describe(partition, offset)

    def progress(self) -> float | None:
        return self.parts[0].progress()

    def lag(self) -> Mapping[Partition, int]:
        return {**self.parts[0].lag(), **self.parts[1].lag()}
