"""The few figures at the top of the page."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..competition.runtime.progress import duration
from ..stacking.stages.scoreboard import TITLES
from .blocks import number
from .report_data import ReportData


@dataclass(frozen=True)
class Card:
    title: str
    value: str
    aside: str


def headline(data: ReportData) -> Iterator[Card]:
    scores = data.scores
    blend, members = scores["blend"], scores["members"]
    skipped = scores.get("skipped_groups", {}).get("blend", {})
    for split, title in TITLES.items():
        if blend[split] is not None:
            cell = number(blend[split], blend[f"{split}_interval"])
            asides = [f"95% interval {cell.aside}"] if cell.aside else []
            if found := skipped.get(split, {}).get(scores["metric"]):
                asides.append(f"{found['skipped']:,} of {found['groups']:,} groups skipped")
            yield Card(f"Blend, {title}", cell.text, "; ".join(asides))
    gain = blend["against_best_member"]
    if len(members) > 1 and gain["cv"] is not None and None not in gain["cv_interval"]:
        ends = [data.metric.sign * end for end in gain["cv_interval"]]
        verdict = "better" if min(ends) > 0 else "worse" if max(ends) < 0 else "within noise"
        cell = number(gain["cv"], gain["cv_interval"], "+")
        title = f"Blend minus {gain['member']}, cross-validation"
        yield Card(title, cell.text, f"{verdict}: {cell.aside}")
    if seconds := sum(member["seconds"] for member in members.values()):
        models = sum(planned.spec.folds for planned in data.trained.members.values())
        yield Card("Training time", duration(seconds), f"summed over {models} fold models")
