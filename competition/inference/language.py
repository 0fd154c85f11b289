"""Naming the language of texts, by script. Tokenising goes text by text and does not need it."""

import re
from collections import Counter
from collections.abc import Sequence

_SCRIPTS = {
    "Korean": "\uac00-\ud7a3",
    "Japanese": "\u3041-\u30ff",
    "Chinese": "\u3400-\u9fff",
    "Cyrillic script": "\u0400-\u04ff",
    "Greek": "\u0370-\u03ff",
    "Arabic script": "\u0600-\u06ff",
    "Hebrew": "\u0590-\u05ff",
    "Devanagari script": "\u0900-\u097f",
    "Thai": "\u0e00-\u0e7f",
    "Latin script": "A-Za-z",
}
_ENGLISH = re.compile(r"\b(the|is|are|of|and|to|how|what|you|my|with|for|it)\b", re.IGNORECASE)
_ENGLISH_CUES = re.compile(r"\b(the|of|and|for|with)\b|(ing|ght|less|\w{3}ed)\b", re.IGNORECASE)
_OTHER_CUES = re.compile(
    r"\b(de[rl]?|die|und|mit|les?|la|el|et|pour|avec|con|para|di|per|van|voor|met|dan|yang|untuk)\b"
    r"|[^\W\da-z_]",
    re.IGNORECASE,
)


def name_language(texts: Sequence[str]) -> str:
    patterns = {name: re.compile(f"[{letters}]") for name, letters in _SCRIPTS.items()}
    scripts = [next((n for n, p in patterns.items() if p.search(text)), None) for text in texts]
    counts = Counter(script for script in scripts if script)
    latin = [text for text, script in zip(texts, scripts, strict=True) if script == "Latin script"]
    english = sum(1 for text in latin if _ENGLISH.search(text)) > 0.4 * len(latin)
    common = [name for name, count in counts.most_common() if count >= 0.1 * counts.total()]
    cues, others = (
        sum(1 for text in latin if p.search(text)) for p in (_ENGLISH_CUES, _OTHER_CUES)
    )
    # Titles of products and search terms lack the commonest words of sentences.
    is_terse = cues > max(0.1 * len(latin), 3 * others)
    latin_name = "English" if english else "English keywords" if is_terse else "Latin script"
    named = [latin_name if name == "Latin script" else name for name in common]
    if sum(counts[name] for name in common) < 0.85 * counts.total():
        named.append("others" if named else "many languages")
    return " and ".join(named) or "unknown language"
