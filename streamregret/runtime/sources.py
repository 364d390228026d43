"""Predictions and labels that come from different places, read as one source."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from streamregret.runtime.batches import Batch, Partition
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import Assignment, Source


class SourcePair(Source):
    def __init__(self, predictions: Source, labels: Source) -> None:
        self.parts = predictions, labels
        self.replayable = predictions.replayable and labels.replayable
        self.is_file = predictions.is_file and labels.is_file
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

    def bookmark(self, offsets: Mapping[Partition, int]) -> list[Any]:
        return [part.bookmark(_share(offsets, part)) for part in self.parts]

    def resume(self, bookmark: Any, offsets: Mapping[Partition, int]) -> None:
        for part, own in zip(self.parts, bookmark or (None, None), strict=True):
            if part.replayable:
                part.resume(own, _share(offsets, part))

    def has_rest(self, bookmark: Any) -> bool:
        return all(part.has_rest(own) for part, own in zip(self.parts, bookmark, strict=True))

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


def _share(offsets: Mapping[Partition, int], part: Source) -> dict[Partition, int]:
    return {p: offsets[p] for p in part.assignment().partitions if p in offsets}
