"""Stored state: what each component keeps, the format, and the migration from older ones."""

from streamregret.state.components import Stateful

__all__ = ["Stateful"]
