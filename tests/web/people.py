"""Made-up people, some of them entered several times, and a user of the labelling page."""

import time
from random import Random

import httpx2
import pandas as pd

PATIENCE = 300
"""Seconds, for a loaded machine."""
MARKUP = '<img src=x onerror="window.broken=1"><b>'


def people(count=80, suffix=""):
    """A row's id starts with its person's number."""
    random, rows = Random(0), []

    def word():
        return "".join(random.choice("bdklmnrst") + random.choice("aeiou") for _ in range(3))

    def mistyped(value):
        at = random.randrange(len(value))
        return value[:at] + "x" + value[at + 1 :] if random.random() < 0.3 else value

    towns = [word().title() for _ in range(8)]
    for person in range(count):
        name, street = f"{word()} {word()}".title(), f"{random.randint(1, 99)} {word()} road"
        town = random.choice(towns)
        for copy in range(1 + person % 3):
            values = [*map(mistyped, (name, street, town))]
            rows.append([f"p{person:03}-{copy}", values[0] + suffix, *values[1:]])
    random.shuffle(rows)
    return pd.DataFrame(rows, columns=["id", "name", "street", "town"])


def truth(left, right):
    return str(int(left[:4] == right[:4]))


def saved(path="labels.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False).to_numpy().tolist()


class User(httpx2.Client):
    def __init__(self, url):
        super().__init__(base_url=f"{url}api/", timeout=PATIENCE, trust_env=False)

    def settled(self):
        end = time.monotonic() + PATIENCE
        while (state := self.get("state").json())["fitting"]:
            assert time.monotonic() < end
            time.sleep(0.02)
        assert "could not" not in state["advice"]
        return state

    def answer(self, label=None):
        """By default, rightly. Returns the row that the file should gain."""
        pair = self.get("state").json()["pair"] or self.settled()["pair"]
        label = label or truth(*pair["ids"])
        self.post("answer", json={"records": pair["records"], "label": label}).raise_for_status()
        return [*pair["ids"], label]
