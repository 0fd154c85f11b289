"""A folder in BEIR's layout, given in place of the training file."""

from pathlib import Path

from ...runtime.errors import UserError
from ...settings.data import DataSettings


def beir_files(data: DataSettings) -> dict[str, object]:
    """The settings that such a folder stands for, if it is one. Files that `data` names stay."""
    if len(data.train) != 1 or not (qrels := data.train[0] / "qrels").is_dir():
        return {}

    def find(folder: Path, stem: str) -> Path | None:
        return min(folder.glob(f"{stem}.*"), default=None, key=lambda path: (len(path.name), path))

    train, valid, test = (find(qrels, split) for split in ("train", "dev", "test"))
    train, valid = (train, valid) if train else (valid, None)
    if train is None:
        raise UserError(
            f"{qrels} has neither train nor dev judgments, and a run needs some to learn from. "
            "Set some of the queries' matches apart as qrels/train.tsv."
        )
    files = {"valid": valid, "test": test}
    files |= {
        "left_table": find(qrels.parent, "queries"),
        "right_table": find(qrels.parent, "corpus"),
    }
    found = {name: getattr(data, name) or path for name, path in files.items()}
    return {**found, "train": [train]}
