"""An output file that takes the place of an earlier one only when told to."""

import os
import shutil
from pathlib import Path
from typing import IO

from streamregret.runtime.errors import JobError


class Draft:
    """Writes to a hidden file beside `path`, or else goes on after its first `keep` bytes."""

    def __init__(self, path: Path, keep: int = 0) -> None:
        self._target = Path(os.path.realpath(path))
        hidden = self._target.with_name(f".{self._target.name}.draft")
        size = path.stat().st_size if path.is_file() else 0
        if size < keep:
            raise JobError(f"{path} has lost output that the checkpoint counts on")
        if hidden.exists():
            hidden.unlink()
        if keep:
            os.truncate(path, keep)
        # A pipe, a device or an empty file has nothing to lose, and somebody may hold it open.
        self._hidden = None if keep or (path.exists() and not size) else hidden
        self.file: IO[bytes] = hidden.open("xb") if self._hidden else path.open("ab")
        if self._hidden and size:
            shutil.copymode(path, hidden)

    def sync(self) -> None:
        self.file.flush()
        if self._hidden or self._target.is_file():
            os.fsync(self.file.fileno())

    def publish(self) -> None:
        if self._hidden:
            self.sync()
            self._hidden.replace(self._target)
            self._hidden = None
            folder = os.open(self._target.parent, os.O_RDONLY)
            try:  # A checkpoint must not outlast the name of the file that it counts.
                os.fsync(folder)
            finally:
                os.close(folder)

    def close(self) -> None:
        if self._hidden:
            self._hidden.unlink(missing_ok=True)
        self.file.close()
