"""Accuracy and log loss of each question, where its options are the rows of a group."""

import numpy as np

from ...runtime.arrays import Floats, Ints
from .metric import Truth


def right_answers(truth: Truth, predictions: Floats) -> Floats:
    """Answers that are equally likely share the credit."""
    question, shares, right = _answers(truth, predictions, truth.relevance())
    best = np.zeros(question.max() + 1)
    np.maximum.at(best, question, shares)
    chosen = shares == best[question]
    return np.asarray(np.bincount(question, chosen * right) / np.bincount(question, chosen))


def surprises(truth: Truth, predictions: Floats) -> Floats:
    question, shares, right = _answers(truth, predictions, truth.task.score(truth.ideal()))
    return np.asarray(-np.bincount(question, right * np.log(shares.clip(1e-15, 1))))


def _answers(truth: Truth, predictions: Floats, right: Floats) -> tuple[Ints, Floats, Floats]:
    """The options, then a tie for each question: whose it is, its chance, and if it is right."""
    assert truth.groups is not None
    question = np.unique(truth.groups, return_inverse=True)[1]
    shares = truth.task.shares(predictions, question)
    shares, right = (
        np.append(v, 1.0 - np.bincount(question, v)).astype(float) for v in (shares, right)
    )
    return np.append(question, np.arange(question.max() + 1)), shares, right
