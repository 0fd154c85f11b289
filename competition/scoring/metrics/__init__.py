"""The metrics, as fractions.

They are written in NumPy because blends and intervals evaluate them thousands of times, and a
value that is undefined for the rows at hand (AUC of one class) is NaN rather than an error.
"""
