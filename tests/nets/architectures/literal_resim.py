"""R-ESIM and the siamese BiLSTM as one would first write them, on padded batches.

They use the weights of a fast net, so that outputs and gradients can be compared. `packed` chooses
between PyTorch's packed sequences and running the LSTM over the padding, as the paper did; only
the former is the same function as ours.
"""

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.nets.architectures.padding import dense_layers, embed


def literal_resim(net, table, left, right, *, dropout=0.0, packed=True):
    def encode(text):
        return bilstm(net.encoder, functional.dropout(embed(table, text), dropout), text, packed)

    def compose(own, aligned, text):
        enhanced = torch.cat([own, aligned, own - aligned, own * aligned], dim=2)
        if net.projection is not None:
            enhanced = functional.dropout(net.projection(enhanced).relu(), dropout)
        states = bilstm(net.composer, enhanced, text, packed)
        mean = (states * text.mask[..., None]).sum(dim=1) / text.lengths[:, None]
        return torch.cat([maximum(states, text), mean], dim=1)

    a, b = encode(left), encode(right)  # step 1
    e = a @ b.transpose(1, 2)  # step 2
    a_aligned = e.masked_fill(~right.mask[:, None, :], -torch.inf).softmax(2) @ b  # step 3
    b_aligned = e.masked_fill(~left.mask[:, :, None], -torch.inf).softmax(1).transpose(1, 2) @ a
    u = compose(a, a_aligned, left)  # steps 4 and 5
    v = compose(b, b_aligned, right)
    return classify(net, u, v, dropout)  # step 6


def literal_bilstm(net, table, left, right, *, dropout=0.0):
    def encode(text):
        embedded = functional.dropout(embed(table, text), dropout)
        states = bilstm(net.lstm, embedded, text, packed=True)
        if net.pooling == "max":
            return maximum(states, text)
        forward, backward = states.chunk(2, dim=2)
        return torch.cat([forward[range(len(states)), text.lengths - 1], backward[:, 0]], dim=1)

    return classify(net, encode(left), encode(right), dropout)


def bilstm(layer, inputs, text, packed):
    if not packed:
        return layer.reference(inputs.transpose(0, 1))[0].transpose(0, 1)
    sequence = pack_padded_sequence(inputs, text.lengths.cpu(), True, enforce_sorted=False)
    return pad_packed_sequence(layer.reference(sequence)[0], batch_first=True)[0]


def maximum(states, text):
    return states.masked_fill(~text.mask[..., None], -torch.inf).amax(dim=1)


def classify(net, u, v, dropout):
    def head(*parts):
        return dense_layers(net, torch.cat(parts, dim=1), dropout)

    if net.comparison.kind == "concat":
        return (head(u, v) + head(v, u)) / 2 if net.shape.symmetric else head(u, v)
    each = [u + v] if net.shape.symmetric else [u, v]
    return head(*each, (u - v).abs(), u * v)
