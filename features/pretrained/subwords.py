"""A pretrained encoder's tokenizer, and the special tokens that it puts around texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...competition.runtime.arrays import Ints

_TEXTS_AT_ONCE = 4096
_CHARACTERS_PER_TOKEN = 32
"""No tokenizer needs more, so the rest of a huge text is never read."""


def head(text: str, longest: int) -> str:
    """Enough of `text` for `longest` tokens, without the half characters that tokenizers refuse."""
    return text[: longest * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()


@dataclass(frozen=True)
class Framed:
    """One input of an encoder: token ids, and the segment of each."""

    ids: Ints
    segments: Ints


class Subwords:
    def __init__(self, definition: str) -> None:
        """`definition` is the content of a tokenizer.json."""
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a typed "[SEP]" is text
        self._frames = {count: self._frame(count) for count in (1, 2)}

    @cached_property
    def vocabulary(self) -> list[str]:
        ids = self._tokenizer.get_vocab()
        tokens = [""] * (max(ids.values()) + 1)
        for token, number in ids.items():
            tokens[number] = token
        return tokens

    def split(self, texts: Sequence[str], longest: int) -> list[Ints]:
        """The first `longest` ids of each text, without special tokens."""
        ids: list[Ints] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            heads = [head(text, longest) for text in texts[start : start + _TEXTS_AT_ONCE]]
            encoded = self._tokenizer.encode_batch_fast(heads, add_special_tokens=False)
            ids += [np.array(each.ids[:longest], np.int32) for each in encoded]
        return ids

    def starts(self, texts: Sequence[str], longest: int) -> list[str]:
        """Each text up to the end of its first `longest` tokens."""
        heads = [head(text, longest) for text in texts]
        cut = {text: text for text in heads}
        for text in (text for text in cut if len(text.encode()) >= longest):
            offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
            cut[text] = text[: offsets[longest - 1][1]] if len(offsets) > longest else text
        return [cut[text] for text in heads]

    def whole(self, texts: Sequence[str]) -> list[list[int]]:
        """All ids of each text, without special tokens."""
        return [
            one.ids for one in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ]

    def room(self, count: int, longest: int) -> int:
        """The tokens that each of so many texts can be sure of, in an input of `longest`."""
        return (longest - len(self._frames[count])) // count + 1

    def frame(self, texts: Sequence[Ints], longest: int) -> Framed:
        """One or two texts among their special tokens. The longer one gives way to `longest`."""
        frame = self._frames[len(texts)]
        room = longest - (len(frame) - len(texts))
        cut = max(room // len(texts), room - sum(map(len, texts)) + max(map(len, texts)))
        parts = [[token] if text is None else texts[text][:cut] for token, _, text in frame]
        segments = np.repeat([segment for _, segment, _ in frame], [len(part) for part in parts])
        return Framed(np.concatenate(parts).astype(np.int64), segments)

    def _frame(self, count: int) -> list[tuple[int, int, int | None]]:
        """(id, segment, None) for each special token, and (_, segment, n) where text n goes."""
        probe = self._tokenizer.encode("a", "a" if count == 2 else None)
        frame: list[tuple[int, int, int | None]] = []
        previous = True
        for token, segment, special in zip(
            probe.ids, probe.type_ids, probe.special_tokens_mask, strict=True
        ):
            if special:
                frame.append((token, segment, None))
            elif previous or segment != frame[-1][1]:
                frame.append((token, segment, sum(text is not None for *_, text in frame)))
            previous = bool(special)
        return frame
