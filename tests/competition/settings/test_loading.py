import pytest

from pairstack.competition.runtime.errors import UserError
from pairstack.competition.settings.loading import load_settings


def load(tmp_path, text, **changes):
    (tmp_path / "my comp.toml").write_text(text)
    return load_settings(str(tmp_path / "my comp.toml"), None, changes)


def test_paths_are_taken_from_the_files_folder_and_flags_win(tmp_path):
    text = """
        metric = "mine.py:score"
        [data]
        train = "a.csv"
        label = "y"
        [folds]
        count = 3
        scheme = "random"
        [imported.mate]
        oof = "oof.csv"
        [member.qcn]
        vectors_file = "glove.txt"
    """
    settings = load(tmp_path, text, folds={"count": 7})
    assert (settings.name, settings.data.label) == ("my-comp", "y")
    assert (settings.folds.count, settings.folds.scheme) == (7, "random")
    assert settings.data.train == [tmp_path / "a.csv"]
    assert settings.metric == f"{tmp_path}/mine.py:score"
    assert settings.imported["mate"].oof == tmp_path / "oof.csv"
    assert settings.member["qcn"].vectors_file == str(tmp_path / "glove.txt")


def test_a_file_can_start_from_a_recipe(tmp_path):
    settings = load(tmp_path, 'recipe = "demo"\nseed = 3')
    assert (settings.seed, settings.metric) == (3, "accuracy")
    assert settings.data.train[0].is_file()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[folds]\ncont = 3", "Did you mean 'folds.count'"),
        ("sede = 3", "Did you mean 'seed'"),
        ("[imported.x]\noof = 'a'\ntset = 'b'", "Did you mean 'imported.x.test'"),
        ("[folds]\ncount = 1", "folds.count = 1"),
        ("data = 3", "data = 3"),
        ("[data]\ntrain = []\n[text]\ncorpus = 3\nlowercase = 'maybe'", "text.lowercase"),
        ("name = '../up'", "name = "),
        ("seed = ", "is not TOML"),
        ("recipe = 'bqq'", "Did you mean 'bq'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text)
