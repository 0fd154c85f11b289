"""A first look at the data, and what was understood as a settings file."""
