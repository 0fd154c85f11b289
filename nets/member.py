"""Any net as a member. PyTorch loads only once one is fitted or loaded."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from ..competition.curve import Curve
from ..competition.member import (
    AttentionMap,
    Context,
    DataSize,
    Examples,
    Inputs,
    Member,
    Needs,
    Traits,
    Trial,
)
from ..competition.runtime.arrays import Floats
from ..competition.runtime.digest import digest
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from .architectures.net_options import NetOptions, TrainingOptions
from .batches.batching import Rows
from .batches.rare_tokens import by_bucket, rare_tokens

if TYPE_CHECKING:
    from .architectures.network import NetSizes, Network
    from .training.calibration import Calibration
    from .training.objective import Objective
    from .training.trainer import Lessons, Trainer

WEIGHTS, DESCRIPTION = "weights.safetensors", "net.json"
_MOST_CUT = 0.2
"""The share of texts that may be cut short without a warning."""
_OPERATIONS_PER_SECOND = 5e10
_SECONDS_PER_ROW = 5e-4
"""For batching, the head and the optimiser, however short the texts are."""

OptionsT = TypeVar("OptionsT", bound=TrainingOptions)


class TrainedNet(Member[OptionsT]):
    """Fitting, predicting and storing. A subclass says how the network is made and how it reads."""

    network: "Network"
    calibration: "Calibration"
    curve: Curve | None = None

    @abstractmethod
    def create(self, examples: Examples, context: Context) -> Rows:
        """Set `network` to an untrained one, and return the examples as it reads them."""

    @abstractmethod
    def read(self, inputs: Inputs) -> Rows:
        """The rows as this net's network takes them."""

    @abstractmethod
    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "Network":
        """A network that the stored weights fit."""

    def operations_per_token(self) -> float:
        """In training: 2 for each weight that a token passes, and 4 more if the weight learns."""
        raise NotImplementedError

    def traits(self) -> Traits:
        return Traits(reads_metadata=False, uses_gpu=True, worth=4, passes=3 * self.options.epochs)

    def estimate_cost(self, size: DataSize) -> float:
        operations = min(size.tokens, 2 * self.options.max_tokens) * self.operations_per_token()
        per_row = _SECONDS_PER_ROW + operations / _OPERATIONS_PER_SECOND
        return self.options.epochs * size.rows * per_row * (2 if self.options.adversarial else 1)

    def chosen_by(self, models: Sequence[Path], rows: int) -> dict[str, Any]:
        stops = [
            stop
            for folder in models
            if (stop := json.loads((folder / "curve.json").read_bytes())["stop"])
        ]
        best = [min(stop, key=lambda point: point[1])[0] for stop in stops]
        return {"epochs": float(np.mean(best)), "patience": 0} if best else {}

    def describe(self) -> dict[str, Any]:
        """What `rebuild` needs besides the options and the shape."""
        return {}

    def search_space(self, trial: Trial) -> dict[str, Any]:
        return self.options.search_space(trial)

    def fit(self, examples: Examples, context: Context) -> None:
        from ..competition.runtime.devices import choose_device, running_on, within_memory

        device = choose_device(context.device)
        context = replace(context, seed=(context.seed + 1_000_003 * self.options.seed) % 2**31)

        def attempt(divisor: int) -> Curve:
            checkpoint = None
            if context.checkpoints is not None:
                run = digest(self.version, self.options, context.seed, examples.targets)
                checkpoint = context.checkpoints / f"{run}.safetensors"
            with running_on(device, threads=context.threads, seed=context.seed):
                trainer = self.start(examples, context, divisor)
                trainer.run(context.report, checkpoint)
            return trainer.curve()

        self.curve = within_memory(attempt)
        self.network.cpu()

    def start(self, examples: Examples, context: Context, divisor: int = 1) -> "Trainer":
        """The first half of `fit`: a fresh network, and a trainer that has taken no step."""
        from ..competition.runtime.devices import choose_device, move
        from .training.trainer import Trainer

        rows, options = self.create(examples, context), self.options
        if options.features and examples.inputs.features is not None:
            self.network.fit_features(examples.inputs.features.values)
        move(self.network, choose_device(context.device))
        objective = self.objective(examples)
        self.calibration = objective.calibration
        lessons = self.lessons(rows, objective, context)
        return Trainer(
            self.network,
            options,
            rows,
            objective,
            seed=context.seed,
            lessons=lessons,
            divisor=divisor,
        )

    def objective(self, examples: Examples) -> "Objective":
        from .training.objective import Objective

        return Objective(self.task, examples, balance=self.options.balance)

    def lessons(self, rows: Rows, objective: "Objective", context: Context) -> "Lessons":
        from .training.trainer import Lessons

        holdout = context.holdout if self.options.patience else None
        learn, stop = holdout or (np.arange(len(rows)), None)
        return Lessons(learn, stop, self.options.epochs)

    def shape(self, inputs: Inputs, tokens: int, vector_size: int) -> "NetSizes":
        from .architectures.network import NetSizes

        features = inputs.features if self.options.features else None
        return NetSizes(
            tokens=tokens,
            vector_size=vector_size,
            outputs=self.task.width,
            features=0 if features is None else len(features.names),
            symmetric=self.task.symmetric,
            has_body=len(inputs.pairs.left_fields) > 1,
        )

    def predict(self, inputs: Inputs, context: Context) -> Floats:
        from ..competition.runtime.devices import choose_device, move, running_on, within_memory
        from .training.trainer import run_network

        device, every = choose_device(context.device), np.arange(len(inputs))
        with running_on(device, threads=context.threads, seed=None):
            is_there = self.network.vectors.table.device == device
            network = self.network if is_there else move(self.network, device)
            rows, budget = self.rows_to_predict(inputs, context)
            outputs = within_memory(
                lambda by: run_network(network, rows, every, budget // by or 1, context.report)
            )
        return self.calibration.predictions(outputs, self.task)

    def rows_to_predict(self, inputs: Inputs, context: Context) -> tuple[Rows, int]:
        """With the number of tokens to take at once."""
        return self.read(inputs), self.options.token_budget

    def save(self, folder: Path) -> None:
        from .training.weights import write_tensors

        write_tensors(folder / WEIGHTS, self.network.state_dict())
        description = {"shape": asdict(self.network.shape), "calibration": asdict(self.calibration)}
        (folder / DESCRIPTION).write_text(json.dumps(description | self.describe()))
        if self.curve is not None:
            self.curve.save(folder)

    def load(self, folder: Path) -> None:
        from .architectures.network import NetSizes
        from .training.calibration import Calibration
        from .training.weights import read_tensors

        description = json.loads((folder / DESCRIPTION).read_text())
        self.calibration = Calibration(**description["calibration"])
        self.network = self.rebuild(NetSizes(**description["shape"]), description)
        self.network.load_state_dict(read_tensors(folder / WEIGHTS))
        self.network.eval()


class Net(TrainedNet[NetOptions]):
    """A net that starts from token vectors. A subclass builds the architecture."""

    has_attention: ClassVar[bool] = False
    reads_spellings: ClassVar[bool] = False
    """Whether it tells tokens apart by their letters, and so needs no vector for a rare one."""

    @abstractmethod
    def build(self, shape: "NetSizes") -> "Network":
        """The architecture, untrained."""

    def traits(self) -> Traits:
        return replace(super().traits(), has_attention=self.has_attention)

    def operations_per_token(self) -> float:
        """Those of two BiLSTMs, which stand for any architecture of this width."""
        hidden = self.options.hidden
        return 6 * 16 * hidden * (hidden + self.options.vector_size)

    def needs(self) -> Needs:
        spec = self.options.vector_spec()
        return Needs(features=self.options.features, vectors=() if spec is None else (spec,))

    def create(self, examples: Examples, context: Context) -> Rows:
        options, spec = self.options, self.options.vector_spec()
        vectors = None if spec is None else context.vectors.get(spec)
        tokens = examples.inputs.pairs.texts.at(options.level)
        size = options.vector_size if vectors is None else vectors.shape[1]
        self.network = self.build(self.shape(examples.inputs, tokens.known, size))
        self._buckets: dict[int, int] = {}
        rows = self.read(examples.inputs)
        if (cut := np.mean(rows.texts.spans.lengths >= options.max_tokens)) > _MOST_CUT:
            log.warning(
                "%.0f%% of the texts reach this net's max_tokens = %d, and are cut there.",
                100 * cut,
                options.max_tokens,
            )
        self.network.vectors.initialise(vectors, rows.texts.values)
        rare, buckets = rare_tokens(examples.inputs.pairs, options.level, options.min_texts)
        self._buckets = {} if self.reads_spellings else buckets
        self.network.vectors.forget(np.setdiff1d(rare, np.fromiter(self._buckets.values(), int)))
        return self.read(examples.inputs) if self._buckets else rows

    def read(self, inputs: Inputs) -> Rows:
        options, network = self.options, self.network
        tokens = by_bucket(inputs.pairs.texts.at(options.level), self._buckets, network.vectors.has)
        return Rows(inputs, tokens, options.max_tokens, join_fields=network.joins_fields)

    def describe(self) -> dict[str, Any]:
        return {"buckets": sorted(self._buckets.items())}

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "Network":
        self._buckets = dict(description.get("buckets", ()))
        return self.build(shape)

    def attention(self, inputs: Inputs) -> list[dict[str, AttentionMap]]:
        import torch

        rows = self.read(inputs)
        self.network.eval()
        with torch.no_grad():
            maps = [self.network.attention(rows.batch(np.array([row]))) for row in range(len(rows))]
        if not all(maps):
            raise UserError("This net has no attention. Use qcn, resim-char or resim-word.")
        return maps
