"""The kinds of job, a file each: how each reads its files, and writes and scores its answer."""
