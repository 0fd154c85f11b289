import pytest

from pairstack.api import Run
from tests.samples import CHEAP, pair_rows


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("binary", "logloss"),
        ("multiclass", "logloss"),
        ("binary", "f1"),
        ("multiclass", "macro-f1"),
    ],
)
def test_a_blend_of_one_member_gains_nothing_over_it(here, kind, metric):
    files = {"train": pair_rows(400, kind=kind), "valid": pair_rows(100, 1, kind)}
    plain = {"members": ["linear"], "blend": {"method": "mean", "stackers": []}}
    gain = (
        Run(**files, **plain, metric=metric, **CHEAP).blend().scores["blend"]["against_best_member"]
    )
    assert [gain["cv"], gain["valid"]] == pytest.approx([0, 0], abs=1e-6)
