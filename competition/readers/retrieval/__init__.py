"""Reading queries, a corpus and known matches."""
