"""The sentence vectors that peers start from."""

import pandas as pd


def vectors_of(model, table):
    """Of the left and of the right texts, of length 1. Each distinct text is encoded once."""
    numbers, texts = pd.factorize(pd.concat([table["left"], table["right"]]))
    vectors = model.encode(list(texts), normalize_embeddings=True)[numbers]
    return vectors[: len(table)], vectors[len(table) :]
