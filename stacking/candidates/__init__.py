"""Finding candidates in a corpus, and clusters of duplicates."""
