"""Two tables, and a row for each pair of their records that are one entity."""

import numpy as np

from ..dataset.dataset import Dataset
from ..dataset.entities import EntityTables, FoundEntities
from ..dataset.reading import Reading
from ..io import limits
from ..readers.entity_labels import PAIR
from ..readers.input_tables import InputFiles
from ..runtime.errors import UserError
from ..scoring.metrics.entities import ENTITY_METRICS
from ..submission.entity_scores import score_links
from ..submission.scored_files import ScoredFiles
from .whole_tables import EntityAnswer, WholeTablesShape


class LinkShape(WholeTablesShape):
    name = source = "link"
    sides = ("left", "right")

    def read(self, files: InputFiles, metric: str | None) -> Dataset:
        if files.data.previous or "previous" in files.frames:
            raise UserError("--previous keeps the ids of clusters, so it is for dedupe.")
        return super().read(files, metric)

    def answer(
        self, entities: EntityTables, reading: Reading, found: FoundEntities
    ) -> EntityAnswer:
        order = np.lexsort((found.second, -found.chances, found.first))
        table = self.side_by_side(entities, reading, found.first[order], found.second[order])
        table.insert(2, "score", found.chances[order].round(4))
        left, right = (len(np.unique(own)) for own in (found.first, found.second))
        counts = {"links": len(table), "left_linked": left, "right_linked": right}
        sizes = [len(own) for own in entities.originals]
        line = (
            f"{limits.counted(len(table), 'link')}, for {left:,} of the {sizes[0]:,} left rows "
            f"and {right:,} of the {sizes[1]:,} right rows."
        )
        return EntityAnswer(table, counts, [line])

    def score(self, files: ScoredFiles) -> dict[str, float] | None:
        columns = tuple(files.predictions.columns)
        is_ours = columns[:3] == (*PAIR, "score") and len(columns) > 3 and not files.are_pairs
        if files.metric in ENTITY_METRICS or (is_ours and files.metric in (None, "f1")):
            return score_links(files)
        return None
