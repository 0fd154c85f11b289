"""The logits of the cross-encoder that pairstack would use."""

import exchange
import torch
from sentence_transformers import CrossEncoder

order, train, judged = exchange.read()
model = CrossEncoder(order["cross"], device="cpu", activation_fn=torch.nn.Identity())
exchange.write_by_a_line(
    order,
    train,
    judged,
    lambda table: model.predict(exchange.pairs_of(table)).reshape(len(table), -1),
)
