"""The local web pages. In a notebook, `label(run)` shows the one for labelling."""

from .labelling import label

__all__ = ["label"]
