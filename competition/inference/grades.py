"""The order of grades that are words on a common scale."""

import re
from collections.abc import Sequence

from ..io import names

_DEGREES = (
    "not|not at all|un|ir|non|dis",
    "slightly|marginally|barely|weakly",
    "somewhat|partially|partly|moderately|fairly|potentially",
    "mostly",
    "",
    "very|highly",
    "extremely|perfectly|completely|fully|exactly",
)
_SCALES = (
    (
        *("terrible|awful|very bad|very poor", "bad|poor"),
        *("fair|ok|okay|average|acceptable|potentially useful", "good"),
        *("very good|great", "excellent", "perfect"),
    ),
    ("none", "very low", "low|weak", "medium|mid|moderate", "high|strong", "very high"),
    ("strongly disagree", "disagree", "neutral", "agree", "strongly agree"),
    ("very negative", "negative", "neutral", "positive", "very positive"),
    ("no|no match|wrong|incorrect", "partial|partial match|partially correct", "yes|match|correct"),
    ("irrelevant", "partial|partial match", "exact|exact match"),
    *([f"({one}) ?{word}" for one in _DEGREES] for word in ("relevant", "similar", "related")),
)


def order_of(labels: Sequence[str]) -> list[str] | None:
    """From lowest to highest, if each label is another step of one scale."""
    words = [names.plain(label).replace("_", " ") for label in labels]
    for scale in _SCALES:
        steps = [
            next((step for step, one in enumerate(scale) if re.fullmatch(one, word)), -1)
            for word in words
        ]
        if min(steps) >= 0 and len(set(steps)) == len(steps):
            return [label for _, label in sorted(zip(steps, labels, strict=True))]
    return None
