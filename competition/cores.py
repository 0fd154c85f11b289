"""How many cores a run may use."""

import os


def available_cores() -> int:
    """The physical cores that this process may use, within its affinity and container limits."""
    from joblib import cpu_count

    return int(min(cpu_count(), cpu_count(only_physical_cores=True)))


def default_threads() -> int:
    """OMP_NUM_THREADS, whose first number is the outermost level's, or else all cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = available_cores()
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else cores
