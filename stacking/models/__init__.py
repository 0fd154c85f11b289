"""The members that are no nets, and the table of all members."""
