"""Clusters of duplicates, each a centre with the texts that match it.

Joining whatever is linked would chain unlike texts through one wrong match. Here every text has
been scored against its own centre.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

Pair = tuple[int, int]

_ROUNDS = 6


def find_clusters(
    candidates: Iterable[Pair], score: Callable[[Sequence[Pair]], Sequence[float]], threshold: float
) -> dict[int, dict[int, float]]:
    """For each centre, its other texts with their scores.

    A text has few candidates, so a large cluster starts in pieces. Each round therefore also
    scores a centre against what its texts match.
    """
    matches: defaultdict[int, dict[int, float]] = defaultdict(dict)
    asked: set[Pair] = set()
    clusters: dict[int, dict[int, float]] = {}
    for _ in range(_ROUNDS):
        new = sorted({(min(pair), max(pair)) for pair in candidates if pair[0] != pair[1]} - asked)
        if not new:
            break
        asked.update(new)
        for (first, second), value in zip(new, score(new), strict=True):
            if value > threshold:
                matches[first][second] = matches[second][first] = value
        clusters = _stars(matches)
        candidates = [
            (centre, other)
            for centre, members in clusters.items()
            for member in members
            for other in matches[member]
        ]
    return clusters


def _stars(matches: dict[int, dict[int, float]]) -> dict[int, dict[int, float]]:
    """Texts with many matches become centres first. Each other text joins its best centre."""
    clusters: dict[int, dict[int, float]] = {}
    others = []
    for text in sorted(matches, key=lambda t: (-len(matches[t]), -sum(matches[t].values()), t)):
        if any(other in clusters for other in matches[text]):
            others.append(text)
        else:
            clusters[text] = {}
    sizes = {centre: len(matches[centre]) for centre in clusters}
    for text in others:
        own = matches[text]
        centre = max(
            (other for other in own if other in clusters), key=lambda c: (own[c], sizes[c])
        )
        clusters[centre][text] = own[centre]
    return {centre: members for centre, members in clusters.items() if members}
