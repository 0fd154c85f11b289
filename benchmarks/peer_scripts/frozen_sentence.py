"""The cosine of the sentence model that pairstack would use."""

import exchange
from sentence_transformers import SentenceTransformer
from vectors import vectors_of

order, train, judged = exchange.read()
model = SentenceTransformer(order["sentence"], device="cpu")


def cosine(table):
    left, right = vectors_of(model, table)
    return (left * right).sum(axis=1, keepdims=True)


exchange.write_by_a_line(order, train, judged, cosine)
