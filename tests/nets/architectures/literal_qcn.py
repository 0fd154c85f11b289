"""QCN equation by equation, on padded batches, with the weights of a fast net.

Shapes: N rows, l subject words, m body words, n answer words.
"""

import torch
from torch.nn import functional

from tests.nets.architectures.padding import dense_layers, embed, pad


def literal_qcn(net, table, subject, answer, body=None, *, spellings, dropout=0.0):
    def word_level(text):  # section 3.1
        parts = [embed(table, text)]
        if net.spelling is not None:
            parts.append(character_cnn(net.spelling, text, spellings))
        return functional.dropout(torch.cat(parts, dim=2), dropout)

    if net.question == "body":
        subject = body
    s_emb, c_emb = word_level(subject), word_level(answer)
    if net.condenser is None:
        s_rep = gate(net.question_gate, s_emb)
    elif net.question == "aligned":
        b_emb, layer = word_level(body), net.condenser
        a = layer.subject_scores(s_emb)[:, :, None] + layer.body_scores(b_emb)[:, None]
        w = softmax(scaled_tanh(a, layer.scale), body.mask[:, None, :, None], dim=2)
        s_rep = torch.cat([s_emb, (w * b_emb[:, None]).sum(dim=2)], dim=2)
    else:
        s_rep = condense(net.condenser, s_emb, word_level(body), body.mask)
    c_rep = gate(net.answer_gate, c_emb)

    a = net.subject_scores(s_rep)[:, :, None] + net.answer_scores(c_rep)[:, None]  # eq. 9
    a = scaled_tanh(a, net.scale)  # eq. 10: (N, l, n, 2d)
    s_ai = (softmax(a, answer.mask[:, None, :, None], dim=2) * c_rep[:, None]).sum(dim=2)  # eq. 11
    c_ai = (softmax(a, subject.mask[:, :, None, None], dim=1) * s_rep[:, :, None]).sum(1)  # eq. 12

    s_sum = summarise(net.subject_summary, torch.cat([s_rep, s_ai], dim=2), subject.mask)
    c_sum = summarise(net.answer_summary, torch.cat([c_rep, c_ai], dim=2), answer.mask)
    return dense_layers(net, torch.cat([s_sum, c_sum], dim=1), dropout)  # section 3.6


def character_cnn(layer, text, spellings):
    words = pad([spellings[token] for token in text.ids.flatten().tolist()], text.ids.device)
    letters = (functional.embedding(words.ids, layer.letters) * words.mask[..., None]).mT
    pooled = []
    for filters in layer.convolutions.filters:
        weight = filters.weight.unflatten(1, (-1, letters.shape[1])).mT
        padded = functional.pad(letters, (0, weight.shape[2] - 1))
        maps = functional.conv1d(padded, weight, filters.bias)
        pooled.append(maps.masked_fill(~words.mask[:, None], -torch.inf).amax(dim=2))
    return torch.cat(pooled, dim=1).unflatten(0, text.ids.shape)


def condense(layer, s_emb, b_emb, body_mask):
    s, b = s_emb[:, :, None], b_emb[:, None]
    length = (s * s).sum(dim=3, keepdim=True).clamp_min(1e-6)
    b_para = (b * s).sum(dim=3, keepdim=True) / length * s  # eq. 1: (N, l, m, d)
    components = {"parallel": b_para, "orthogonal": b - b_para}  # eq. 2
    fused = []
    for name, scorer in layer.scorers.items():
        a = scaled_tanh(scorer(components[name]), layer.scale)  # eq. 3
        w = softmax(a, body_mask[:, None, :, None], dim=2)  # eq. 4
        s_attended = (w * b).sum(dim=2)  # eq. 5
        w_2, w_3 = layer.fusions[name].weight.chunk(2, dim=1)
        f = torch.sigmoid(s_emb @ w_2.T + s_attended @ w_3.T + layer.fusions[name].bias)  # eq. 6
        fused.append(f * s_emb + (1 - f) * s_attended)  # eq. 7
    return torch.cat(fused if len(fused) == 2 else fused * 2, dim=2)


def gate(layer, embedded):
    return torch.sigmoid(layer.gate(embedded)) * torch.tanh(layer.value(embedded))  # eq. 8


def summarise(layer, attended, mask):
    w_1 = torch.cat([layer.from_own.weight, layer.from_aligned.weight], dim=1)
    a = layer.scores(torch.tanh(functional.linear(attended, w_1, layer.from_own.bias)))  # eq. 13
    return (softmax(a, mask[..., None], dim=1) * attended).sum(dim=1)  # eq. 14


def scaled_tanh(scores, c):
    return c * torch.tanh(scores / c)


def softmax(scores, mask, dim):
    return scores.masked_fill(~mask, -torch.inf).softmax(dim=dim)
