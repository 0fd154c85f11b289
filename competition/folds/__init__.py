"""Folds whose held-out rows are as new to a model as the test rows will be."""
