"""Records get pretrained models only where a field is prose or a product's title."""

import pandas as pd
import pytest

from pairstack.api import Run
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.features.pretrained.hub import ENGLISH_RANKER
from pairstack.stacking.selection.encoder_choice import _has_prose


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"name": "Ada King", "address": "12 Upper Elm Tree Road"}, False),
        ({"name": "张伟", "city": "北京"}, False),
        ({"name": "Alder steel kettle with a red lid", "brand": "Alder"}, True),
        ({"title": "steel kettle", "brand": "Alder"}, True),
        ({"name": "Ada King", "notes": "called twice about a late order"}, True),
        ({"name": "不锈钢电热水壶家用大容量", "brand": "美家"}, True),
    ],
)
def test_what_counts_as_prose(record, expected):
    table = pd.DataFrame([{"id": f"r{at}", **record} for at in range(8)])
    table[list(record)] = table[list(record)].add(list("abcdefgh"), axis=0)  # or all are categories
    pairs = pd.DataFrame({"left_id": table["id"], "right_id": table["id"], "label": [0, 1] * 4})
    frames = {"train": pairs, "left_table": table, "right_table": table}
    assert _has_prose(read_dataset(DataSettings(), frames)) is expected


def test_naming_top_layers_gives_records_the_presets_own_ranker(tmp_path):
    table = pd.DataFrame({"id": range(40), "title": [f"steel kettle no {n}" for n in range(40)]})
    table["note"] = "it is one of the best " + table["title"]
    pairs = pd.DataFrame({"left_id": table["id"], "right_id": table["id"], "label": [0, 1] * 20})
    given = {"train": pairs, "left_table": table, "right_table": table, "work": tmp_path}
    run = Run(**given, preset="quick", members=["top-layers"], encoders="cpu")
    assert run.pipeline.families["cross"].options.model == ENGLISH_RANKER
