"""sentence-transformers' CrossEncoder, with a learning rate that falls to zero as time runs out."""

import time
from importlib.metadata import version

import exchange
import torch
from datasets import Dataset
from sentence_transformers import CrossEncoder, CrossEncoderTrainer, CrossEncoderTrainingArguments
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
from transformers import TrainerCallback

RATE, WARM_UP, LONGEST = 5e-5, 0.1, 128

order, train, valid = exchange.read()
model = CrossEncoder(order["model"], num_labels=1, max_length=LONGEST, device="cpu")


class Deadline(TrainerCallback):
    def __init__(self):
        self.start = time.perf_counter()

    def rate(self, step):
        gone = (time.perf_counter() - self.start) / order["seconds"]
        return max(min(gone / WARM_UP, (1 - gone) / (1 - WARM_UP)), 0)

    def on_step_end(self, args, state, control, **others):
        control.should_training_stop |= time.perf_counter() - self.start >= order["seconds"]


def fit():
    deadline, adam = Deadline(), torch.optim.AdamW(model.parameters(), RATE, fused=True)
    rows = train[["left", "right", "label"]].astype({"label": float})
    arguments = CrossEncoderTrainingArguments(
        "model", per_device_train_batch_size=16, save_strategy="no", use_cpu=True, disable_tqdm=True
    )
    CrossEncoderTrainer(
        model=model,
        args=arguments,
        train_dataset=Dataset.from_pandas(rows),
        loss=BinaryCrossEntropyLoss(model),
        callbacks=[deadline],
        optimizers=(adam, torch.optim.lr_scheduler.LambdaLR(adam, deadline.rate)),
    ).train()


exchange.time_and_write(
    f"sentence-transformers {version('sentence-transformers')}",
    fit,
    lambda: model.predict(
        valid[["left", "right"]].to_numpy().tolist(), activation_fn=torch.nn.Sigmoid()
    ),
)
