"""Adversarial training of the token vectors (FGM; Miyato et al., ICLR 2017), for tricks.py."""

from unittest.mock import patch

from pairstack.nets.training import trainer

PUSH = 0.1
"""The length of the push, as a share of the norm of the batch's token vectors."""


class AdversarialTrainer(trainer.Trainer):
    def _backward(self, batch, rows):
        """Learn from the batch twice: as it is, and with its vectors moved up their gradient."""
        loss, vectors = super()._backward(batch, rows), self.network.vectors
        tokens, clean = vectors.used
        size = PUSH * clean.detach().norm()
        vectors.table[tokens] += clean.grad * size / clean.grad.norm().clamp_min(1e-20)
        super()._backward(batch, rows)
        clean.grad += vectors.used[1].grad
        # RowAdam writes these rows back, which undoes the push.
        vectors.used = tokens, clean
        return loss


def fit_adversarially(member, examples, context):
    if not member.options.vector_rate:
        raise SystemExit("Adversarial training needs token vectors that learn: vector_rate > 0.")
    with patch.object(trainer, "Trainer", AdversarialTrainer):
        member.fit(examples, context)
