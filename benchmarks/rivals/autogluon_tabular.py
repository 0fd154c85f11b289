"""AutoGluon's tabular predictor with its defaults, which make n-gram features of text columns."""

from importlib.metadata import version

import exchange
import jieba
from autogluon.tabular import TabularPredictor

order, train, valid = exchange.read()
chinese = "chinese" in order["model"]
for table in (train, valid):
    for side in ("left", "right"):
        # It takes a column for text only if it has words, so Chinese is cut into words first.
        table[side] = table[side].map(lambda text: " ".join(jieba.cut(text)) if chinese else text)
predictor = TabularPredictor("label", path="models")
exchange.time_and_write(
    f"AutoGluon {version('autogluon.tabular')}",
    lambda: predictor.fit(train, time_limit=order["seconds"], num_gpus=0),
    lambda: predictor.predict_proba(valid)[1],
)
