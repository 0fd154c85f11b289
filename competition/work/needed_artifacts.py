"""`uses.json`: the artifacts that a work folder's runs need, which `clean` keeps.

Presets share the folder, and so may data sets, so it notes what each last needed for each member.
"""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from ..runtime.files import read_undamaged, write_json
from .folder import Artifact, WorkFolder, short

_USES = "uses.json"

ArtifactPaths = dict[str, list[str]]
"""By member, the artifacts' paths from the work folder."""


class Uses(BaseModel):
    data: str
    """A hash of the training rows."""
    files: list[str] = []
    """The files that those came from, as seen from the work folder. None for a DataFrame."""
    presets: dict[str, ArtifactPaths] = {}
    """The one that was last used comes last."""
    others: list["Uses"] = []
    """Of the other data sets that were run in this folder."""

    def paths(self) -> set[str]:
        own = {path for needs in self.presets.values() for one in needs.values() for path in one}
        return own.union(*(other.paths() for other in self.others))


def needs_of(artifacts: Mapping[str, Iterable[Artifact]]) -> ArtifactPaths:
    """With all that the artifacts are made from."""
    return {
        name: sorted({f"{part.home.name}/{part.path.name}" for a in own for part in a.lineage()})
        for name, own in artifacts.items()
    }


def read_uses(work: WorkFolder) -> Uses | None:
    fix = "Delete it, and run each preset and data set that you want to keep before you clean."
    return read_undamaged(short(work.root / _USES), Uses, fix)


def note_uses(
    work: WorkFolder, data: str, files: list[str], preset: str, needs: ArtifactPaths
) -> None:
    """Other rows are forgotten only if they came from the same files, which were edited since."""
    stored = read_uses(work)
    known = [stored.model_copy(update={"others": []}), *stored.others] if stored else []
    presets = next((dict(one.presets) for one in known if one.data == data), {})
    presets[preset] = presets.pop(preset, {}) | needs
    others = [one for one in known if one.data != data and not (files and one.files == files)]
    uses = Uses(data=data, files=files, presets=presets, others=others)
    if stored is None or uses.model_dump_json() != stored.model_dump_json():
        write_json(work.root / _USES, uses.model_dump(), indent=1)
