"""Tasks, metrics, and the decoding of predictions into decisions."""
