"""Reads a checkpoint in order to report on it."""

from collections.abc import Mapping
from typing import Any

from streamregret.runtime.checkpoints import STREAM, CheckpointReader
from streamregret.runtime.ordering.steps import endings
from streamregret.runtime.task_state import TaskState


class ReportingReader(CheckpointReader):
    """Scores the labels that `--delay` or `--issued` holds back, as a run's last report does.

    Their predictions are made, so nothing is gained by knowing them early. A round that waits for
    a label to arrive stays open, since the job may still be running.
    """

    def assemble(self, values: Mapping[str, Any]) -> TaskState:
        state = super().assemble(values)
        labels = (label for _, label, _ in state.delay.drain())
        if ended := [*filter(None, map(state.join.add_label, labels))]:
            for name, steps in endings(ended).by_stream():
                self._loaded.pop(STREAM + name, None)  # It will no longer be what was stored.
                state.streams.by_name[name].play(steps)
        return state
