"""A fine-tuned encoder or language model as a member.

Once fitted it needs the pretrained files no more, unless it learnt only adapters (`lora`).
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from ..competition.member import Context, Examples, Inputs, Needs, Traits
from ..competition.runtime.errors import UserError
from ..competition.runtime.progress import log
from ..features.pretrained.hub import locate, model_size
from .architectures.encoder_options import EncoderOptions, MaskedOptions
from .batches.batching import Rows
from .batches.template import SIBLINGS, TEXTS, Template
from .masked_training import MaskedTraining
from .member import TrainedNet

if TYPE_CHECKING:
    import torch

    from ..competition.dataset.schema import Schema
    from ..features.pretrained.encoder_spec import EncoderSpec
    from .architectures.encoders import Encoder
    from .architectures.network import NetSizes
    from .training.objective import Objective

_PROMPTS = ("A: {left}\nB: {right}\nAnswer:", "A: {left}\n{body}\nB: {right}\nAnswer:")
"""Without and with a body, for a language model, whose tokenizer puts nothing between texts."""
_SHORT_FIT = 0.25
_ATTACHING = Lock()
"""Meanwhile peft replaces a method of every `torch.nn.Module`."""


class FineTuned(TrainedNet[EncoderOptions]):
    """A subclass may define the methods `head` and `loss`, and keeps all else.

    class Robust(FineTuned):
        def loss(self, outputs, targets):
            return (outputs - targets).abs()
    """

    network: "Encoder"
    head: "Callable[[int, int], torch.nn.Module] | None" = None
    """Makes the module from so many pooled values and features to so many outputs."""
    loss: "Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None" = None
    """Takes outputs and targets, both (rows, outputs). Gives each row's loss, or their mean."""

    _bundled: Path | None = None

    def needs(self) -> Needs:
        return Needs(features=self.options.features)

    def traits(self) -> Traits:
        names = Template(self.options.template).names if self.options.template else []
        return replace(
            super().traits(),
            downloads=(self.options.model,),
            worth=8,
            reads_metadata=not {*names} <= {*TEXTS},
            compares_rows=SIBLINGS in names,
            has_base_model=bool(self.options.lora),
        )

    def pretraining(self) -> MaskedTraining | None:
        options = self.options
        if not (epochs := float(options.masked_epochs)):
            return None
        masked = MaskedOptions(model=options.model, layers=options.layers, epochs=epochs)
        return MaskedTraining(masked, self.task)

    def check_schema(self, schema: "Schema") -> None:
        if self.options.template:
            Template(self.options.template).check(schema)
        if self.options.bits == 4 and not find_spec("bitsandbytes"):
            raise UserError("bits = 4 needs bitsandbytes. Run `pip install bitsandbytes`.")

    def operations_per_token(self) -> float:
        options = self.options
        kept = model_size(options.model, options.layers)
        frozen = min(model_size(options.model, options.frozen), kept) if options.frozen else 0
        return 2 * kept + (2 if options.lora else 4) * (kept - frozen)

    def short_fit(self) -> dict[str, Any]:
        return {"epochs": _SHORT_FIT * self.options.epochs}

    def objective(self, examples: Examples) -> "Objective":
        from .training.objective import OwnLoss

        if self.loss is None:
            return super().objective(examples)
        return OwnLoss(self.task, examples, self.loss, balance=self.options.balance)

    def create(self, examples: Examples, context: Context) -> Rows:
        options = self.options
        shape = self.shape(examples.inputs, 0, 0)  # the encoder brings its own token vectors
        self._reads_whole, self._template = options.long_texts == "whole", options.template
        if options.lora:
            self._create_adapters(shape, context)
        else:
            self.network = self._build(shape, *self._starting_point(context))
        if options.frozen >= (depth := self.network.body.config.num_hidden_layers):
            message = "With frozen = %d none of the encoder's %d layers learns, but only its head."
            log.warning(message, options.frozen, depth)
        return self.read(examples.inputs)

    def read(self, inputs: Inputs) -> Rows:
        from .batches.subword_rows import SubwordReader

        options, network = self.options, self.network
        reader = SubwordReader(
            network.subwords,
            network.spec.longest,
            options.max_tokens,
            options.left_tokens,
            reads_whole=self._reads_whole,
            together=options.reading == "cross",
        )
        if not self._template:
            return reader.plain(inputs)
        return reader.templated(inputs, Template(self._template), symmetric=self.task.symmetric)

    def rows_to_predict(self, inputs: Inputs, context: Context) -> tuple[Rows, int]:
        device = self.network.vectors.table.device
        with _ATTACHING:
            if self.options.lora and self.network.attached_on != device:
                self.network.attach(self._base(self.network.spec, device))
        return super().rows_to_predict(inputs, context)

    def describe(self) -> dict[str, Any]:
        about = {"blueprint": asdict(self.network.spec), "reads_whole": self._reads_whole}
        if lora := self.network.lora:
            about |= {"base": self._stamp, "adapted": lora.sizes}
        return about | {"template": self._template}

    def rebuild(self, shape: "NetSizes", description: dict[str, Any]) -> "Encoder":
        from ..features.pretrained.encoder_spec import EncoderSpec

        self._reads_whole = description.get("reads_whole", False)
        self._template, self._stamp = description.get("template"), description.get("base", "")
        spec = EncoderSpec(**description["blueprint"])
        return self._build(shape, spec, None, description.get("adapted"))

    def save_shared(self, folder: Path) -> None:
        from ..features.pretrained.base_models import copy_weights, weights_stamp

        if self.options.lora:
            source = locate(self.options.model)
            copy_weights(source, folder / weights_stamp(source))

    def load_shared(self, folder: Path) -> None:
        from ..features.pretrained.base_models import weight_files

        if self.options.lora:
            self._bundled = {own.name: own for own in folder.iterdir()}[self._stamp]
            # Other files could send transformers to the hub, or to pickled weights.
            if sorted(self._bundled.glob("[!.]*")) != weight_files(self._bundled):
                raise ValueError("its base model's folder holds more than weights")

    def _starting_point(self, context: Context) -> "tuple[EncoderSpec, dict[str, torch.Tensor]]":
        import torch

        from ..features.pretrained.encoder_spec import read_pretrained

        spec, weights = read_pretrained(self.options.model, self.options.layers)
        if self.options.masked_epochs:
            weights = {name: torch.tensor(context.pretrained[name]) for name in weights}
        return spec, weights

    def _create_adapters(self, shape: "NetSizes", context: Context) -> None:
        from ..competition.runtime.devices import choose_device
        from ..features.pretrained.base_models import is_causal, weights_stamp
        from ..features.pretrained.encoder_spec import read_spec, reading
        from .architectures.encoders import layers_of
        from .layers.lora import dense_sizes

        options, folder = self.options, locate(self.options.model)
        spec, self._stamp = read_spec(options.model, options.layers), weights_stamp(folder)
        with reading(options.model, folder):
            base = self._base(spec, choose_device(context.device))
        if is_causal(base):  # only its last token has seen all the others
            spec = read_spec(options.model, options.layers, usual_pooling="last")
            if options.reading == "cross":
                self._template = options.template or _PROMPTS[shape.has_body]
        if not (sizes := dense_sizes(base, layers_of(base)[options.frozen :])):
            raise UserError(f"frozen = {options.frozen} leaves no layer for lora. Lower it.")
        self.network = self._build(shape, spec, None, sizes)
        self.network.attach(base)

    def _base(self, spec: "EncoderSpec", device: "torch.device") -> Any:
        from ..features.pretrained.base_models import load_base, weights_stamp

        options, folder = self.options, self._bundled or locate(self.options.model)
        if weights_stamp(folder) != self._stamp:
            raise UserError(
                f"The adapters were trained on other weights than {options.model} has here. Name "
                "the revision that they were trained on, as NAME@REVISION, or use a new --work."
            )
        is_half = device.type == "cuda" and options.precision == "auto"
        return load_base(folder, spec, device, options.bits or (16 if is_half else 32))

    def _build(self, shape: "NetSizes", *pretrained: Any) -> "Encoder":
        from .architectures.encoders import BiEncoder, CrossEncoder

        kind = CrossEncoder if self.options.reading == "cross" else BiEncoder
        options = replace(self.options, template=self._template)
        return kind(options, shape, *pretrained, head=self.head)
