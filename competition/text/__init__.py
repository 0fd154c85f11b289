"""Normalising and splitting texts."""

from .tokenizer import Tokenizer as Tokenizer  # where pickles of format 1 look for it
