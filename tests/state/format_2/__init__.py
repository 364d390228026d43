"""State that release 0.2.0 stored, in format 2, and tests that it still opens whole.

`examples.py` and `services.py` describe the examples, many of which are format 1's scenarios, and
`store.py` writes them. The archives stand for what users hold: if a test here fails, migrate the
state, and leave the archives as they are.
"""
