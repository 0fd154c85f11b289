"""The stages of a run, each a function that computes what its work folder lacks."""
