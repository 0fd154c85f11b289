"""Every file that a run reads, so that none of its outputs takes one's place."""

from pathlib import Path

from ...competition.readers.retrieval.beir import beir_files
from ...competition.runtime.plugins import read_plugin
from ...competition.settings.loading import map_paths
from ...competition.settings.sections import Settings
from ...features.pretrained.hub import files_of


def input_files(settings: Settings, toml: str | None) -> list[Path]:
    """With the modules that the user's code imports, and the files of a model's folder."""
    named = [] if toml is None else [Path(toml)]

    def note(path: Path) -> Path:
        named.append(path)
        return path

    map_paths(
        settings.model_copy(
            update={"data": settings.data.model_copy(update=beir_files(settings.data))}
        ).model_dump(),
        note,
    )
    code = [read_plugin(path) for path in named if path.suffix == ".py" and path.is_file()]
    helpers = [helper.path for files in code for helper in files.helpers.values()]
    return [*named, *helpers, *(file for path in named if path.is_dir() for file in files_of(path))]
