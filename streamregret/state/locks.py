"""The locks that keep a pickle or a fork from copying half a round."""

import os
import threading
import time
import weakref
from typing import Any

FORK_PATIENCE = 10.0
"""Seconds after which a fork goes ahead, since a round may itself be waiting for the child."""

_live: set[weakref.ref[Any]] = set()
_forget = _live.discard
_forking = threading.local()


def new_lock() -> threading.RLock:
    """A re-entrant lock for which `os.fork` waits."""
    lock = threading.RLock()
    _live.add(weakref.ref(lock, _forget))
    return lock


class HeldUntilPickled:
    """Holds a lock until a pickler reaches it, at the end of an object's state, or gives up."""

    def __init__(self, lock: threading.RLock) -> None:
        lock.acquire()
        self._release = weakref.finalize(self, lock.release)

    def __reduce__(self) -> tuple[Any, ...]:
        self._release()
        return bool, ()


def _hold_all() -> None:
    held = _forking.held = set()
    deadline = time.monotonic() + FORK_PATIENCE
    missing: set[Any]
    while missing := {ref() for ref in _live.copy()} - held - {None}:
        for lock in missing:
            if lock.acquire(timeout=0.25):
                held.add(lock)
            elif time.monotonic() > deadline:
                return
            else:  # Its holder may be waiting for one of ours, as a blend does for its member's.
                _release_all()


def _release_all() -> None:
    while _forking.held:
        _forking.held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
