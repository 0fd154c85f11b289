"""Which columns hold the two texts, a body, and anonymised character ids."""

from collections import defaultdict
from collections.abc import Mapping

from ..io import names
from ..io.table import Table
from ..runtime.errors import UserError


def find_texts(
    train: Table, test: Table | None, free: list[str], given: Mapping[str, str | None]
) -> dict[str, str | None]:
    """The text roles, with those that the user gave left as they are."""
    roles = dict(given)
    candidates = [name for name in free if could_be_text(train, name)]
    if test is not None:
        shared = [n for n in candidates if n in test.columns and not test.columns[n].is_blank]
        candidates = shared if len(shared) >= 2 else candidates
    for role in ("left", "right"):  # an id column stands for the first text looked up by it
        looked_up = [name for name in candidates if name.startswith(f"{roles.get(role)}.")]
        if looked_up:
            roles[role] = next((n for n in looked_up if n not in names.CHARACTERS), looked_up[0])
            candidates.remove(str(roles[role]))
    if (wanting := 2 - len(candidates) - ("left" in roles) - ("right" in roles)) > 0:
        phrases = [name for name in free if name not in candidates and _is_phrases(train, name)]
        longest = sorted(phrases, key=lambda name: -train.columns[name].length)[:wanting]
        candidates = [name for name in free if name in (*candidates, *longest)]
    missing = [role for role in ("left", "right") if role not in roles]
    if len(missing) == 2:
        roles["left"], roles["right"] = _find_pair(train, candidates)
    elif missing:
        roles[missing[0]] = _find_partner(train, candidates, missing[0])
    left, right = str(roles["left"]), str(roles["right"])
    rest = [name for name in candidates if name not in (left, right)]
    return _find_companions(train, rest, left, right) | roles


def could_be_text(table: Table, name: str) -> bool:
    column = table.columns[name]
    if column.is_token_ids:
        return name not in names.ANNOTATION
    if name in names.ANNOTATION or name in names.ANY_ID or name in names.BOOKKEEPING:
        return False
    if name in names.AUTHOR or name in names.ASKER:
        return False
    if name in names.OUTCOME:  # such as 'target' or 'paraphrase'
        return column.is_text and column.distinct > min(50, len(table) / 2)
    named = name in names.QUESTION or name in names.ANSWER or name in names.TEXT
    return column.is_text or (
        column.is_wordy and named and (column.distinct > 3 or len(table) < 20)
    )


def _is_phrases(table: Table, name: str) -> bool:
    """Texts so few and short that they look like categories, such as a few dozen queries."""
    column = table.columns[name]
    plain_words = all(cell.isascii() and " " not in cell for cell in column.sample)
    likely = column.distinct > 5 or not plain_words or name in names.TEXT
    return column.is_wordy and likely and name not in names.OUTCOME


def _find_pair(train: Table, candidates: list[str]) -> tuple[str, str]:
    twins = [(a, b) for a, b in _twins(candidates) if (train[a] == train[b]).mean() < 0.9]
    if len(twins) > 1:
        twins = [pair for pair in twins if pair[0] not in names.CHARACTERS] or twins
        twins = [pair for pair in twins if pair[0] not in names.BODY] or twins
    if len(twins) > 1 and all(train.columns[left].is_token_ids for left, _ in twins):
        return min(twins, key=lambda pair: _tokens(train, pair[0]))
    if len(twins) > 1:
        # Of title1_zh and title1_en, the first is the original; of text1 and text1_tokens too.
        twins = [pair for pair in twins if pair[0] in names.TEXT or pair[0] in names.QUESTION][:1]
    if len(twins) == 1:
        return twins[0]

    questions = [name for name in candidates if name in names.QUESTION]
    if len(candidates) > 2 and not questions:
        candidates = [name for name in candidates if train.columns[name].length >= 12] or candidates
    if len(candidates) < 2:
        raise _too_few(train)
    if len(candidates) == 2:
        first, second = candidates
        return (second, first) if questions == [second] else (first, second)
    if not questions:
        raise _undecided(train, candidates)
    left = min(questions, key=lambda name: train.columns[name].length)
    return left, _find_partner(train, [name for name in candidates if name != left], "right")


def _find_partner(train: Table, candidates: list[str], role: str) -> str:
    if not candidates:
        raise _too_few(train)
    for preference in (
        lambda name: name in (names.ANSWER if role == "right" else names.QUESTION),
        lambda name: name not in names.BODY and name not in names.CHARACTERS,
        lambda name: name in names.TEXT,
    ):
        candidates = list(filter(preference, candidates)) or candidates
    if len(candidates) > 1:
        raise _undecided(train, candidates)
    return candidates[0]


def _twins(candidates: list[str]) -> list[tuple[str, str]]:
    """Columns named alike but for 1 and 2, A and B, or left and right."""
    stems: dict[str, dict[int, str]] = defaultdict(dict)
    for name in candidates:
        if not name.partition(".")[0].isdecimal() and (sided := names.side(name)):
            stems[sided[0]].setdefault(sided[1], name)
        elif "." in name:  # looked up in one table, by two columns of ids
            sides = stems[name.rpartition(".")[2]]
            sides[len(sides)] = name
    return [(sides[0], sides[1]) for sides in stems.values() if len(sides) == 2]


def _find_companions(train: Table, rest: list[str], left: str, right: str) -> dict[str, str | None]:
    twins = _twins(rest)
    if train.columns[left].is_token_ids:
        for first, second in twins:
            if train.columns[first].is_token_ids and _tokens(train, first) > _tokens(train, left):
                return {"left_chars": first, "right_chars": second}
        return {}
    if names.side(left):  # a body on one side only would make a symmetric task lopsided
        return {}
    found: dict[str, str | None] = {}
    for name in rest:
        if name in names.BODY or name in names.QUESTION:
            found.setdefault(
                "body" if _belongs_to_left(train, name, left, right) else "right_body", name
            )
    return found


def _belongs_to_left(table: Table, body: str, left: str, right: str) -> bool:
    """By name, as product_description goes with product_title, or by what it changes with."""
    owner, left_owner, right_owner = (names.plain(n).split("_")[0] for n in (body, left, right))
    if (owner == left_owner) != (owner == right_owner):
        return owner == left_owner
    return (
        owner == "body" or _changes_with(table, body, left) or not _changes_with(table, body, right)
    )


def _changes_with(table: Table, column: str, owner: str) -> bool:
    owners, cells = table[owner][:20_000], table[column][:20_000]
    return len(set(zip(owners, cells, strict=True))) <= 1.25 * len(set(owners))


def _tokens(table: Table, name: str) -> int:
    return sum(cell.count(" ") for cell in table.columns[name].sample)


def _too_few(table: Table) -> UserError:
    if len(table.columns) == 1:
        fix = "If the fields are separated by something unusual, name it with --delimiter."
    else:
        fix = "Name them with --left and --right or, if the rows hold only ids, give --texts."
    columns = ", ".join(name[:40] for name in list(table.columns)[:20])
    return UserError(f"{table.name} does not have two columns of text among: {columns}. {fix}")


def _undecided(table: Table, candidates: list[str]) -> UserError:
    return UserError(
        f"{table.name} has several columns of text: {', '.join(candidates[:20])}. "
        "Say which to compare with --left and --right."
    )
