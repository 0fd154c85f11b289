"""Cross-encoders for a CPU, each after a short fit on the same rows of one fold.

    python benchmarks/encoders.py --data DIR [--competition bq] [--rows 8000] [--only NAME]

A whole fit takes up to hours, so this shows who learns faster, not who ends higher.
Each fit is stored, so a stopped command goes on.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from pairstack.competition.member import Context
from pairstack.competition.runtime.digest import digest
from pairstack.features.pretrained.hub import MULTILINGUAL_SMALL
from pairstack.nets.architectures.encoder_options import EncoderOptions
from pairstack.nets.encoder_member import FineTuned

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import examples_of, gain_cells, open_competition, stored

CANDIDATES = {
    "bert-3-layers": {"model": "google-bert/bert-base-chinese", "layers": 3},
    "minilm-6-layers": {"model": MULTILINGUAL_SMALL, "layers": 6},
    "minilm-6-float32": {"model": MULTILINGUAL_SMALL, "layers": 6, "precision": "float32"},
    "minilm-6-frozen": {"model": MULTILINGUAL_SMALL, "frozen": 6},
}


def fitted(competition, options, learn, scored):
    """The predictions for the rows `scored`, and the processor's seconds spent on training."""

    def fit():
        every, member = examples_of(competition), FineTuned(options, competition.task)
        start, context = time.process_time(), Context(device="cpu")
        member.fit(every.take(learn), context)
        seconds = time.process_time() - start
        return {"seconds": seconds, "values": member.predict(every.inputs.take(scored), context)}

    path = competition.work.root / "encoders" / f"{digest(options, learn, scored)}.npz"
    arrays = stored(path, fit)
    return arrays["values"], float(arrays["seconds"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--competition", default="bq", help="pairs of two classes")
    parser.add_argument("--only", action="append", choices=CANDIDATES)
    parser.add_argument("--rows", type=int, default=8000, help="to learn from")
    parser.add_argument("--scored", type=int, default=2000, help="rows of the held-out fold")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    args = parser.parse_args()

    competition = open_competition(args.competition, args.data, args.work)
    folds, random = competition.folds, np.random.default_rng(0)
    learn = np.sort(random.permutation(folds.training(0))[: args.rows])
    scored = np.sort(random.permutation(folds.held_out(0))[: args.scored])
    labels, first = competition.train_labels.take(scored), None
    print("| encoder | accuracy | against the first | AUC | against the first | pairs a second |")
    print("| --- " * 6 + "|")
    for name in args.only or CANDIDATES:
        values, seconds = fitted(competition, EncoderOptions(**CANDIDATES[name]), learn, scored)
        first = values if first is None else first
        cells = [name, *gain_cells(labels, values, first)]
        print(f"| {' | '.join(cells)} | {len(learn) / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
