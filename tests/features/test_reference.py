import re

from pairstack.features.families.catalogue import FAMILIES
from pairstack.features.reference import reference
from tests.features.families.test_conformance import FROM_SCRATCH, ROLES, dressed, make
from tests.features.samples import pair_rows
from tests.real_data import ROOT


def test_the_page_of_columns_is_current():
    page = (ROOT / "docs" / "feature-columns.md").read_text(encoding="utf-8")
    assert page == reference(), (
        "Run: python -m pairstack.features.reference > docs/feature-columns.md"
    )


def test_every_column_has_a_meaning():
    features = make(FROM_SCRATCH, body="body", **ROLES).fit(dressed(pair_rows(20)))
    places = {"TEXT": "(left|body|right)", "NAME": "votes", "_N": r"_\d+"}
    for name in features.get_feature_names_out():
        family, column = name.split(".")
        meanings = "|".join(FAMILIES[family].meanings())
        for place, pattern in places.items():
            meanings = meanings.replace(place, pattern)
        assert re.fullmatch(f"((left|body|both)_)?((word|char)_)?({meanings})", column), name
