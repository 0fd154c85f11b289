"""Small tables to write in every way, and a short way to read them."""

import csv
import io
from random import Random

from pairstack.competition.settings.data import DataSettings
from pairstack.competition.shapes.catalogue import read_dataset

WORDS = ["how", "the", "what", "is", "card", "loan", "river", "green", "can", "my", "open", "slow"]
WORDS += ["paper", "train", "why", "of", "city", "fast"]
HEADER = ["id", "question1", "question2", "label"]


def sentences(count, seed, words=6):
    random = Random(seed)
    return [" ".join(random.choices(WORDS, k=words)) for _ in range(count)]


def labels(count, values=("0", "1"), seed=0):
    chosen = [values[row % len(values)] for row in range(count)]
    Random(seed).shuffle(chosen)
    return chosen


def numbers(count, start=0):
    return [str(number) for number in range(start, start + count)]


def repeated(values, times):
    return [value for value in values for _ in range(times)]


def pairs(count=40):
    columns = numbers(count, 100), sentences(count, 1), sentences(count, 2), labels(count)
    return [list(row) for row in zip(*columns, strict=True)]


def delimited(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def table(columns, *, without=(), header=True, delimiter=","):
    kept = {name: cells for name, cells in columns.items() if name not in without}
    rows = list(zip(*kept.values(), strict=True))
    return delimited([list(kept), *rows] if header else rows, delimiter)


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, train, *, metric=None, **settings):
    """Reads contents as if they were files. Their names say nothing about their formats."""

    def several(name, contents):
        contents = contents if isinstance(contents, list) else [contents]
        return [write(folder / f"{name}{n or ''}.dat", c) for n, c in enumerate(contents)]

    for name in ("valid", "test", "sample_submission"):
        if name in settings:
            settings[name] = write(folder / f"{name}.csv", settings[name])
    if "texts" in settings:
        settings["texts"] = several("texts", settings["texts"])
    return read_dataset(DataSettings(train=several("train", train), **settings), metric=metric)


def cells(rows, columns=("id", "left", "right", "label")):
    return rows[list(columns)].to_numpy().tolist()


def thread_xml(threads, *, labelled=True, prefix="Q"):
    """SemEval 2016's form, with a good and a bad comment in each thread."""
    parts = ['<?xml version="1.0" encoding="utf-8"?>\n<xml version="1.0">']
    for number in range(threads):
        name = f"{prefix}{number}_R1"
        parts.append(
            f'<Thread THREAD_SEQUENCE="{name}"><RelQuestion RELQ_ID="{name}" RELQ_USERID="U1">'
            f"<RelQSubject>Subject {number}</RelQSubject><RelQBody>Fish &amp; chips?</RelQBody>"
            "</RelQuestion>"
        )
        for place, label in enumerate(["Good", "Bad"], 1):
            parts.append(
                f'<RelComment RELC_ID="{name}_C{place}" RELC_USERID="U{place}" '
                f'RELC_RELEVANCE2RELQ="{label if labelled else "?"}">'
                f"<RelCText>Answer {place}</RelCText></RelComment>"
            )
        parts.append("</Thread>")
    return "\n".join([*parts, "</xml>"])
