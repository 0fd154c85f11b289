"""The one trainer that all nets share."""

import math
import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.amp.grad_scaler import GradScaler

from ...competition.curve import Curve
from ...competition.runtime.arrays import Floats, Ints
from ...competition.runtime.errors import UserError
from ..architectures.net_options import TrainingOptions
from ..architectures.network import Network
from ..batches.batching import (
    Minibatch,
    Rows,
    cut_into_batches,
    prediction_batches,
    training_batches,
)
from ..layers.token_vectors import RowAdam
from .objective import Objective
from .products import mixed_precision, wide_products
from .weights import read_checkpoint, write_checkpoint

_WARM_UP = 0.05
_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda left: 1.0,
    "linear": lambda left: left,
    "cosine": lambda left: (1 - math.cos(math.pi * left)) / 2,
}
"""The share of the peak rate, by the share of the steps after the warm-up that is left."""
_GRADIENT_LIMIT = 5.0
_LOSS_SCALE = 1024.0
_STEPS_BETWEEN_AVERAGES = 16
_SECONDS_BETWEEN_CHECKPOINTS = float(os.environ.get("PAIRSTACK_CHECKPOINT_SECONDS") or 60)
_POINTS_OF_A_CURVE = 40
_SMALLEST_BATCH = 16


class Lessons(NamedTuple):
    learn: Ints
    stop: Ints | None
    """The rows that tell when to stop early, if any do."""
    epochs: float


