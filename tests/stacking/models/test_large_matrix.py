import numpy as np
import pytest

from pairstack.api import Run
from pairstack.stacking.models import large_matrix
from tests.samples import CHEAP, thread_rows


@pytest.mark.usefixtures("here")
def test_matrices_made_in_parts_give_the_same_predictions(monkeypatch):
    def predictions(work):
        given = {"members": ["probe", "linear", "lightgbm"], "folds": 2, "work": work}
        given |= {"member": {"lightgbm": {"trees": 5}}, "blend": {"method": "mean"}}
        return Run(train=thread_rows(40), **CHEAP, **given).predictions()

    whole = predictions("whole")
    monkeypatch.setattr(large_matrix, "_ROWS_AT_ONCE", 17)
    np.testing.assert_array_equal(predictions("parts"), whole)
