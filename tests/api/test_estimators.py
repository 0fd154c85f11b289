import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from pairstack.api import PairClassifier, PairRegressor, Run, UserError, load
from tests.competition.readers.test_shapes import questions
from tests.overlapping import overlapping_pairs
from tests.real_data import ROOT
from tests.samples import pair_rows

pytestmark = pytest.mark.usefixtures("here")

CHEAP = {
    "preset": "quick",
    "members": ["probe"],
    "features": {"families": ["overlap"]},
    "blend": {"stackers": []},
    "folds": {"count": 3},
    "jobs": 1,
}
ROWS = overlapping_pairs(120)
PAIRS, SHARED = list(zip(ROWS["query"], ROWS["title"], strict=True)), ROWS["label"].to_numpy()


@pytest.mark.parametrize("kind", [PairClassifier, PairRegressor])
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
def test_the_checks_of_scikit_learn_that_need_no_numeric_rows(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("labels", [["no", "no", "yes"], [-1, 5, 2], [True, False, False]])
def test_a_classifier_returns_the_labels_it_was_given(labels, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    y = np.array(labels)[SHARED]
    model = PairClassifier(**CHEAP).fit(PAIRS, y)
    assert model.score(PAIRS, y) > 0.95
    chances = model.predict_proba(PAIRS)
    assert (model.classes_[chances.argmax(axis=1)] == y).mean() > 0.9
    assert pickle.loads(pickle.dumps(model)).predict_proba(PAIRS[3:4]) == pytest.approx(
        chances[3:4]
    )
    assert [path for path in tmp_path.rglob("*") if path.is_dir()] == [tmp_path / "temporary"]


def test_it_works_in_a_pipeline_a_search_and_cross_validation():
    frame, y = ROWS[["query", "title"]].set_axis(range(500, 620)), SHARED > 0
    model = PairClassifier(metric="auc", **CHEAP)
    steps = make_pipeline(FunctionTransformer(lambda rows: rows.map(str.upper)), clone(model))
    assert cross_val_score(steps, frame, y, cv=2, scoring="roc_auc").min() > 0.95
    search = GridSearchCV(model, {"member__probe__feature_scale": [0, 0.1]}, cv=2).fit(frame, y)
    assert search.best_estimator_.member == {"probe": {"feature_scale": 0.1}}
    assert load(search.best_estimator_.export("bundle")).predict(PAIRS).shape == (120,)
    with pytest.raises(ValueError, match="Did you mean"):
        model.set_params(metrik="f1")


def test_exporting_replaces_a_bundle_only_once_the_new_one_is_whole(here, monkeypatch):
    model = PairClassifier(**CHEAP).fit(PAIRS, SHARED > 0)
    before = load(model.export("bundle")).predict(PAIRS)
    with pytest.raises(UserError, match="no part of a bundle"):
        model.export(".")
    with monkeypatch.context() as patch:
        patch.setattr(model, "_files", {"a": b"", "a/b": b""})
        with pytest.raises(FileExistsError):
            model.export("bundle")
    assert (load("bundle").predict(PAIRS) == before).all()
    monkeypatch.chdir("bundle")
    assert (load(model.export(".")).predict(PAIRS) == before).all()


def test_a_regressor_takes_one_target_or_several_and_columns_of_numbers():
    frame = ROWS[["query", "title"]].assign(price=np.random.default_rng(0).random(120))
    y, model = (
        SHARED + 3 * frame["price"],
        PairRegressor(**CHEAP | {"features": {"families": ["overlap", "columns"]}}),
    )
    model.set_params(member__probe__feature_scale=1)
    assert model.fit(frame, y, groups=np.arange(120) // 4).score(frame, y) > 0.7
    assert model.scores_["folds"]["scheme"] == "column"
    model.set_params(features=CHEAP["features"])
    assert model.fit(PAIRS, np.column_stack([SHARED, -SHARED])).predict(PAIRS).shape == (120, 2)


@pytest.mark.parametrize(("scorer", "name"), [("f1", "f1"), ("roc_auc", "auc")])
def test_a_scorer_is_a_metric(scorer, name):
    noisy = (SHARED > 0) ^ (np.arange(120) % 7 == 0)
    scores = PairClassifier(metric=get_scorer(scorer), **CHEAP).fit(PAIRS, noisy).scores_["blend"]
    assert scores["cv"] == pytest.approx(scores["other_metrics"]["cv"][name])


@pytest.mark.filterwarnings("error:.*do not sum to one")
def test_a_scorer_gets_probabilities_that_sum_to_one():
    scores = PairClassifier(metric=get_scorer("neg_log_loss"), **CHEAP).fit(PAIRS, SHARED).scores_
    assert -scores["blend"]["cv"] == pytest.approx(
        scores["blend"]["other_metrics"]["cv"]["logloss"], abs=1e-5
    )


def test_nothing_stands_in_for_a_column_that_is_missing():
    frame = ROWS[["query", "title"]].assign(price=np.arange(120) % 7 / 2)
    model = PairClassifier(**CHEAP | {"features": {"families": ["columns"]}}).fit(frame, SHARED)
    with pytest.raises(UserError, match=r"lacks columns .*price. It has: query, title\."):
        model.predict(frame[["query", "title"]])


def test_no_metric_is_no_cause_for_a_warning(capsys):
    assert PairClassifier(**CHEAP).fit(PAIRS, SHARED > 0).scores_["metric"] == "accuracy"
    assert capsys.readouterr().err == ""


def test_an_option_that_is_never_right_is_refused():
    rows = questions(40)
    with pytest.raises(UserError, match="y must name each"):
        PairClassifier(**CHEAP).fit(rows[["prompt", *"ABCD"]], rows["answer"].replace("B", "A"))


def test_the_positive_class_is_the_word_that_means_a_match(here):
    rows = pd.read_csv(ROOT / "tests" / "cases" / "word-labels" / "train.csv")
    settings = CHEAP | {"metric": "f1", "members": ["linear"]}
    model = PairClassifier(**settings).fit(rows[["text1", "text2"]], rows["label"])
    as_run = Run(train=rows, **settings).blend().scores["blend"]["cv"]
    assert model.scores_["blend"]["cv"] == pytest.approx(as_run, abs=0.02)
    alike, unlike = ("fizal fiko gorfi",) * 2, ("fizal fiko gorfi", "tanvor dahal kofi")
    assert model.predict([alike, unlike]).tolist() == ["match", "no_match"]
    assert model.predict_proba([alike])[0, 0] > 0.5
    scores = load(model.export("bundle")).predict([alike, unlike])
    assert scores[0] > scores[1]


@pytest.mark.parametrize("grades", [("low", "medium", "high"), ("2", "9", "10")])
def test_grades_keep_their_order_and_not_that_of_the_alphabet(here, grades):
    rows = pair_rows(200, kind="multiclass")
    pairs, settings = rows[["question1", "question2"]], CHEAP | {"members": ["linear"]}
    spelled, numbered = (
        PairClassifier(metric="qwk", **settings).fit(
            pairs, rows["label"].map(dict(zip("abc", own, strict=True)))
        )
        for own in (grades, range(3))
    )
    assert spelled.scores_["blend"]["cv"] == pytest.approx(numbered.scores_["blend"]["cv"])


@pytest.mark.parametrize("kind", [PairClassifier, PairRegressor])
def test_rows_count_by_their_sample_weight(kind):
    """Two thirds of the labels are turned round, and weigh next to nothing."""
    y, is_right = 1 * (SHARED > 0), np.arange(120) % 3 == 0
    model = kind(**CHEAP | {"folds": 4}, metric="auc" if kind is PairClassifier else None)
    model.fit(PAIRS, np.where(is_right, y, 1 - y), np.arange(120), np.where(is_right, 1, 1e-3))
    said = model.predict_proba(PAIRS)[:, 1] if kind is PairClassifier else model.predict(PAIRS)
    assert np.corrcoef(said, y)[0, 1] > 0.7
    assert model.scores_["folds"]["count"] == 4
    assert model.set_params(folds__seed=1).folds == {"count": 4, "seed": 1}
    with pytest.raises(UserError, match="below 0"):
        model.fit(PAIRS, y, sample_weight=-np.ones(120))
