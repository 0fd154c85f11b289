"""The settings of a run, and how recipes, TOML files and flags combine into them."""

# Where pickles of format 1 look for them.
from .sections import FeatureSettings as FeatureSettings
from .sections import TextSettings as TextSettings
