"""Attention maps."""

import numpy as np
import pytest
import torch

from pairstack.competition.member import Context
from pairstack.competition.runtime.errors import UserError
from pairstack.nets.batches.batching import spell_out
from pairstack.nets.catalogue import NETS
from tests.nets.architectures import literal_qcn
from tests.nets.architectures.padding import padded_fields
from tests.nets.synthetic import BINARY, SYMMETRIC, inputs_of, random_examples, tiny

SUBJECT, BODY, ANSWER = ["w1", "w4"], ["w9", "new", "w1"], ["w4", "w0", "w4", "w16"]


def explained(name, task=BINARY, **changes):
    member, examples = tiny(name, task, **changes), random_examples()
    member.fit(examples, Context())
    texts = {"left": SUBJECT, "body": BODY, "right": ANSWER}
    inputs = inputs_of({key: ["", " ".join(each)] for key, each in texts.items()}, examples.inputs)
    return member, inputs, member.attention(inputs)[1]


def test_qcn_maps_are_the_norms_of_the_literal_weights(monkeypatch):
    member, inputs, maps = explained("qcn")
    weights, softmax = [], literal_qcn.softmax

    def recording(*arguments, dim):
        weights.append(softmax(*arguments, dim=dim))
        return weights[-1]

    monkeypatch.setattr(literal_qcn, "softmax", recording)
    net, rows = member.network, member.read(inputs)
    with torch.no_grad():
        fields = padded_fields(rows, [1])
        literal_qcn.literal_qcn(
            net, net.vectors.table, *fields, spellings=spell_out(rows.vocabulary)
        )
    columns = {"parallel": BODY, "orthogonal": BODY, "alignment": ANSWER}
    assert maps.keys() == columns.keys()
    for name, expected in zip(columns, weights, strict=False):
        assert (maps[name].rows, maps[name].columns) == (SUBJECT, columns[name])
        np.testing.assert_allclose(maps[name].matrix, expected[0].norm(dim=2), atol=1e-5)


@pytest.mark.parametrize(
    ("task", "question", "names", "rows"),
    [
        (BINARY, "aligned", {"alignment", "body"}, SUBJECT),
        (BINARY, "similarity", {"alignment", "parallel"}, SUBJECT),
        (BINARY, "body", {"alignment"}, BODY),
        (BINARY, "concatenated", {"alignment"}, SUBJECT + BODY),
        (SYMMETRIC, "condensed", {"alignment"}, SUBJECT + BODY),
    ],
)
def test_other_forms_of_qcn_have_the_maps_they_compute(task, question, names, rows):
    *_, maps = explained("qcn", task, question=question, attention="scalar")
    assert maps.keys() == names
    for each in maps.values():
        assert each.rows == rows and each.matrix.shape == (len(rows), len(each.columns))
        np.testing.assert_allclose(each.matrix.sum(axis=1), 1, atol=1e-5)


def test_resim_attends_both_ways():
    *_, maps = explained("resim-word")
    forth, back = maps["left-to-right"], maps["right-to-left"]
    assert (forth.rows, forth.columns) == (SUBJECT + BODY, ANSWER) == (back.columns, back.rows)
    assert forth.matrix.shape == back.matrix.T.shape == (5, 4)
    np.testing.assert_allclose(forth.matrix.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("name", NETS)
def test_the_traits_say_which_nets_have_maps(name):
    member, examples = tiny(name), random_examples()
    member.start(examples, Context())
    with torch.no_grad():
        maps = member.network.attention(member.read(examples.inputs).batch(np.arange(1)))
    assert member.traits().has_attention == bool(maps)


def test_a_net_without_attention_says_which_have_it():
    with pytest.raises(UserError, match="resim-char"):
        explained("cnn-word")
