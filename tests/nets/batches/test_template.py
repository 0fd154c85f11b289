"""What a model reads under a template."""

from dataclasses import replace

import numpy as np
import pytest

from pairstack.competition.dataset.schema import Schema
from pairstack.competition.member import Context, Inputs
from pairstack.competition.runtime.errors import UserError
from pairstack.nets.batches.template import Template, swapped
from pairstack.nets.catalogue import ENCODERS
from tests.nets.synthetic import SYMMETRIC, examples_of, fine_tuned, inputs_of, random_examples

COLUMNS = {
    "left": ["a", "a", "a", "b"],
    "right": ["z", "x", "y", "{left}"],
    "group": ["1", "1", "1", "2"],
    "extra:topic": ["t", "u", "", "v"],
    "extra:price": [1234567.0, 0.5, np.nan, -2],
    "left:name:firm": ["p", "p", "p", "q"],
    "right:name:firm": ["r", "s", "", "q"],
}


def filled(text, pairs, most=9, change=lambda cells: cells):
    template = Template(text)
    return template.fill(change(template.cells(pairs, most)))


def read(member, inputs):
    member.start(examples_of(inputs, np.arange(len(inputs)) % 2), Context())
    network = member.network.eval()
    readings = network.readings(member.read(inputs).batch(np.arange(len(inputs))))
    framed = [network.subwords.frame(texts, network.spec.longest).ids for texts in readings]
    return [" ".join(network.subwords.vocabulary[token] for token in ids) for ids in framed]


def test_fields_context_and_siblings_are_filled_in():
    pairs = inputs_of(COLUMNS).pairs
    assert filled("{left} {{{topic}}} {price}{sep}{right}|{siblings}", pairs) == [
        ["a {t} 1234567", "a {u} 0.5", "a {} ", "b {v} -2"],
        ["z|x; y", "x|y; z", "y|x; z", "{left}|"],
    ]
    assert filled("{left.firm}{topic}", pairs) == [["pt", "pu", "p", "qv"]]
    assert filled("{left.firm}{topic}", pairs, change=swapped) == [["rt", "su", "", "qv"]]


def test_siblings_go_by_position_and_never_by_the_order_of_the_rows():
    pairs = inputs_of(COLUMNS).pairs
    assert filled("{siblings}", pairs, 1) == [["x", "y", "x", ""]]
    assert filled("{siblings}", pairs.take(np.arange(4)[::-1]), 1) == [["", "x", "y", "x"]]
    ranked = replace(pairs, position=np.array([1, np.nan, 2, 1]))
    assert filled("{siblings}", ranked) == [["y; x", "z; y", "z; x", ""]]


def test_an_unknown_name_is_refused_with_the_known_ones():
    schema = Schema.with_columns(COLUMNS)
    Template("{left.firm} {price} {siblings}").check(schema)
    with pytest.raises(UserError, match=r"\{anchor\}.*\{left\}, \{right\}, \{topic\}"):
        Template("{anchor}").check(schema)
    with pytest.raises(UserError, match="--group"):
        Template("{siblings}").check(Schema())


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{left} k {topic}{sep}{right}", "[CLS] a k t [SEP] z [SEP]"),
        ("{right} k {left}", "[CLS] z k a [SEP]"),
    ],
)
def test_the_separator_makes_a_pair(template, expected, bert):
    member = fine_tuned("cross-encoder", bert, template=template)
    assert read(member, inputs_of(COLUMNS))[0] == expected


@pytest.mark.parametrize("long_texts", ["whole", "cut"])
def test_long_fields_give_way_to_the_templates_words(long_texts, bert):
    inputs = inputs_of({"left": ["a " * 900, "c"], "right": ["b " * 900, "d"]})
    member = fine_tuned(
        "cross-encoder", bert, template="1 {left} 2 {right} 3", long_texts=long_texts
    )
    long, short = read(member, inputs)
    assert long.endswith("b 3 [SEP]") and "a 2 b" in long and 24 < len(long.split()) <= 48
    assert short == "[CLS] 1 c 2 d 3 [SEP]"


@pytest.mark.parametrize("both_orders", [True, False])
@pytest.mark.parametrize("name", ENCODERS)
def test_a_symmetric_task_stays_symmetric(name, both_orders, bert):
    changes = {"template": "q {left}{sep}{right} p", "both_orders": both_orders}
    member, examples = fine_tuned(name, bert, SYMMETRIC, **changes), random_examples(body=False)
    member.fit(examples, Context())
    scores = member.predict(examples.inputs, Context())
    other = member.predict(Inputs(examples.inputs.pairs.swapped()), Context())
    np.testing.assert_allclose(other, scores, atol=1e-6)
    assert np.ptp(scores) > 1e-3
    assert member.predict(examples.inputs.take(np.arange(0)), Context()).shape == (0, 1)


def test_rows_of_one_question_still_share_a_batch(bert):
    left = np.repeat([f"q {n}" for n in range(16)], 4)
    inputs = inputs_of({"left": left, "right": [str(n) for n in range(64)]})
    member = fine_tuned("cross-encoder", bert, template="{left} {right}", share=4)
    trainer = member.start(examples_of(inputs, np.arange(64) % 2), Context())
    assert [len({*left[rows]}) for rows in trainer.batches] == [4] * 4


def test_only_a_template_with_context_makes_the_key_depend_on_it(bert):
    templates = [None, "{left}{body}{right}", "{left}{topic}", "{siblings}"]
    traits = [fine_tuned("cross-encoder", bert, template=text).traits() for text in templates]
    assert [one.reads_metadata for one in traits] == [False, False, True, True]
    assert [one.compares_rows for one in traits] == [False, False, False, True]
