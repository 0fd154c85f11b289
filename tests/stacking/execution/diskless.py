"""`top-layers`, which on a node of the cluster can neither open nor compute the lower states."""

import os
from contextlib import ExitStack
from unittest.mock import patch

from pairstack.nets.top_layers_member import TunedTop


class Diskless(TunedTop):
    def fit(self, examples, context):
        with ExitStack() as stack:
            if "NODE" in os.environ:
                stack.enter_context(patch("sqlite3.connect", side_effect=OSError))
                stack.enter_context(patch("pairstack.features.families.cross.Cross.read", None))
            super().fit(examples, context)
