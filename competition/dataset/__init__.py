"""What a row is, and the rows of each split as tables and as tokens."""
