"""Small random data and tiny nets for the tests."""

import numpy as np
import pandas as pd

from pairstack.competition.dataset.tokenising import encode_rows, vocabularies_of
from pairstack.competition.member import Examples, Inputs
from pairstack.competition.scoring.tasks.binary import Binary
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from pairstack.competition.scoring.tasks.regression import Regression
from pairstack.competition.settings.sections import TextSettings
from pairstack.competition.text.tokenizer import Tokenizer
from pairstack.nets.catalogue import ENCODERS, NETS

BINARY = Binary(("no", "yes"), 1)
SYMMETRIC = Binary(("no", "yes"), 1, symmetric=True)
THREE_CLASSES = Multiclass(("a", "b", "c"))
REGRESSION = Regression()


def tiny(name, task=BINARY, **changes):
    small = {"hidden": 8, "vector_size": 6, "epochs": 1, "dropout": 0.1}
    if name == "qcn":
        small["char_size"] = 5
    entry = NETS[name].with_options(**small | changes)
    return entry.member(entry.options, task)


def fine_tuned(name, model, task=BINARY, **changes):
    entry = ENCODERS[name].with_options(**{"model": model, "learning_rate": 1e-3} | changes)
    return entry.member(entry.options, task)


def inputs_of(columns, like=None, features=None):
    """Tokens are what spaces separate, at both levels. `like` lends its vocabulary."""
    known = None if like is None else vocabularies_of(like.pairs.texts)
    tokenizer = Tokenizer(TextSettings(tokenizer="whitespace"))
    return Inputs(encode_rows(pd.DataFrame(columns), tokenizer, known), features)


def examples_of(inputs, targets, weights=None):
    weights = np.ones(len(inputs)) if weights is None else weights
    return Examples(inputs, np.asarray(targets, np.float64), weights)


def random_columns(random, rows, *, body, words=12, longest=9):
    """Texts recur, some are empty, and questions have several answers."""

    def texts(count):
        sizes = random.integers(0, longest + 1, count)
        return np.array(
            [" ".join(f"w{n * n}" for n in random.integers(0, words, s)) for s in sizes]
        )

    questions = max(rows // 3, 1)
    asked = random.integers(0, questions, rows)
    columns = {"left": texts(questions)[asked], "right": random.choice(texts(rows), rows)}
    return columns | {"body": texts(questions)[asked]} if body else columns


def random_examples(seed=0, rows=40, *, body=True, classes=2):
    random = np.random.default_rng(seed)
    columns = random_columns(random, rows, body=body)
    inputs = inputs_of(columns | {"group": columns["left"]})
    return examples_of(inputs, random.permutation(rows) % classes)
