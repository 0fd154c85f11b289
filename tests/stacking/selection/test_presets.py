import pandas as pd
import pytest

from pairstack.api import Run, UserError
from pairstack.stacking.selection.presets import _small_net
from tests.samples import pair_rows, thread_rows

pytestmark = pytest.mark.usefixtures("here")


def jobs(rows, preset):
    run = Run(train=rows, preset=preset)
    return {
        (member.name, job.model.key) for member in run.pipeline.members() for job in member.jobs
    }


def test_the_papers_final_models():
    names = [name for name, _ in jobs(pair_rows(100), "paper")]
    assert {name: names.count(name) for name in names} == {
        "resim-word": 10,
        "resim-char": 10,
        "bilstm-char": 2,
    }
    assert {name for name, _ in jobs(thread_rows(20), "paper")} == {"qcn"}


@pytest.mark.parametrize("rows", [pair_rows(100), thread_rows(20)], ids=["pairs", "threads"])
def test_full_reuses_the_jobs_of_paper(rows):
    assert jobs(rows, "paper") < jobs(rows, "full")


@pytest.mark.parametrize(
    ("text", "count", "net", "folds", "epochs"),
    [
        ("how do i pay", 1000, "resim-word", None, 5),
        ("借款什么时候可以提前还清", 100_000, "bilstm-char", None, 3),
        ("how do i pay back my loan before it is due", 400_000, "resim-word", 1, 2.2),
    ],
)
def test_the_quick_net_shrinks_to_its_budget(text, count, net, folds, epochs):
    name, settings = _small_net(pd.DataFrame({"left": [text] * count, "right": text}))
    assert (name, settings.folds, settings.epochs) == (net, folds, epochs)


def test_a_variant_lies_under_the_users_own_options():
    member = {
        "qcn": {"variant": "paper", "epochs": 1},
        "bare": {"base": "qcn", "variant": "body-only"},
    }
    run = Run(train=thread_rows(20), preset="paper", member=member)
    paper, bare = (one.make().options for one in run.pipeline.specs.values())
    assert (paper.vector_size + paper.char_size, paper.epochs, bare.question) == (600, 1, "body")
    with pytest.raises(UserError, match="variant of linear"):
        Run(train=thread_rows(20), member={"linear": {"variant": "paper"}})
