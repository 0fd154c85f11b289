"""A few blows of benchmarks/kills.py."""

import random
import sys

import pytest

from benchmarks.kills import one_round
from pairstack.api import Run

pytestmark = pytest.mark.usefixtures("own_members")

FLAGS = """demo --folds 3 --jobs 2 --metric logloss --members stunt,linear --method greedy
    --set features.families=["overlap"] --set member.stunt.base=../stunts.py:Stunt"""


@pytest.mark.skipif(sys.platform != "linux", reason="the blows need Linux")
def test_a_run_that_is_killed_in_several_stages_ends_in_the_same_submission(here):
    stages = ["features", "predictions", "blend"]
    submission, landed = one_round(FLAGS, here / "killed", stages, random.Random(1))
    unbroken = Run(
        "demo",
        folds={"count": 3},
        jobs=2,
        metric="logloss",
        members=["stunt", "linear"],
        blend={"method": "greedy"},
        features={"families": ["overlap"]},
        member={"stunt": {"base": "stunts.py:Stunt"}},
    ).blend()
    assert len(landed) >= 2
    assert submission == unbroken.submission.read_bytes()
