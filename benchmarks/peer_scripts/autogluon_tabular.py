"""AutoGluon's tabular predictor, with no time limit, on the texts and their sentence vectors."""

import exchange
import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA
from vectors import vectors_of

COMPONENTS = 32
"""For each of u, v, |u - v| and u * v. Trees do poorly on hundreds of raw coordinates."""

order, train, judged = exchange.read()
table = pd.concat([train, judged], ignore_index=True)
left, right = vectors_of(SentenceTransformer(order["sentence"], device="cpu"), table)
parts = {"u": left, "v": right, "difference": abs(left - right), "product": left * right}
columns = [table.assign(cosine=parts["product"].sum(axis=1), l1=parts["difference"].sum(axis=1))]
for name, values in parts.items():
    axes = PCA(COMPONENTS, random_state=0).fit(values[: len(train)])
    columns.append(pd.DataFrame(axes.transform(values)).add_prefix(name))
table = pd.concat(columns, axis=1)
kind = {0: "regression", 2: "binary"}.get(order["classes"], "multiclass")
# Accuracy, its default, is no guide where few rows are positive.
rare = kind == "binary" and train["label"].mean() < 0.2
predictor = TabularPredictor("label", kind, "average_precision" if rare else None, path="models")
predictor.fit(table[: len(train)], num_cpus=1, num_gpus=0)
rows = table[len(train) :].drop(columns="label")
exchange.write(
    np.asarray((predictor.predict_proba if order["classes"] else predictor.predict)(rows))
)
