"""Splink without labels, set up as its examples are for these two tables: TABLE OUT NAME.

The prior comes from deterministic rules, u from random pairs and m from two rounds of EM. It
clusters at several thresholds, and the benchmark credits it with the best.
"""

import sys

import pandas as pd
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

table, out, name = sys.argv[1:]
people = pd.read_csv(table, dtype=str).rename(columns={"id": "unique_id"})


def exact(column):
    return cl.ExactMatch(column).configure(term_frequency_adjustments=True)


if name == "historical":
    people["first_name_surname_concat"] = people["first_name"] + " " + people["surname"]
    comparisons = [
        cl.ForenameSurnameComparison(
            "first_name", "surname", forename_surname_concat_col_name="first_name_surname_concat"
        ),
        cl.DateOfBirthComparison("dob", input_is_string=True),
        cl.PostcodeComparison("postcode_fake"),
        exact("birth_place"),
        exact("occupation"),
    ]
    blocks = [
        ("substr(first_name,1,3)", "substr(surname,1,4)"),
        ("surname", "dob"),
        ("first_name", "dob"),
        ("postcode_fake", "first_name"),
        ("postcode_fake", "surname"),
        ("dob", "birth_place"),
        ("substr(postcode_fake,1,3)", "dob"),
        ("substr(postcode_fake,1,3)", "first_name"),
        ("substr(postcode_fake,1,3)", "surname"),
        ("substr(first_name,1,2)", "substr(surname,1,2)", "substr(dob,1,4)"),
    ]
    sure = [("first_name", "surname", "dob"), ("dob", "postcode_fake")]
    rounds = [("first_name", "surname"), ("dob",)]
else:
    comparisons = [
        cl.NameComparison("given_name"),
        cl.NameComparison("surname"),
        cl.DateOfBirthComparison("date_of_birth", input_is_string=True, datetime_format="%Y%m%d"),
        cl.DamerauLevenshteinAtThresholds("soc_sec_id", [2]),
        exact("street_number"),
        exact("postcode"),
    ]
    blocks = [(n,) for n in ("soc_sec_id", "given_name", "surname", "date_of_birth", "postcode")]
    sure = [("soc_sec_id",), ("given_name", "surname", "date_of_birth")]
    rounds = [("date_of_birth",), ("postcode",)]

rules = [block_on(*columns) for columns in blocks]
settings = SettingsCreator("dedupe_only", comparisons, rules)
linker = Linker(DuckDBAPI().register(people), settings)
linker.training.estimate_probability_two_random_records_match([block_on(*c) for c in sure], 0.7)
linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
for columns in rounds:
    linker.training.estimate_parameters_using_expectation_maximisation(block_on(*columns))
pairs, answers = linker.inference.predict(threshold_match_probability=0.2), {}
for threshold in (0.5, 0.95, 0.99):
    found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold)
    answers[threshold] = found.as_pandas_dataframe().set_index("unique_id")["cluster_id"]
pd.DataFrame(answers).to_csv(out, index_label="id")
