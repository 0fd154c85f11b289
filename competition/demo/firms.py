"""Made-up firms, many of which were entered several times and never quite alike."""

from random import Random

_STARTS = "Al Bri Cor Dun Eb Fen Gor Hal Ist Jor Kel Lum Mar Nor Ol Pel Quin Ros Sel Tor Ul Vin"
_MIDDLES = "a e i o an en ar ol im us"
_ENDS = "berg by cott dale field ford gate holm ley mere more stead ton vale wick worth"
_TRADES = "Bakery Books Builders Dental Foods Freight Joinery Motors Optics Plumbing Print Textiles"
_FORMS = (("Ltd", "Limited"), ("& Co", "and Company"), ("Inc", "Incorporated"), ("", "Group"))
_ROADS = (("Street", "St"), ("Road", "Rd"), ("Avenue", "Ave"), ("Lane", "Ln"))
_TOWNS = 25

HEADER = ("id", "name", "street", "town", "postcode", "phone")


def make_firms(
    random: Random, count: int, entries: tuple[int, ...] = (1, 1, 1, 2, 2, 3)
) -> tuple[list[tuple[str, ...]], list[int]]:
    """The rows, shuffled, and each one's firm. A firm draws its number of rows from `entries`."""
    towns, rows = [_word(random) for _ in range(_TOWNS)], []
    for firm in range(count):
        name = f"{_word(random)} {random.choice(_TRADES.split())}"
        street = f"{random.randrange(1, 200)} {_word(random)}"
        form, road, town = random.choice(_FORMS), random.choice(_ROADS), random.randrange(_TOWNS)
        postcode, phone = f"{town + 11}{random.randrange(100, 999)}", random.randrange(10**6, 10**7)
        for _ in range(random.choice(entries)):
            called = f"{_mistyped(random, name)} {random.choice(form)}".strip()
            others = (
                f"{_mistyped(random, street)} {random.choice(road)}",
                towns[town],
                postcode,
                random.choice(["0555 {}", "(0555) {}", "0555-{}"]).format(phone),
            )
            kept = (value if random.random() < 0.8 else "" for value in others)
            rows.append((firm, (called.upper() if random.random() < 0.2 else called, *kept)))
    random.shuffle(rows)
    return [(f"f{at}", *row) for at, (_, row) in enumerate(rows)], [firm for firm, _ in rows]


def _word(random: Random) -> str:
    return "".join(random.choice(parts.split()) for parts in (_STARTS, _MIDDLES, _ENDS))


def _mistyped(random: Random, text: str) -> str:
    at = random.randrange(1, len(text) - 1)
    slips = text[:at] + text[at + 1 :], text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return " ".join(random.choice(slips).split()) if random.random() < 0.3 else text
