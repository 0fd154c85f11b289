"""Reading the files of a competition: bytes to tables, and tables to a `Dataset`."""
