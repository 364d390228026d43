"""Stored state: what each component keeps, the format, and the migration from format 1."""

from streamregret.state.components import Stateful, record
from streamregret.state.envelope import CheckpointError
from streamregret.state.locks import new_lock

__all__ = ["CheckpointError", "Stateful", "new_lock", "record"]
