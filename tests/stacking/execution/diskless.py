"""A member that scores by the stored states, which on a node of the cluster it cannot open."""

import os
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from pairstack.api import Member
from pairstack.competition.member import Needs


class Diskless(Member):
    def needs(self):
        return Needs(features=True, top_layers=(None,))

    def predict(self, inputs, context):
        pairs = inputs.encoder.orders(inputs.pairs)[-1]
        on_a_node = "NODE" in os.environ
        with patch("sqlite3.connect", side_effect=OSError) if on_a_node else nullcontext():
            found = inputs.encoder.cache.get(None, pairs)
        return np.array([[np.mean(found[pair].codes > 0)] for pair in pairs])

    def fit(self, examples, context):
        pass

    def save(self, folder):
        pass

    def load(self, folder):
        pass
