"""Small seeded tables and tasks that many tests share."""

import numpy as np
import pandas as pd

from pairstack.competition.scoring.tasks.binary import Binary
from pairstack.competition.scoring.tasks.multiclass import Multiclass
from pairstack.competition.scoring.tasks.regression import Regression

BINARY = Binary(("0", "1"), 1, symmetric=True)
THREE = Multiclass(("a", "b", "c"))
NUMBER = Regression()

WORDS = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "rstp"]

CHEAP = {"features": {"families": ["overlap", "edit"]}, "jobs": 1}
"""Settings of a run that takes about a second."""


def pair_rows(count, seed=0, kind="binary"):
    """Pairs whose label follows, with noise, from how many words they share."""
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        words, shared = random.permutation(WORDS)[:12].tolist(), int(random.integers(6))
        noisy = np.clip(shared + random.normal(0, 0.8), 0, 5)
        labels = {"binary": int(noisy > 2.5), "multiclass": "abc"[int(noisy / 1.7)]}
        rows.append(
            {
                "id": f"r{seed}-{number}",
                "question1": " ".join(words[:6]),
                "question2": " ".join(words[6 - shared : 12 - shared]),
                "label": labels.get(kind, round(noisy, 2)),
            }
        )
    return pd.DataFrame(rows)


def thread_rows(threads, seed=0):
    """Five answers to each question; the right ones tend to repeat its words."""
    random = np.random.default_rng(seed)
    rows = []
    for thread in range(threads):
        question = random.permutation(WORDS)[:6].tolist()
        for answer in range(5):
            right = random.random() < 0.4
            words = [
                *question[: random.binomial(4, 0.6 if right else 0.2)],
                *random.choice(WORDS, 4),
            ]
            rows.append(
                {
                    "id": f"a{seed}-{thread}-{answer}",
                    "question_id": f"q{seed}-{thread}",
                    "question": " ".join(question),
                    "answer": " ".join(words),
                    "label": int(right),
                }
            )
    return pd.DataFrame(rows)


def unlabelled(rows):
    return rows.drop(columns="label")
