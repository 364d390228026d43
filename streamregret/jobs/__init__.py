"""Whole runs, from Python: `run` and `load`. The command is a shell over these."""
