"""A corpus's vectors, kept part by part so that encoding resumes."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ...competition.runtime.arrays import Floats
from ...competition.runtime.files import read_arrays, write_arrays
from ...competition.runtime.progress import progress
from ...competition.work.folder import Artifact

_FILE = "arrays.safetensors"


def stored_vectors(
    parts: Sequence[tuple[list[str], Artifact]],
    encode: Callable[[Iterable[list[str]]], Iterator[Floats]],
    title: str,
) -> Floats:
    """Of all the parts' texts. `encode` gets only the parts that are not stored yet."""
    if missing := [(texts, artifact) for texts, artifact in parts if not artifact.exists()]:
        with progress(title, len(missing)) as show:
            made = encode(texts for texts, _ in missing)
            for done, ((_, artifact), vectors) in enumerate(zip(missing, made, strict=True), 1):
                with artifact.writing() as folder:
                    write_arrays(folder / _FILE, {"vectors": vectors})
                show(done)
    return np.concatenate([read_arrays(one.path / _FILE)["vectors"] for _, one in parts])
