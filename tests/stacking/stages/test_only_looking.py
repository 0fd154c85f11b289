import pytest

from pairstack.api import Run
from tests.samples import CHEAP
from tests.shops import linking_run

pytestmark = pytest.mark.usefixtures("here")


def pairs_run():
    return Run(train="train.csv", test="test.csv", members=["linear"], work="w", **CHEAP)


@pytest.mark.parametrize("opened", [pairs_run, linking_run])
def test_opening_and_asking_change_nothing_in_a_damaged_folder(opened):
    run = opened()
    before = run.blend().scores["blend"]["cv"]
    for path in run.work.rglob("*.safetensors"):
        path.write_bytes(b"damaged")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in run.work.rglob("*")}

    damaged, again = files(), opened()
    again.check()
    again.status()
    again.clean(dry_run=True)
    assert files() == damaged
    assert again.blend().scores["blend"]["cv"] == pytest.approx(before)
