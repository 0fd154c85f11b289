"""Counting and comparing tokens, for several families."""
