"""The work folder: its artifacts, its lock, and its notes of which run it holds."""
