"""Train one net once, and score it on the validation set or on one fold.

python benchmarks/single_net.py bq resim-char --data DIR
python benchmarks/single_net.py semeval2017 qcn --data DIR --ablation subject-only --fold 0
python benchmarks/single_net.py bq bilstm-char --data DIR --paper --set epochs=3 hidden=64
"""

import argparse
import json
import sys
import time
import tomllib
from pathlib import Path

import numpy as np

from pairstack.competition.member import Context, Inputs
from pairstack.competition.runtime.options import override
from pairstack.competition.runtime.progress import progress, show_messages
from pairstack.competition.scoring.metrics.catalogue import get_metric
from pairstack.features.store import FeatureStore
from pairstack.nets.catalogue import ABLATIONS, NETS, PAPER_FORMS

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.fits import examples_of, open_competition


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("competition", help="a recipe or a TOML file")
    parser.add_argument("net", choices=NETS)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"), help="keeps tokens and vectors")
    parser.add_argument("--fold", type=int, help="hold out and score this fold instead")
    parser.add_argument("--paper", action="store_true", help="start from the paper's form")
    parser.add_argument("--ablation", choices=ABLATIONS)
    parser.add_argument("--set", nargs="+", default=[], metavar="OPTION=VALUE", help="as in TOML")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    show_messages()

    changes = dict(PAPER_FORMS.get(args.net, {})) if args.paper else {}
    changes |= ABLATIONS.get(args.ablation, {}) | tomllib.loads("\n".join(args.set))
    competition = open_competition(args.competition, args.data, args.work)
    entry, task = NETS[args.net], competition.task
    member = entry.member(override(entry.options, changes, args.net), task)
    store = FeatureStore(competition.settings, task, competition.train, threads=args.threads)

    def inputs_of(split):
        return Inputs(split.pairs, store.table(split) if member.needs().features else None)

    labels = competition.train_labels
    examples = examples_of(competition, inputs_of(competition.train).features)
    if args.fold is None:
        training = np.arange(len(examples))
        inputs, truth = inputs_of(competition.valid), competition.valid_labels.truth
    else:
        training, held_out = (
            competition.folds.training(args.fold),
            competition.folds.held_out(args.fold),
        )
        held_out = held_out[labels.scored[held_out]]
        inputs, truth = examples.inputs.take(held_out), labels.truth.take(held_out)

    vectors = {spec: store.vectors(spec) for spec in member.needs().vectors}
    holdout = competition.folds.holdout(training, args.seed) if member.options.patience else None
    with progress(f"Training {args.net}", 1) as report:
        context = Context(args.seed, args.threads, args.device, vectors, holdout, report=report)
        start = time.process_time()
        member.fit(examples.take(training), context)
        seconds = time.process_time() - start

    predictions = member.predict(inputs, context)
    decisions = task.probabilities(predictions).argmax(1) if task.has_classes else predictions[:, 0]
    metrics = [competition.metric, *map(get_metric, ["accuracy", "logloss"] * task.has_classes)]
    scores = {
        m.name: round(m(truth, decisions if m.wants_labels else predictions), 4) for m in metrics
    }
    print(
        json.dumps({"net": args.net, "changes": changes, **scores, "cpu_seconds": round(seconds)})
    )


if __name__ == "__main__":
    main()
