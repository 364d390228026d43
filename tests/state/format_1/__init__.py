"""State that release 0.1.0 stored, in format 1, and tests that it still opens whole.

`saved.py` (with `rounds.py` and `scenarios.py`), `runs.py` and `topics.py` describe the examples,
and `store.py` writes them. They use only the documented interface. The archives depend on them, so
leave the scenarios as they are. Format 2's examples use them too.
"""
