"""Question Condensing Networks, from Wu, Sun and Wang (ACL 2018). Equations are numbered as there.

Words are rows here and columns in the paper. The words of all of a batch's texts lie end to end.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ...competition.member import AttentionMap
from ...competition.runtime.arrays import Ints
from ..batches.batching import Minibatch
from ..batches.by_question import Questions
from ..batches.spans import Ragged
from ..layers.alignment import align
from ..layers.operations import Convolutions, Dropout, gather, pool_max, restore, softmax_sum
from .net_options import QcnOptions
from .network import Head, NetSizes, Network

_LETTER_SIZE = 16
_FILTER_WIDTHS = (2, 3, 4, 5)
_COMPONENTS = {
    "condensed": ["parallel", "orthogonal"],
    "similarity": ["parallel"],
    "disparity": ["orthogonal"],
}


class Qcn(Network):
    def __init__(self, options: QcnOptions, shape: NetSizes) -> None:
        super().__init__(shape)
        d = shape.vector_size + options.char_size
        self.question = options.question
        if shape.symmetric or not shape.has_body:
            self.question = "concatenated"
        self.joins_fields = self.question == "concatenated"
        self.scale = options.alignment_scale
        self.spelling = CharacterCnn(options.char_size) if options.char_size else None
        self.dropout = Dropout(options.dropout)
        self.condenser = (
            Condenser(d, _COMPONENTS[self.question], options)
            if self.question in _COMPONENTS
            else BodyAligner(d, options)
            if self.question == "aligned"
            else None
        )
        self.question_gate = Gate(d) if self.condenser is None else None
        self.answer_gate = Gate(d)
        self.subject_scores = nn.Linear(2 * d, options.scores(2 * d))  # W_a1, b_a
        self.answer_scores = nn.Linear(2 * d, options.scores(2 * d), bias=False)  # W_a2
        self.subject_summary = Summary(2 * d, options)
        self.answer_summary = Summary(2 * d, options)
        self.head = Head(8 * d, options, shape)
        # From PyTorch's smaller default weights, attention starts uniform and is slow to leave.
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer is not self.head.output:
                nn.init.kaiming_uniform_(layer.weight)

    def forward(self, batch: Minibatch) -> Tensor:
        questions = self.questions(batch)
        embedded = self.embed(batch)  # 3.1: (distinct words, d)
        s_rep = self.represent_questions(embedded, questions)  # 3.2: (subject words, 2d)
        c_rep = self.answer_gate(gather(embedded, questions.vocabulary))  # 3.3: (answer words, 2d)

        words = questions.words.values
        s_ai, c_ai = align(  # 3.4: eq. 9 is the sum of the two scores; eq. 10 to 12
            s_rep,
            self.subject_scores(s_rep),
            gather(c_rep, words),
            gather(self.answer_scores(c_rep), words),
            questions,
            self.scale,
        )
        # Each answer has its own reading of its question's subject.
        readings, subject_words = questions.subjects.spans.take(questions.rows.owners)
        s_sum = self.subject_summary(s_rep, subject_words, s_ai, readings.indices())  # 3.5
        c_sum = self.answer_summary(c_rep, words, c_ai, questions.answers)

        summaries = restore(torch.cat([s_sum, c_sum], dim=1), questions.order)
        outputs: Tensor = self.head(summaries, batch)  # 3.6
        return outputs

    def questions(self, batch: Minibatch) -> Questions:
        """The rows by question. In a symmetric task each text answers the other."""
        (subject, body), answer = _subject_and_body(batch), batch.right
        if self.shape.symmetric:
            subject, answer = np.append(subject, answer), np.append(answer, subject)
        if self.question == "body" and body is not None:
            subject = body
        return Questions.of(batch.texts, subject, None if self.condenser is None else body, answer)

    def embed(self, batch: Minibatch) -> Tensor:
        parts = [self.vectors(batch.tokens)]
        if self.spelling is not None:
            parts.append(self.spelling(batch.spellings()))
        embedded: Tensor = self.dropout(torch.cat(parts, dim=1))
        return embedded

    def represent_questions(self, embedded: Tensor, questions: Questions) -> Tensor:
        if self.condenser is not None:
            return self.condenser.forward(WordPairs(embedded, questions))
        assert self.question_gate is not None
        return self.question_gate.forward(gather(embedded, questions.subjects.values))

    def attention(self, batch: Minibatch) -> dict[str, AttentionMap]:
        """As in the paper's figure 2, the L2 norm of each vector of attention weights."""
        questions, embedded = self.questions(batch), self.embed(batch)
        subject, body = _subject_and_body(batch)
        if self.question == "body" and body is not None:
            subject = body
        own = questions.subjects.spans.take(questions.rows.owners[questions.order == 0])[1]
        s_rep = gather(self.represent_questions(embedded, questions), own)
        c_rep = self.answer_gate(gather(embedded, batch.texts[batch.right[0]]))
        summed = self.subject_scores(s_rep)[:, None] + self.answer_scores(c_rep)
        scores = {"alignment": (batch.right[0], scaled_tanh(summed, self.scale))}
        if self.condenser is not None and body is not None:
            for name, flat in self.condenser.scores(WordPairs(embedded, questions)).items():
                scores[name] = body[0], flat.view(len(own), -1, flat.shape[1])
        return {
            name: AttentionMap(
                batch.spell(subject[0]), batch.spell(text), a.softmax(1).norm(dim=2).cpu().numpy()
            )
            for name, (text, a) in scores.items()
        }


