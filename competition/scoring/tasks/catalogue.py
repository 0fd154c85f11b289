"""The table of tasks."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from .binary import Binary
from .choice import Choice, Preference
from .multiclass import Multiclass
from .regression import Regression
from .targets import Targets
from .task import Task

TASKS: dict[str, type[Task]] = {task.kind: task for task in (Binary, Multiclass, Regression)}
"""Those that a user may name. The others follow from the shape of the files."""
_STORED = TASKS | {task.kind: task for task in (Choice, Preference, Targets)}


def _from_json(stored: Any) -> Task:
    if isinstance(stored, Task):
        return stored
    fields = TypeAdapter(dict[str, Any]).validate_python(stored)
    if (kind := str(fields.pop("kind", None))) not in _STORED:
        raise ValueError(f"there is no task {kind!r}")
    task: Task = TypeAdapter(_STORED[kind]).validate_python(fields)
    return task


StoredTask = Annotated[Task, PlainValidator(_from_json), PlainSerializer(asdict)]
"""A task as a field of a pydantic model."""
