"""Siamese nets: one encoder turns each text into a vector, and dense layers compare the vectors.

The CNN, BiLSTM and CNN-BiLSTM of Xu, E and Xiang (CCKS 2018), section 2.2, and the two LSTM
baselines of Wu, Sun and Wang (ACL 2018), section 5.2.
"""

import numpy as np
import torch
from torch import Tensor

from ..batches.batching import Minibatch
from ..layers.lstm import Lstm
from ..layers.operations import Convolutions, Dropout, gather, pool_max
from .net_options import SiameseOptions
from .network import Head, Interaction, NetSizes, Network

_FILTER_WIDTHS = (1, 2, 3, 4)


class Siamese(Network):
    def __init__(self, options: SiameseOptions, shape: NetSizes) -> None:
        super().__init__(shape)
        self.joins_fields = options.body == "joined" or shape.symmetric or not shape.has_body
        self.pooling = options.pooling
        self.dropout = Dropout(options.dropout)
        self.convolutions = self.lstm = None
        width = shape.vector_size
        if "cnn" in options.encoder:
            self.convolutions = Convolutions(width, 2 * options.hidden, _FILTER_WIDTHS)
            width = 2 * options.hidden
        if "lstm" in options.encoder:
            self.lstm = Lstm(width, options.hidden, bidirectional="bi" in options.encoder)
            width = self.lstm.width
        self.comparison = Interaction(options.comparison, width, symmetric=shape.symmetric)
        self.head = Head(self.comparison.width * (1 if self.joins_fields else 2), options, shape)

    def forward(self, batch: Minibatch) -> Tensor:
        texts = self.encode(batch)
        right = gather(texts, batch.right)
        compared = [self.comparison(gather(texts, left), right) for left in batch.left_fields]
        outputs: Tensor = self.head(torch.cat(compared, dim=1), batch)
        return outputs

    def encode(self, batch: Minibatch) -> Tensor:
        """One vector for each distinct text, however many rows hold it."""
        spans = batch.texts.spans
        states = self.dropout(gather(self.vectors(batch.tokens), batch.texts.values))
        if self.convolutions is not None:
            states = self.convolutions(states, np.arange(len(states)), spans).relu()
        if self.lstm is not None:
            states = self.lstm(states, spans)
            if self.pooling == "last":
                return self.lstm.last_states(states, spans)
        return pool_max(states, spans)
