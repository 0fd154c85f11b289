import math

import numpy as np
import pytest

from pairstack.competition.text.notation import Notation, clues_of
from pairstack.competition.text.values import dates, quantity


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,299.00", 1299),
        ("1.299,00 €", 1299),
        ("1 299,5", 1299.5),
        ("USD 12", 12),
        ("$1.2M", 1.2e6),
        ("€3 bn", 3e9),
        ("-$5", -5),
        ("1.2 m", 1.2),
        ("2.5 kg", 2500),
        ("1 lb", 453.592),
        ('27"', 0.6858),
        ("3:45", 225),
        ("−4", -4),
        ("１２", 12),
        ("1,000,000", 1e6),
    ],
)
def test_quantities(cell, value):
    found = quantity(cell)
    assert found.number * found.size == pytest.approx(value)


@pytest.mark.parametrize("cell", ["", "free", "12 of 14", "KX-TG6700", "1e999"])
def test_what_is_no_quantity(cell):
    assert math.isnan(quantity(cell).number)


def test_a_column_tells_what_its_separators_mean():
    def told(kind, *cells):
        return Notation().given(clues_of(cells, kind))

    assert told("number", "1,500", "2,5").decimal == ","
    assert told("number", "1,500", "2.5").decimal == "."
    assert quantity("1,500", decimal_commas=True).number == 1.5
    assert told("date", "01/02/2003", "25/02/2003").days_first
    assert told("date", "01/02/2003", "02/25/2003").days_first is False


def test_one_day_in_many_spellings():
    cells = ["2003-02-01", "20030201", "1 Feb 2003", "February 1st, 2003", "01.02.2003 10:30", "x"]
    found = dates(cells, days_first=True)
    assert found[:5, 1:].tolist() == [[2003, 2, 1]] * 5
    assert np.isnan(found[5]).all()
