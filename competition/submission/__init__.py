"""Writing submissions, and scoring such files."""
