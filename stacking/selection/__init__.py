"""Which members a run gets, and what time and memory allow."""
