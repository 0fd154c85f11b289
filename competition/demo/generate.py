"""Writes the demos' files again: `python -m pairstack.competition.demo.generate`."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from random import Random

from .firms import HEADER, make_firms
from .forum import make_threads
from .pairs import CHINESE, ENGLISH, Language, make_pairs
from .shops import make_shops

_SEED = 2018
_PRODUCTS, _FIRMS = 400, 600
_PAIRS = {"train": range(1000), "valid": range(1000, 1250), "test": range(1250, 1500)}
_BILINGUAL = {"train": range(2000), "valid": range(2000, 2500), "test": range(2500, 3000)}
_THREADS = {"train": range(260), "valid": range(260, 330), "test": range(330, 400)}


def generate(folder: Path) -> None:
    # Few and in English, so that a first run is short and needs only the small models.
    random = Random(_SEED)
    for split, ids in _PAIRS.items():
        _write(folder / f"pairs-{split}.csv", _questions(random, ids, [ENGLISH]))
    random = Random(_SEED)
    for split, ids in _BILINGUAL.items():
        _write(folder / f"bilingual-{split}.csv", _questions(random, ids, [ENGLISH, CHINESE]))
    for split, ids in _THREADS.items():
        threads = make_threads(random, ids, labelled=split != "test")
        lines = "".join(json.dumps(thread, separators=(",", ":")) + "\n" for thread in threads)
        (folder / f"forum-{split}.jsonl").write_bytes(lines.encode())
    left, right, pairs = make_shops(random, _PRODUCTS)
    _write(folder / "records-left.csv", left)
    _write(folder / "records-right.csv", right)
    for split, part in {"train": pairs[400:], "valid": pairs[:200], "test": pairs[200:400]}.items():
        _write(folder / f"records-{split}.csv", [("left_id", "right_id", "label"), *part])
    partners = {one: other for one, other, label in pairs if label}
    matches = [(row[0], partners.get(row[0], "")) for row in left[1 : 3 * _PRODUCTS // 4]]
    _write(folder / "records-matches.csv", [("left_id", "right_id"), *matches])
    firms, entities = make_firms(Random(_SEED), _FIRMS)
    _write(folder / "firms.csv", [HEADER, *firms])
    truth = zip((row[0] for row in firms), entities, strict=True)
    _write(folder / "firms-entities.csv", [("id", "cluster_id"), *truth])


def _questions(random: Random, ids: range, languages: list[Language]) -> list[tuple[object, ...]]:
    pairs = zip(ids, make_pairs(random, len(ids), languages), strict=True)
    return [("id", "question1", "question2", "label"), *((row, *pair) for row, pair in pairs)]


def _write(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """A test file goes without the last column, which holds the answers."""
    with path.open("w", encoding="utf-8", newline="") as file:
        cut = -1 if path.stem.endswith("test") else None
        csv.writer(file, lineterminator="\n").writerows(row[:cut] for row in rows)


if __name__ == "__main__":
    generate(Path(__file__).parent)
