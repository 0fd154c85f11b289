"""Four texts, of which one does not belong. Each is paired with the other three."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pairstack.competition.dataset.form import KEY, SubmissionForm
from pairstack.competition.inference.sample import SubmissionPlan
from pairstack.competition.io.cells import Column
from pairstack.competition.io.table import strings
from pairstack.competition.readers.assemble import assemble
from pairstack.competition.readers.reshaping import Reshaped
from pairstack.competition.scoring.tasks.choice import Choice
from pairstack.competition.settings.data import NONE
from pairstack.competition.shapes.shape import Answers, Shape
from pairstack.competition.submission.rendering import write_columns

MARKS = ("a", "b", "c", "d")
FORM = SubmissionForm(header=("id", "odd"), outputs=("odd",))
ROLES = {"left": "others", "right": "text", "label": "is_odd", "group": "id", "id": "pair"}


def as_pairs(table, labelled):
    row = np.repeat(np.arange(len(table)), len(MARKS))
    ids, marks = table["id"][row], strings(MARKS * len(table))
    texts = np.stack([table[mark] for mark in MARKS], axis=1)
    cells = {"id": ids, "pair": ids + " " + marks, "text": texts.ravel()}
    cells["others"] = strings(" ".join(np.delete(own, n)) for own in texts for n in range(4))
    if labelled:
        cells["is_odd"] = strings(str(int(same)) for same in marks == table["odd"][row])
    columns = {name: Column(own) for name, own in cells.items()}
    return replace(table, columns=columns, lines=table.lines[row])


class OddShape(Shape):
    name = "odd"
    has_lone_pairs = False

    def read(self, files, metric):
        splits = {
            split: [as_pairs(table, split != "test") for table in parts]
            for split, parts in files.tables.splits.items()
        }
        tables = replace(files.tables, splits=splits)
        data = files.data.model_copy(update=ROLES | {"extra": [NONE], "symmetric": False})
        carried = self.key_cells(tables.test, FORM, tables.reading) if tables.test else {}
        plan = SubmissionPlan(FORM, carried)
        made = Reshaped(tables, data, plan=plan, metric="accuracy", task=Choice())
        return assemble(made, metric)

    def own_columns(self, reading):
        return ("id", *MARKS)

    def new_pairs(self, table, reading, tables, *, start, id_column):
        return as_pairs(table, False)

    def key_cells(self, pairs, form, reading):
        return {KEY + "id": pairs["id"]}

    def titles(self, form, task):
        return MARKS

    def answers(self, form, task, rows, predictions):
        shares = task.shares(predictions, pd.factorize(rows["group"])[0])
        return Answers(rows[:: len(MARKS)], shares.reshape(-1, len(MARKS)))

    def write_answers(self, form, task, rows, predictions, decisions, *, top_k=None, header=True):
        rows, values = self.answers(form, task, rows, predictions)
        odd = [MARKS[n] for n in values.argmax(axis=1)]
        return write_columns(form, {"id": list(rows[KEY + "id"]), "odd": odd}, header=header)

    def score(self, files):
        gold, given = files.gold, files.predictions
        if not {"id", "odd"} <= gold.columns.keys():
            return None
        found = dict(zip(given["id"], given["odd"], strict=True))
        both = zip(gold["id"], gold["odd"], strict=True)
        return {"accuracy": float(np.mean([found[i] == odd for i, odd in both]))}
