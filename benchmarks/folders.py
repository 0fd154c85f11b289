"""Where the benchmarks find a data set."""

from pathlib import Path


def holder_of(name, given):
    """The first of the folders `given` by --data, or else data/, that holds `name`; or None."""
    return next((folder for folder in given or [Path("data")] if (folder / name).is_dir()), None)
