"""The user's unlabelled text, which vectors and features learn from beside the training texts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...competition.dataset.pairs import Texts
from ...competition.dataset.tokenising import encode_texts, vocabularies_of
from ...competition.runtime.errors import UserError
from ...competition.text.tokenizer import Tokenizer


def require_file(path: Path, setting: str) -> None:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check {setting}.")


def read_corpus(paths: Sequence[Path], tokenizer: Tokenizer, training: Texts) -> Texts:
    """Each distinct line once, numbered by the training vocabulary. Only the tokens are kept."""
    lines = distinct_lines(paths)
    texts = encode_texts(lines, tokenizer, vocabularies_of(training))
    return Texts([""] * len(lines), [""] * len(lines), texts.word, texts.char)


def distinct_lines(paths: Sequence[Path]) -> list[str]:
    return list(dict.fromkeys(line for path in paths for line in _lines(path)))


def _lines(path: Path) -> Iterator[str]:
    require_file(path, "text.corpus")
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                text = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError:
                raise UserError(f"{path}, line {number}: not UTF-8. Save it as UTF-8.") from None
            if text:
                yield text
