"""Finding the options of a question among its columns, and making a pair of each."""
