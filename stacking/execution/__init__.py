"""Jobs, and the pools that run them: this process, workers, or Ray."""
