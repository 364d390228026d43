"""CSV: its header, its rows and its numbers."""
