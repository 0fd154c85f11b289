"""Token vectors: training them, reading them, and averaging them."""
