"""What the treebank readers yield."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from headspan.columns import BoolArray, Int32Array, ObjectArray, to_object_array, to_offsets
from headspan.errors import FileError
from headspan.files import batch_items
from headspan.trees.columns import TreeColumns
from headspan.trees.formats.results import TreeRecord, TreeResult

_TREES_PER_BATCH = 4000


@dataclass(frozen=True)
class TreeBatch:
    """Consecutive trees of one file, as they are written.

    Attributes:
        file: The file's name in messages.
        trees: One for each row. A row without nodes is a malformed tree if it is in `errors`, and else a blank line.
        lines: `[row_count]`. The line on which each row starts.
        errors: The error of each malformed tree, by its row.
        ids: `[row_count]`. The file's name for each sentence, or None. The column is None if no sentence has one.
    """

    file: str
    trees: TreeColumns
    lines: Int32Array
    errors: Mapping[int, FileError] = field(default_factory=dict)
    ids: ObjectArray | None = None

    def select_rows(self, mask: BoolArray) -> "TreeBatch":
        """Return the rows of `mask`, which is `[row_count]`."""
        new_rows = to_offsets(mask)
        errors = {int(new_rows[row]): error for row, error in self.errors.items() if mask[row]}
        ids = None if self.ids is None else self.ids[mask]
        return TreeBatch(self.file, self.trees[mask], self.lines[mask], errors, ids)


def collect_batches(
    results: Iterable[TreeResult],
    file: str,
    to_columns: Callable[[Sequence[Any]], TreeColumns] = TreeColumns.from_trees,
) -> Iterator[TreeBatch]:
    """Group `results` into batches. `to_columns` converts their trees, with None for each row that has none."""
    for group in batch_items(results, _TREES_PER_BATCH):
        ids = [result.id if isinstance(result, TreeRecord) else None for result in group]
        yield TreeBatch(
            file,
            to_columns([result.tree if isinstance(result, TreeRecord) else None for result in group]),
            np.array([result.line or 1 for result in group], np.int32),
            {row: result for row, result in enumerate(group) if isinstance(result, FileError)},
            to_object_array(ids) if any(ids) else None,
        )
