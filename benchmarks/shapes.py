"""Other shapes of competition: the default, beside TF-IDF and the frozen cross-encoder alone.

    python benchmarks/shapes.py --data DIR [--only SET] [--tool TOOL] [--work DIR]

ComVE is scored on its dev set. On the others, ours is the cross-validation score, and the peers
are scored on its first fold. `tfidf` is a linear model over the words of each side and their
cosine. `frozen` is a line over the logits of the model that the default uses, fitted on 600 rows
and scored on at most 3,000.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from pairstack.api import Run
from pairstack.competition.io.cells import spread
from pairstack.stacking.selection.encoder_choice import EncoderChoice

sys.path.insert(0, str(Path(__file__).parent.parent))
from benchmarks.folders import holder_of
from benchmarks.peers import table_of
from benchmarks.scores import blend_score

METRICS = {"comve": "accuracy", "home_depot": "rmse", "watson": "accuracy"}
FITTED, MOST_READ = 600, 3000


def tfidf(competition, train, judged):
    words = TfidfVectorizer(sublinear_tf=True).fit([*train["left"], *train["right"]])

    def columns(rows):
        left, right = words.transform(rows["left"]), words.transform(rows["right"])
        return sparse.hstack([left, right, np.asarray(left.multiply(right).sum(axis=1))]).tocsr()

    return train, judged, columns


def frozen(competition, train, judged):
    import torch
    from sentence_transformers import CrossEncoder

    chosen = EncoderChoice(competition.dataset, "cpu", "cpu").frozen(competition.settings.features)
    model = CrossEncoder(chosen["cross"]["model"], activation_fn=torch.nn.Identity()).float()

    def columns(rows):
        pairs = rows[["left", "right"]].to_numpy().tolist()
        return model.predict(pairs).reshape(len(rows), -1)

    fitted = train.sample(FITTED, random_state=0)
    return fitted, judged.iloc[spread(len(judged), MOST_READ)], columns


def score_peer(peer, competition):
    train = table_of(competition.train).assign(label=competition.train_labels.truth.targets)
    if valid := competition.valid:
        judged = table_of(valid).assign(label=competition.valid_labels.truth.targets)
    else:
        folds = competition.folds
        train, judged = train.iloc[folds.training(0)], train.iloc[folds.held_out(0)]
    train, judged, columns = peer(competition, train, judged)
    line = LogisticRegression(max_iter=1000) if competition.task.has_classes else Ridge(3)
    line.fit(columns(train), train["label"])
    if competition.task.picks_one:
        scores = judged.assign(score=line.decision_function(columns(judged)))
        best = scores.groupby(valid.rows["group"])["score"].idxmax()
        return judged["label"][best].mean()
    errors = line.predict(columns(judged)) - judged["label"]
    return np.mean(errors == 0) if competition.task.has_classes else np.sqrt(np.mean(errors**2))


def main():
    tools = {"pairstack": None, "tfidf": tfidf, "frozen": frozen}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, action="append")
    parser.add_argument("--only", action="append", choices=METRICS)
    parser.add_argument("--tool", action="append", choices=tools)
    parser.add_argument("--work", type=Path, default=Path("work"))
    arguments = parser.parse_args()
    for name in arguments.only or METRICS:
        if (home := holder_of(name, arguments.data)) is None:
            parser.error(f"no folder {name}/ under --data.")
        files = {"train": home / name / "train.csv"}
        if name == "comve":
            files = {"competition": name, "data_dir": home}
        run = Run(**files, metric=METRICS[name], work=arguments.work / name)
        for tool in arguments.tool or tools:
            start = time.perf_counter()
            score = (
                score_peer(tools[tool], run.pipeline.competition)
                if tools[tool]
                else blend_score(run)
            )
            print(f"{name}, {tool}: {score:.3f} in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
