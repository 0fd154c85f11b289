"""The member that a distilled bundle holds. It learns from predictions, not from labels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...competition.member import Context, Entry, Examples
from ...nets.architectures.net_options import NetOptions
from ...nets.member import Net

if TYPE_CHECKING:
    from ...nets.architectures.network import NetSizes, Network
    from ...nets.training.trainer import Trainer

NAME = "student"


@dataclass(frozen=True, kw_only=True)
class StudentOptions(NetOptions):
    vector_size: int = 64
    hidden: int = 192
    dropout: float = 0.05
    epochs: float = 4.0
    batch_size: int = 256
    vector_rate: float = 1.0
    average: float = 0.1


class Student(Net):
    def build(self, shape: "NetSizes") -> "Network":
        from ...nets.architectures.student import StudentNet

        return StudentNet(self.options, shape)

    def start(self, examples: Examples, context: Context, divisor: int = 1) -> "Trainer":
        from ...nets.training.objective import Imitation

        trainer = super().start(replace(examples, targets=examples.targets[:, 0]), context, divisor)
        trainer.objective = Imitation(self.task, examples)
        return trainer


STUDENT = {NAME: Entry(Student, StudentOptions())}
