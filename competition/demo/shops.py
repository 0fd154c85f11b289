"""Made-up products, as two shops would list them, and candidate pairs of the two lists."""

from random import Random

_BRANDS = ("Alder", "Brightwell", "Corvid", "Dunmore", "Ebbline", "Fennwick", "Gorsel", "Halvard")
_KINDS = {
    "kettle": "boils water for tea and coffee",
    "toaster": "browns the bread with seven settings",
    "desk lamp": "lights the desk and dims with a touch",
    "speaker": "plays music for ten hours",
    "keyboard": "has quiet keys and a long cable",
    "backpack": "holds a laptop and the rest of the day",
}
_COLOURS = ("black", "white", "red", "grey")

Rows = list[tuple[object, ...]]


def make_shops(random: Random, count: int) -> tuple[Rows, Rows, Rows]:
    """Both tables with their headers, and the pairs: left id, right id, and whether they match.

    A series has several models, which differ in little but a digit and the price.
    """
    left: Rows = [("id", "name", "brand", "description", "price")]
    right: Rows = [("id", "title", "brand", "price")]
    places, pairs = random.sample(range(count), count), Rows()
    for number in range(count):
        if number % 4 == 0:
            brand, kind = random.choice(_BRANDS), random.choice(list(_KINDS))
            series = "".join(random.sample("BDFKMRTVX", 2)), random.randrange(10, 99)
            base = random.uniform(15, 120)
        model, colour = f"{series[1]}{number % 4}0", random.choice(_COLOURS)
        price = base * (1 + 0.12 * (number % 4))
        name = f"{brand} {series[0]}-{model} {kind}, {colour}"
        left.append((f"a{number}", name, brand, f"This {kind} {_KINDS[kind]}.", f"${price:.2f}"))
        code = random.choices([f"{series[0]}{model}", f"{series[0]} {model}", ""], [5, 3, 2])[0]
        title = " ".join(f"{colour} {kind} {code} by {brand}".split())
        cost = f"{price * random.uniform(0.93, 1.05):.2f}" if random.random() < 0.8 else "n/a"
        if sold := random.random() < 0.85:
            right.append((f"b{places[number]}", title, random.choice([brand.upper(), ""]), cost))
        siblings = range(number - number % 4, min(number - number % 4 + 4, count))
        pairs += [(f"a{one}", f"b{places[number]}", int(one == number)) for one in siblings if sold]
    right[1:] = sorted(right[1:], key=lambda row: int(str(row[0])[1:]))
    return left, right, random.sample(pairs, len(pairs))
