"""What a watermark says after each event of a batch."""

from typing import NamedTuple

import numpy as np

from streamregret.regret.watermark import Watermark
from streamregret.runtime.batches import Column, Events


class Readings(NamedTuple):
    firm: Column
    elapsed: Column
    returns: dict[int, int]
    """For each row at which the stream came back, how many events had been dated ahead."""

    def between(self, start: int, stop: int) -> "Readings":
        returns = {row - start: n for row, n in self.returns.items() if start <= row < stop}
        return Readings(self.firm[start:stop], self.elapsed[start:stop], returns)


def read_clock(watermark: Watermark, events: Events) -> Readings:
    count = len(events)
    times = np.full(count, np.nan) if events.clock is None else np.array(events.clock, float)
    firm, elapsed, misdated = np.empty(count), np.empty(count), np.empty(count, np.int64)
    watermark.tick_many(times, firm, elapsed, misdated)
    rows = np.flatnonzero(misdated)
    return Readings(firm, elapsed, dict(zip(rows.tolist(), misdated[rows].tolist(), strict=True)))
