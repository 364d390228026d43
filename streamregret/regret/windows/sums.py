"""Plain sums over a rolling window."""

from typing import ClassVar

from streamregret.compiled import kernel
from streamregret.regret.windows.rolling import BUCKETS, PartRing, Window


class WindowSums(PartRing):
    """A ring with a row for each of a window's rounds, or for each of its equal parts."""

    SUMS: ClassVar[tuple[str, ...]]
    """The subclass's arrays that have those rows."""

    rows: int

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.rows = int(window.length) if window.exact else BUCKETS

    @kernel
    def _part_count(self) -> int:
        return self.rows

    def _grow(self, rows: int) -> None:
        self.lengthen(rows, self.SUMS)
