"""The recipes, the demos, and the real data sets with flags alone."""

from pathlib import Path

import numpy as np
import pytest

from pairstack.competition.demo.generate import generate
from pairstack.competition.recipes import RECIPES, recipe
from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.data import DataSettings
from pairstack.competition.settings.sections import Settings
from pairstack.competition.shapes.catalogue import read_dataset
from pairstack.competition.submission.rendering import render_submission
from tests.competition.readers.samples import write
from tests.real_data import real


def sizes(dataset):
    return [len(rows) for rows in dataset.splits.values()]


def submission_lines(dataset):
    rows, width = len(dataset.test), dataset.task.width
    predictions, decisions = np.full((rows, width), 1 / width), np.zeros(rows)
    return (
        render_submission(dataset.form, dataset.task, dataset.test, predictions, decisions)
        .decode()
        .splitlines()
    )


def test_the_recipes():
    assert set(RECIPES) >= {"bq", "demo", "demo-forum", "quora", "semeval2015", "semeval2017"}
    with pytest.raises(UserError, match="Did you mean 'semeval2017'"):
        recipe("semeval17", None)


def test_the_demos_are_what_the_generator_makes(tmp_path):
    generate(tmp_path)
    shipped = Path(recipe("demo", None)["data"]["test"]).parent
    assert len(list(tmp_path.iterdir())) == 17
    for path in tmp_path.iterdir():
        assert path.read_text("utf-8") == (shipped / path.name).read_text("utf-8")
        assert path.stat().st_size < 300_000


def test_the_demos_are_understood():
    pairs, forum = (read_dataset(Settings(**recipe(n, None)).data) for n in ("demo", "demo-forum"))
    assert (sizes(pairs), pairs.task.symmetric) == ([1000, 250, 250], True)
    assert pairs.language == "English"
    assert {"body", "group", "position", "author", "asker"} <= set(forum.test)
    assert forum.task.classes == ("bad", "good")


def test_official_file_names_in_the_sets_folder_or_its_parent(tmp_path):
    folder = tmp_path / "semeval2015" / "datasets"
    folder.mkdir(parents=True)
    write(folder / "SemEval2015-Task3-CQA-QL-test-reformatted-multiline.xml", "")
    with pytest.raises(UserError, match=r"needs CQA-QL-train.xml .* --data"):
        recipe("semeval2015", tmp_path)
    train = write(folder / "CQA-QL-train.xml", "")
    for data in (tmp_path, folder.parent, folder):
        found = recipe("semeval2015", data)["data"]
        assert (found["train"], found.get("test")) == ([str(train)], None)


def test_another_sets_files_are_not_taken(tmp_path):
    (tmp_path / "paws").mkdir()
    write(tmp_path / "paws" / "train.tsv", "")
    with pytest.raises(UserError, match=r"needs train.tsv"):
        recipe("bq", tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "scored", "first_line"),
    [
        ("bq", [100_000, 10_000, 10_000], None, "test_id,result"),
        ("semeval2015", [16_541, 1_645, 1_976], 15_013, "Q2901_C1\tBad"),
        ("semeval2017", [38_638, 3_270, 2_930], 20_340, "Q388_R14\tQ388_R14_C1\t0\t1\tfalse"),
    ],
)
def test_real_recipes(name, rows, scored, first_line):
    dataset = read_dataset(Settings(**recipe(name, real(name))).data)
    assert sizes(dataset) == rows
    assert (dataset.train["scored"].sum() if "scored" in dataset.train else None) == scored
    assert submission_lines(dataset)[0] == first_line


def test_the_quora_recipe(tmp_path):
    folder = real("quora_kaggle_sample")
    write(tmp_path / "train.csv", (folder / "train_sample.csv").read_bytes())
    write(tmp_path / "test.csv", (folder / "test-20.csv").read_bytes())
    dataset = read_dataset(Settings(**recipe("quora", tmp_path)).data)
    assert submission_lines(dataset)[:2] == ["test_id,is_duplicate", "0,0"]


SICK = ("sick/SICK_train.txt", "sick/SICK_trial.txt", "sick/SICK_test_annotated.txt")


@pytest.mark.parametrize(
    ("files", "flags", "rows", "metric"),
    [
        (("bq/train.tsv", "bq/dev.tsv", "bq/test.tsv"), {}, [100_000, 10_000, 10_000], "accuracy"),
        (SICK, {"label": "entailment_judgment"}, [4500, 500, 4927], "accuracy"),
        (SICK, {"label": "relatedness_score"}, [4500, 500, 4927], "pearson"),
        (
            ("wikiqa/WikiQA-train.txt", "wikiqa/WikiQA-dev.txt", "wikiqa/WikiQA-test.txt"),
            {},
            [20_360, 2733, 6165],
            "map",
        ),
        (
            ("wikiqa/WikiQA-train.txt", "wikiqa/WikiQA-dev.tsv", "wikiqa/WikiQA-test.tsv"),
            {},
            [20_360, 2733, 6165],
            "map",
        ),
        (("wikiqa/WikiQA-dev.tsv", None, "wikiqa/WikiQA-test.tsv"), {}, [2733, 6165], "map"),
        (("paws/dev.tsv", None, "paws/test.tsv"), {}, [8000, 8000], "accuracy"),
        (
            ("korean/kor_pair_train.csv", None, "korean/kor_Pair_test.csv"),
            {"positive": "0"},
            [6888, 688],
            "accuracy",
        ),
        (
            ("quora_cs224n/quora-dev.csv", None, "quora_cs224n/quora-dev.csv"),
            {},
            [20_212, 20_214],
            "accuracy",
        ),
        (
            ("quora_kaggle_sample/train_sample.csv", None, "quora_kaggle_sample/test-20.csv"),
            {},
            [1000, 20],
            "accuracy",
        ),
        (
            ("stsb/stsb-en-train.csv", "stsb/stsb-en-dev.csv", "stsb/stsb-en-test.csv"),
            {},
            [5749, 1500, 1379],
            "pearson",
        ),
        (
            ("chip2018/train_prepare_1w.csv", None, "chip2018/train_prepare_h1w.csv"),
            {},
            [10_001, 9999],
            "accuracy",
        ),
    ],
    ids=lambda value: value[-1] if isinstance(value, tuple) else "",
)
def test_real_files_with_flags_alone(files, flags, rows, metric):
    train, valid, test = (name and real(name) for name in files)
    dataset = read_dataset(DataSettings(train=[train], valid=valid, test=test, **flags))
    assert (sizes(dataset), dataset.metric) == (rows, metric)
    assert "extra" not in dataset.columns
    assert "position" not in dataset.train
    assert len(submission_lines(dataset)) == rows[-1] + 1