class Trainer:
    """Trains `network` on those of the `rows` that the `lessons` name.

    A step reads its rows in batches, and adds up their gradients. `divisor` makes those batches
    smaller, and leaves the steps as they are.
    """

    def __init__(
        self,
        network: Network,
        options: TrainingOptions,
        rows: Rows,
        objective: Objective,
        *,
        seed: int,
        lessons: Lessons,
        divisor: int = 1,
    ) -> None:
        self.network, self.options, self.rows, self.objective = network, options, rows, objective
        self.device = network.vectors.table.device
        learn, self.stop, self._epochs = lessons
        size = min(options.batch_size, max(len(learn) // network.fewest_batches, _SMALLEST_BATCH))
        self.batch_size = size * options.accumulate
        """The rows of a step."""
        self._rows_at_once = max(size // divisor, 1)
        tokens = options.token_budget
        if self.device.type == "cpu" and not options.ranking:  # which compares a batch's rows
            tokens = min(tokens, network.tokens_on_a_cpu or tokens)
        self._tokens_at_once = max(tokens // divisor, 1)
        self.batches, self.epoch_ends = self._plan(learn, np.random.default_rng(seed))
        groups = [{"params": own, "rate": rate} for own, rate in network.parameter_groups()]
        self.adam = torch.optim.Adam(groups, weight_decay=options.l2, fused=True)
        self.parameters = [p for group in self.adam.param_groups for p in group["params"]]
        self.scaler = GradScaler(self.device.type, _LOSS_SCALE, enabled=network.has_float16)
        moving = options.vector_rate and network.learns_vectors
        self.row_adam = RowAdam(network.vectors) if moving else None
        self.steps, self.learn_rows = 0, len(learn)
        self.losses = torch.zeros(len(self.batches), device=self.device)
        self.stop_losses: list[float] = []
        self.best: dict[str, Tensor] = {}
        self.mean: dict[str, Tensor] = {}

    def run(self, report: Callable[[float], None], checkpoint: Path | None = None) -> None:
        """Train to the end, going on from `checkpoint` if an interrupted run left one."""
        state = None if checkpoint is None else read_checkpoint(checkpoint)
        if state and len(state["trainer/losses"]) == len(self.batches):  # tokens decide the batches
            self._restore(state)
        saved = time.monotonic()
        while self.steps < len(self.batches) and not self._out_of_patience():
            self.step()
            if self.stop is not None and self.steps in self.epoch_ends:
                self._validate(self.stop)
            if checkpoint is not None and time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                write_checkpoint(checkpoint, self._state())
                saved = time.monotonic()
            report(self.steps / len(self.batches))
        if self.best or self.mean:
            self.network.load_state_dict(self.best or self.mean)
        if not all(tensor.isfinite().all() for tensor in self.network.state_dict().values()):
            raise UserError(
                f"Training diverged at learning_rate = {self.options.learning_rate}. Lower it."
            )
        report(1.0)

    def step(self) -> None:
        """Learn from the next batch. Nothing here waits for a GPU."""
        rows, rate = self.batches[self.steps], self._learning_rate()
        self.network.begin_step(self.steps / len(self.batches))
        self.steps += 1
        if not self.network.training:
            self.network.train()
        for part in cut_into_batches(self.rows, rows, self._rows_at_once, self._tokens_at_once):
            batch = self.rows.batch(part)
            self.losses[self.steps - 1] += self._backward(batch, part)
            if self.options.adversarial:
                with self.network.vectors.pushed(self.options.adversarial):
                    self._backward(batch, part)
        self.scaler.unscale_(self.adam)
        torch.nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_LIMIT)
        for group in self.adam.param_groups:
            group["lr"] = rate * group["rate"]
        if self.options.weight_decay:
            with torch.no_grad():
                torch._foreach_mul_(self.parameters, 1 - rate * self.options.weight_decay)
        self.scaler.step(self.adam)
        self.scaler.update()
        self.adam.zero_grad()
        if self.row_adam is not None:
            self.row_adam.step(
                rate * self.options.vector_rate * self.network.vector_rate, self.steps
            )
        self.network.vectors.lookups.clear()
        if self.options.average and (len(self.batches) - self.steps) % _STEPS_BETWEEN_AVERAGES == 0:
            self._average()

    def curve(self) -> Curve:
        sizes = np.array([len(rows) for rows in self.batches[: self.steps]])
        epochs, losses = np.cumsum(sizes) / self.learn_rows, self.losses.cpu().numpy()
        parts = np.array_split(np.arange(self.steps), min(_POINTS_OF_A_CURVE, self.steps))
        train = [(float(epochs[p[-1]]), float(losses[p].sum() / sizes[p].sum())) for p in parts]
        held = 1 if self.stop is None else len(self.stop)
        ends = zip(sorted(self.epoch_ends), self.stop_losses, strict=False)
        return Curve("epoch", train, [(float(epochs[end - 1]), loss / held) for end, loss in ends])

    def _backward(self, batch: Minibatch, rows: Ints) -> Tensor:
        """Add the batch's gradients, and return its loss without the ranking term."""
        # Only a GPU's autocast holds again when layers are recomputed.
        can_round = self.device.type == "cuda" or not self.network.recomputes
        rounds = self.options.precision == "auto" and can_round
        with mixed_precision(self.device) if rounds else nullcontext():
            outputs = self.network(batch)
        loss = total = self.objective.loss(outputs, rows)
        if self.options.ranking:
            total = loss + self.options.ranking * self.objective.ranking_loss(outputs, rows)
        # Not the mean: a row counts the same in a batch that the token budget cut short.
        torch.autograd.backward(self.scaler.scale(total / self.batch_size))
        return loss.detach()

    def _average(self) -> None:
        """Update a running mean of the weights, whose memory is a share of the steps so far."""
        weight = min(_STEPS_BETWEEN_AVERAGES / (self.options.average * self.steps), 1)
        for name, tensor in self.network.state_dict().items():
            if name in self.mean and tensor.is_floating_point():
                self.mean[name].lerp_(tensor, weight)
            else:
                self.mean[name] = tensor.clone()

    def _plan(self, learn: Ints, random: np.random.Generator) -> tuple[list[Ints], set[int]]:
        """The rows of every step, and the numbers of the steps that end an epoch."""
        options = self.options
        batches: list[Ints] = []
        ends = set()
        for done in range(math.ceil(self._epochs)):
            epoch = training_batches(
                self.rows,
                learn,
                random,
                size=self.batch_size,
                token_budget=options.token_budget * options.accumulate,
                share=options.share,
            )
            batches += epoch[: math.ceil(len(epoch) * min(self._epochs - done, 1))]
            ends.add(len(batches))
        return batches, ends

    def _learning_rate(self) -> float:
        options, done = self.options, (self.steps + 0.5) / len(self.batches)
        usual = 0.0 if options.schedule == "constant" else _WARM_UP
        warmup = usual if options.warmup is None else options.warmup
        if done < warmup:
            return options.learning_rate * (done / warmup)
        return options.learning_rate * _SCHEDULES[options.schedule]((1 - done) / (1 - warmup))

    def _validate(self, stop: Ints) -> None:
        """Note the loss on the stop rows, and keep the weights if it is the lowest so far."""
        outputs = run_network(self.network, self.rows, stop, self._tokens_at_once)
        loss = float(self.objective.loss(torch.from_numpy(outputs), stop))
        if loss < min(self.stop_losses, default=math.inf):
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        self.stop_losses.append(loss)

    def _out_of_patience(self) -> bool:
        losses = self.stop_losses
        return bool(losses) and len(losses) - 1 - int(np.argmin(losses)) >= self.options.patience

    def _state(self) -> dict[str, Tensor]:
        groups = {"network": self.network.state_dict(), "best": self.best, "mean": self.mean}
        groups |= {f"adam{number}": own for number, own in self.adam.state_dict()["state"].items()}
        groups["trainer"] = {
            "steps": torch.tensor([self.steps]),
            "stop_losses": torch.tensor(self.stop_losses, dtype=torch.float64),
            "random": torch.get_rng_state(),
            "losses": self.losses,
        }
        if self.row_adam is not None:
            groups["trainer"] |= {"mean": self.row_adam.mean, "square": self.row_adam.square}
        return {
            f"{group}/{name}": tensor
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }

    def _restore(self, state: dict[str, Tensor]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(groups.pop("network"))
        self.best = groups.pop("best", {})
        self.mean = {name: each.to(self.device) for name, each in groups.pop("mean", {}).items()}
        own = groups.pop("trainer")
        self.steps, self.stop_losses = int(own["steps"]), own["stop_losses"].tolist()
        torch.set_rng_state(own["random"])
        self.losses.copy_(own["losses"])
        if self.row_adam is not None:
            self.row_adam.mean.copy_(own["mean"])
            self.row_adam.square.copy_(own["square"])
        moments = {int(group.removeprefix("adam")): each for group, each in groups.items()}
        self.adam.load_state_dict(self.adam.state_dict() | {"state": moments})


@torch.no_grad()
def run_network(
    network: Network,
    rows: Rows,
    chosen: Ints,
    token_budget: int,
    report: Callable[[float], None] = lambda done: None,
) -> Floats:
    """The outputs for the `chosen` rows, in float32 on every device."""
    if network.training:
        network.eval()
    outputs = np.zeros((len(rows), network.shape.outputs), np.float32)
    if batches := prediction_batches(rows, chosen, token_budget=token_budget):
        on_device = []
        for batch in batches:
            with wide_products(network.vectors.table.device, len(chosen)):
                on_device.append(network(rows.batch(batch)))
            report(len(on_device) / len(batches))
        outputs[np.concatenate(batches)] = torch.cat(on_device).cpu().numpy()
    return outputs[chosen]
