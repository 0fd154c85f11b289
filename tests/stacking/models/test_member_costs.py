"""The costs and traits that the built-in members declare."""

import json

import pytest

from pairstack.competition.member import DataSize
from pairstack.nets.catalogue import ENCODERS, NETS
from pairstack.stacking.models.specs import MEMBERS
from tests.samples import BINARY

SIZE = DataSize(rows=10_000, tokens=30)


def make(name, **changes):
    entry = MEMBERS[name].with_options(**changes)
    return entry.member(entry.options, BINARY)


def cost(name, size=SIZE, **changes):
    return make(name, **changes).estimate_cost(size)


@pytest.mark.parametrize("size", [DataSize(50, 4), SIZE, DataSize(400_000, 5000)], ids=str)
def test_trees_cost_less_than_nets_and_nets_less_than_encoders(size):
    linear, lightgbm, forest = (cost(name, size) for name in ("linear", "lightgbm", "forest"))
    nets, encoders = ([cost(name, size) for name in names] for names in (NETS, ENCODERS))
    assert 0 < linear < lightgbm < forest < min(nets) < max(nets) < min(encoders)


def test_a_nets_cost_grows_with_epochs_width_and_the_tokens_that_it_reads():
    plain = cost("cnn-char", epochs=2)
    assert cost("cnn-char", epochs=6) == pytest.approx(3 * plain)
    assert cost("cnn-char", hidden=256) > 2 * plain
    long, longer = (cost("cnn-char", DataSize(SIZE.rows, tokens)) for tokens in (1000, 2000))
    assert plain < long == longer


def test_an_encoders_cost_follows_the_layers_that_it_keeps_and_trains(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"num_hidden_layers": 8, "hidden_size": 512}))

    def share(**changes):
        model = str(tmp_path)
        return cost("cross-encoder", model=model, **changes) / cost("cross-encoder", model=model)

    assert share(layers=4) == pytest.approx(1 / 2, abs=0.01)
    assert share(frozen=4) == pytest.approx(2 / 3, abs=0.01)
    assert share(layers=4, frozen=8) == pytest.approx(1 / 6, abs=0.01)


def test_traits_follow_the_options():
    assert make("lightgbm", objective="ranking").traits().ranks
    assert not make("lightgbm").traits().ranks
    assert make("bi-encoder", model="some/model").traits().downloads == ("some/model",)
    released = ["linear", "lightgbm", "forest", "qcn", "resim-word", "cross-encoder"]
    assert not any(make(name).traits().reads_metadata for name in released)  # it is in their keys
