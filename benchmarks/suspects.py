"""How many flipped labels the list of suspects finds, on SICK's entailment labels.

    python benchmarks/suspects.py --data DIR [--share 0.05] [--preset standard]

A flipped label becomes another class at random. The set's own wrong labels count as false alarms.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from pairstack.api import Run

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--preset", default="standard")
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    if (home := holder_of("sick", arguments.data)) is None:
        parser.error("no folder sick/ under --data.")
    rows = pd.read_csv(home / "sick/SICK_train.txt", sep="\t").drop(columns="relatedness_score")
    labels, classes = pd.factorize(rows.pop("entailment_judgment"))
    flipped = random.random(len(rows)) < arguments.share
    rows["label"] = classes[(labels + flipped * random.integers(1, 3, len(rows))) % 3]
    with tempfile.TemporaryDirectory() as work:
        Run(train=rows, metric="accuracy", preset=arguments.preset, work=work).report()
        hits = pd.read_csv(Path(work, "suspect-labels.csv"))["id"].isin(rows["pair_ID"][flipped])
    print(f"Flipped {flipped.sum()} of {len(rows):,} labels.")
    for count in (50, flipped.sum(), len(hits)):
        found = hits[:count].sum()
        print(
            f"The first {count}: precision {found / count:.2f}, recall {found / flipped.sum():.2f}"
        )


if __name__ == "__main__":
    main()
