"""QCN's equations 10 to 12 without ever storing the (subject, answer, 2d) tensor of a batch.

With E[j, i] = exp(c tanh((p_i + q_j) / c)) for subject word i and distinct answer word j:

    eq. 11, for answer a:   s_ai[a, i] = Σ_j n[a, j] E[j, i] c_j / Σ_j n[a, j] E[j, i]
    eq. 12:                 c_ai[j]    = Σ_i E[j, i] s_i / Σ_i E[j, i]

where n[a, j] counts word j in answer a. Scores lie in (-c, c), so one exp without a shift serves
both softmaxes, and the sums over j are products with n. E is made for one question at a time, while
it fits in the cache, and made again for the gradient.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise, starmap
from typing import Any

import torch
from torch import Tensor

from ...competition.runtime.devices import full_precision, send
from ..batches.by_question import Questions


def align(
    subject: Tensor,
    subject_scores: Tensor,
    words: Tensor,
    word_scores: Tensor,
    questions: Questions,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """s_ai for each subject word of each answer, and c_ai for each of `questions.words`."""
    p, q = subject_scores.float() / scale, word_scores.float() / scale
    with full_precision(subject.device):
        aligned: tuple[Tensor, Tensor] = _Alignment.apply(  # type: ignore[no-untyped-call]
            subject.float(),
            p.expand_as(subject),
            words.float(),
            q.expand_as(words),
            questions,
            scale,
        )
    return aligned


class _Alignment(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, s: Tensor, p: Tensor, c: Tensor, q: Tensor, questions: Questions, scale: float
    ) -> tuple[Tensor, Tensor]:
        ctx.questions, ctx.scale = questions, scale
        counts = send(questions.counts, s.device)
        readings = int(questions.rows.lengths @ questions.subjects.spans.lengths)
        s_ai, s_total = s.new_empty(readings, s.shape[1]), s.new_empty(readings, s.shape[1])
        c_ai, c_total = torch.empty_like(c), torch.empty_like(c)
        for n, subject, words, answers in _each_question(questions, counts):
            powers = (q[words, None] + p[subject]).tanh_().mul_(scale).exp_()  # E: (j, i, 2d)
            torch.sum(powers, dim=1, out=c_total[words])
            torch.mm(n, powers.flatten(1), out=s_total[answers].view(len(n), -1))
            torch.sum(powers * s[subject], dim=1, out=c_ai[words])
            powers *= c[words, None]
            torch.mm(n, powers.flatten(1), out=s_ai[answers].view(len(n), -1))
        s_ai /= s_total
        c_ai /= c_total
        ctx.save_for_backward(s, p, c, q, counts, s_ai, s_total, c_ai, c_total)
        return s_ai, c_ai

    @staticmethod
    def backward(ctx: Any, d_s_ai: Tensor, d_c_ai: Tensor) -> tuple[Tensor | None, ...]:
        s, p, c, q, counts, s_ai, s_total, c_ai, c_total = ctx.saved_tensors
        d_s, d_p, d_c, d_q = (s.new_empty(each.shape) for each in (s, p, c, q))
        # The gradients of the numerators and, with the sign left out, of the denominators.
        d_s_sum, d_c_sum = (d_s_ai / s_total).contiguous(), d_c_ai / c_total
        d_s_total, d_c_total = d_s_sum * s_ai, d_c_sum * c_ai
        for n, subject, words, answers in _each_question(ctx.questions, counts):
            squashed = (q[words, None] + p[subject]).tanh_()
            powers = (squashed * ctx.scale).exp_()
            d_powers = (n.T @ d_s_sum[answers].view(len(n), -1)).view_as(powers)
            scratch = d_powers * powers
            torch.sum(scratch, dim=1, out=d_c[words])
            torch.sum(torch.mul(powers, d_c_sum[words, None], out=scratch), 0, out=d_s[subject])
            d_powers.mul_(c[words, None]).addcmul_(d_c_sum[words, None], s[subject])
            d_powers.flatten(1).addmm_(n.T, d_s_total[answers].view(len(n), -1), alpha=-1)
            d_scores = d_powers.sub_(d_c_total[words, None]).mul_(powers)
            torch.ops.aten.tanh_backward.grad_input(d_scores, squashed, grad_input=d_scores)
            torch.sum(d_scores, dim=0, out=d_p[subject])
            torch.sum(d_scores, dim=1, out=d_q[words])
        return d_s, d_p.mul_(ctx.scale), d_c, d_q.mul_(ctx.scale), None, None


def _each_question(
    questions: Questions, counts: Tensor
) -> Iterator[tuple[Tensor, slice, slice, slice]]:
    """For each question, n and where its subject, its words and its answers' s_ai lie."""
    answers = questions.rows.lengths
    subjects, words = questions.subjects.spans.lengths, questions.words.spans.lengths
    tables = torch.split(counts, (answers * words).tolist())
    places = (_slices(lengths.tolist()) for lengths in (subjects, words, answers * subjects))
    shaped = (table.view(size, -1) for table, size in zip(tables, answers.tolist(), strict=True))
    return zip(shaped, *places, strict=True)


def _slices(lengths: list[int]) -> Iterator[slice]:
    return starmap(slice, pairwise(accumulate(lengths, initial=0)))
