"""From the tables of a competition to its rows. The shapes are built from these steps."""
