"""A bundle that was trained with groups, asked about one pair at a time.

    python benchmarks/lone_pairs.py --data DIR

The data are the BQ training pairs of 2,000 first questions that have four pairs or more, grouped by
that question. A fifth of the groups is held out. The models are `linear` and `lightgbm`.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Bundle, Run, load
from pairstack.competition.settings.loading import load_settings
from pairstack.competition.shapes.catalogue import read_dataset

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of

GROUPS = 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    if (home := holder_of("bq", parser.parse_args().data)) is None:
        parser.error("no folder bq/ under --data.")
    rows = read_dataset(load_settings("bq", home, {}).data).train[["left", "right", "label"]]
    rows = rows[rows.groupby("left")["left"].transform("size") >= 4]
    rows = rows.assign(qid=pd.factorize(rows["left"])[0]).query(f"qid < {GROUPS}")
    train, held = rows[rows["qid"] % 5 > 0], rows[rows["qid"] % 5 == 0]
    alone = held.assign(qid=np.arange(len(held)))

    def show(title, bundle, asked):
        accuracy = np.mean(np.array(bundle.decide(bundle.predict(asked))) == held["label"])
        print(f"{title}: accuracy {accuracy:.3f} on {len(held):,} pairs", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        usual = {"train": train, "metric": "accuracy", "members": ["linear", "lightgbm"]}
        grouped, plain = (
            load(Run(**usual, group=group, work=f"{folder}/w").export(f"{folder}/{group}").path)
            for group in ("qid", "none")
        )
        scorer = grouped._scorer
        without = replace(scorer, ensemble=replace(scorer.ensemble, lone=None))
        show("in their groups", grouped, held)
        show("alone", grouped, alone)
        show("alone, without the model for that", Bundle(Path(folder), without), alone)
        show("trained without groups", plain, held)


if __name__ == "__main__":
    main()
