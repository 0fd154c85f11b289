"""sentence-transformers' CrossEncoder, fine-tuned as its examples do, and as fast as we know how.

It trains in bfloat16 where the processor has that, on batches of similar length.
"""

import exchange
import numpy as np
import torch
from datasets import Dataset
from sentence_transformers import CrossEncoder, CrossEncoderTrainer, CrossEncoderTrainingArguments
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss, CrossEntropyLoss

BATCH, BATCHES_SORTED_TOGETHER, LONGEST = 32, 8, 128

order, train, judged = exchange.read()
width = order["classes"] if order["classes"] > 2 else 1
bfloat16 = torch.cpu._is_avx512_bf16_supported()
model = CrossEncoder(
    order["cross"],
    num_labels=width,
    max_length=LONGEST,
    device="cpu",
    model_kwargs={"ignore_mismatched_sizes": True},
)
if width > 1 and {*order["names"]} == {*model.model.config.label2id}:
    known = [model.model.config.label2id[name] for name in order["names"]]
    for weights in model.model.classifier.parameters():  # its head is kept, in our order
        weights.data = weights.data[known]
low, high = train["label"].min(), train["label"].max()
labels = train["label"].astype(int) if width > 1 else (train["label"] - low) / (high - low)


class BatchesByLength(torch.utils.data.BatchSampler):
    def __init__(self, dataset, **others):
        super().__init__(range(len(dataset)), BATCH, drop_last=False)
        tokens = model.tokenizer(train["left"].tolist(), train["right"].tolist())["input_ids"]
        self.lengths, self.random = np.array([*map(len, tokens)]), np.random.default_rng(0)

    def __iter__(self):
        rows = self.random.permutation(len(self.lengths))
        pool = np.arange(len(rows)) // (BATCH * BATCHES_SORTED_TOGETHER)
        rows = rows[np.lexsort((self.lengths[rows], pool))]
        for batch in self.random.permutation(len(self)):
            yield rows[batch * BATCH : (batch + 1) * BATCH].tolist()


arguments = CrossEncoderTrainingArguments(
    "model",
    num_train_epochs=order["epochs"],
    learning_rate=order["learning_rate"],
    per_device_train_batch_size=BATCH,
    batch_sampler=BatchesByLength,
    warmup_steps=0.1,
    bf16=bfloat16,
    optim="adamw_torch_fused",
    save_strategy="no",
    logging_steps=50,
    use_cpu=True,
    disable_tqdm=True,
)
loss = (CrossEntropyLoss if width > 1 else BinaryCrossEntropyLoss)(model)
rows = Dataset.from_pandas(train.assign(label=labels))
CrossEncoderTrainer(model=model, args=arguments, train_dataset=rows, loss=loss).train()
link = torch.nn.Softmax(dim=1) if width > 1 else torch.nn.Sigmoid()
with torch.autocast("cpu", enabled=bfloat16):
    values = model.predict(exchange.pairs_of(judged), activation_fn=lambda x: link(x.float()))
if order["classes"] == 2:
    values = np.stack([1 - values, values], axis=1)
exchange.write(values if order["classes"] else low + values * (high - low))
