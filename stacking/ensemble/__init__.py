"""Averages, stackers, and the cross-fitting that chooses among them."""