class CharacterCnn(nn.Module):
    """Section 3.1's character CNN, run once for each distinct word."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.letters = nn.Parameter(torch.randn(256, _LETTER_SIZE) / 2)
        self.convolutions = Convolutions(_LETTER_SIZE, size, _FILTER_WIDTHS)

    def forward(self, words: Ragged) -> Tensor:
        return pool_max(self.convolutions(self.letters, words.values, words.spans), words.spans)


class WordPairs:
    """Every subject word i with every word j of its question's body, by i and then by j."""

    def __init__(self, embedded: Tensor, questions: Questions) -> None:
        assert questions.bodies is not None
        self.subject = gather(embedded, questions.subjects.values)
        self.body = gather(embedded, questions.bodies.values)
        self.spans, self.j = questions.bodies.spans.take(questions.subjects.spans.owners)
        self.i = self.spans.owners
        self.b_j = gather(self.body, self.j)

    def attend(self, scores: Tensor) -> Tensor:
        """Eq. 4 and 5."""
        return softmax_sum(scores, self.b_j, self.spans.indices())


class Condenser(nn.Module):
    """Section 3.2.

    The parallel part of b_j is a number α_ij times s_i (eq. 1). So W b_para = α_ij (W s_i) and
    W b_orth = W b_j − α_ij (W s_i), and no pair of words needs a matrix product of its own.
    """

    def __init__(self, d: int, components: list[str], options: QcnOptions) -> None:
        super().__init__()
        self.scale = options.condensing_scale
        self.scorers = nn.ModuleDict({name: nn.Linear(d, options.scores(d)) for name in components})
        self.fusions = nn.ModuleDict({name: nn.Linear(2 * d, d) for name in components})

    def forward(self, pairs: WordPairs) -> Tensor:
        s_emb, fused = pairs.subject, []
        for name, scores in self.scores(pairs).items():
            s_attended = pairs.attend(scores)  # eq. 4, 5
            gate = self.fusions[name](torch.cat([s_emb, s_attended], dim=1)).sigmoid()  # eq. 6
            fused.append(gate * s_emb + (1 - gate) * s_attended)  # eq. 7
        return torch.cat([fused[0], fused[-1]], dim=1)  # a lone component fills both halves

    def scores(self, pairs: WordPairs) -> dict[str, Tensor]:
        """Eq. 1 to 3. Nothing is parallel to a zero vector."""
        s_emb = pairs.subject
        unit = s_emb / s_emb.square().sum(dim=1, keepdim=True).clamp_min(1e-6)
        alpha = (gather(unit, pairs.i) * pairs.b_j).sum(dim=1, keepdim=True)
        scores = {}
        for name, scorer in self.scorers.items():
            assert isinstance(scorer, nn.Linear)
            parallel = alpha * gather(nn.functional.linear(s_emb, scorer.weight), pairs.i)
            if name == "parallel":
                scores[name] = scaled_tanh(parallel + scorer.bias, self.scale)
            else:
                scores[name] = scaled_tanh(
                    gather(scorer(pairs.body), pairs.j) - parallel, self.scale
                )
        return scores


class BodyAligner(nn.Module):
    """Table 5's "subject-body alignment": eq. 9 to 11 between subject and body."""

    def __init__(self, d: int, options: QcnOptions) -> None:
        super().__init__()
        self.scale = options.condensing_scale
        self.subject_scores = nn.Linear(d, options.scores(d))
        self.body_scores = nn.Linear(d, options.scores(d), bias=False)

    def forward(self, pairs: WordPairs) -> Tensor:
        return torch.cat([pairs.subject, pairs.attend(self.scores(pairs)["body"])], dim=1)

    def scores(self, pairs: WordPairs) -> dict[str, Tensor]:
        subject = gather(self.subject_scores(pairs.subject), pairs.i)
        body = gather(self.body_scores(pairs.body), pairs.j)
        return {"body": scaled_tanh(subject + body, self.scale)}


class Gate(nn.Module):
    """Eq. 8, from d to 2d."""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(d, 2 * d), nn.Linear(d, 2 * d)

    def forward(self, embedded: Tensor) -> Tensor:
        gated: Tensor = self.gate(embedded).sigmoid_() * self.value(embedded).tanh_()
        return gated


class Summary(nn.Module):
    """Eq. 13 and 14, over [own; aligned].

    W_s1 [own; aligned] is the sum of two products, and the first is the same wherever a word
    recurs. b_s2 is left out, since a softmax over words cancels it.
    """

    def __init__(self, size: int, options: QcnOptions) -> None:
        super().__init__()
        self.from_own = nn.Linear(size, 2 * size)
        self.from_aligned = nn.Linear(size, 2 * size, bias=False)
        self.scores = nn.Linear(2 * size, options.scores(2 * size), bias=False)

    def forward(self, own: Tensor, which: Ints, aligned: Tensor, texts: Ragged) -> Tensor:
        """`own[which]` goes with `aligned`, and `texts` index both."""
        hidden = self.from_aligned(aligned).add_(gather(self.from_own(own), which)).tanh_()
        attended = torch.cat([gather(own, which), aligned], dim=1)
        return softmax_sum(self.scores(hidden), attended, texts)


def _subject_and_body(batch: Minibatch) -> tuple[Ints, Ints | None]:
    subject, *others = batch.left_fields
    return subject, others[0] if others else None


def scaled_tanh(scores: Tensor, c: float) -> Tensor:
    return c * (scores / c).tanh_()
