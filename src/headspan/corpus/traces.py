"""The traces of a `Sentence`: as the objects that users see, and in the form in which the sentence stores them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from headspan.columns import MISSING
from headspan.corpus.parts import Constituent
from headspan.trees import Tree, TreeColumns, get_category, get_function_tags
from headspan.trees.labels import EMPTY_TAG
from headspan.trees.traces import TracedTrees, attach_traces

if TYPE_CHECKING:
    from headspan.corpus.sentence import Sentence


@dataclass(frozen=True, slots=True)
class Trace:
    """An empty element, such as the missing object in "the book that she wrote".

    Attributes:
        kind: Its word in the treebank, without an index, such as `*T*`, `*PRO*`, `*` or `0`.
        label: The label of the empty phrase that it fills, such as `NP`. None if it stands directly among words, as
            the `0` for an omitted "that" does.
        functions: The function tags of that phrase, such as `("SBJ",)`.
        position: The number of words before it.
        parent: The lowest phrase above it that has words, or None if that is the root.
        antecedent: The phrase that it stands for, or None. That phrase may be empty too, as the `WHNP` in "the book
            she wrote" is. It then has no words, and is not among the sentence's `constituents`.
    """

    kind: str
    label: str | None
    functions: tuple[str, ...]
    position: int
    parent: Constituent | None
    antecedent: Constituent | None


class _TraceRow(NamedTuple):
    """One row of `TraceColumns`."""

    kind: str
    label: str | None
    position: int
    parent: int
    antecedent_label: str | None
    antecedent_start: int
    antecedent_end: int
    antecedent: int


class TraceAnnotation(NamedTuple):
    """The tree with its traces, as from `TracedTrees.format_brackets`, and a row for each trace that it implies."""

    brackets: str
    rows: tuple[_TraceRow, ...]

    @property
    def has_indexed_tag(self) -> bool:
        """Whether some antecedent is a part-of-speech tag, and not a phrase."""
        return any(row.antecedent == MISSING and row.antecedent_start < row.antecedent_end for row in self.rows)

    def build_traces(self, sentence: Sentence) -> list[Trace]:
        """Return the traces, whose phrases are those of `sentence`."""
        return [
            Trace(
                row.kind,
                row.label and get_category(row.label),
                get_function_tags(row.label or ""),
                row.position,
                None if row.parent == MISSING else sentence.constituents[row.parent],
                self._build_antecedent(row, sentence),
            )
            for row in self.rows
        ]

    def _build_antecedent(self, row: _TraceRow, sentence: Sentence) -> Constituent | None:
        if row.antecedent != MISSING:
            return sentence.constituents[row.antecedent]
        if (label := row.antecedent_label) is None:
            return None
        start, end, category = row.antecedent_start, row.antecedent_end, get_category(label)
        if start < end:  # a part-of-speech tag
            tree = Tree(category, word=sentence.words[start])
            return Constituent(category, start, end, None, start, tree, sentence, MISSING, None)
        inner_rows = [other for other in self.rows if (other.position, other.label) == (start, label)][:1]
        leaves = [Tree(EMPTY_TAG, word=inner.kind) for inner in inner_rows]
        parent = next((inner.parent for inner in inner_rows if inner.parent != MISSING), None)
        tree = Tree(category, leaves, functions=get_function_tags(label))
        return Constituent(category, start, end, None, None, tree, sentence, MISSING, parent)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the traces as JSON-compatible data, in which `parent` and `index` refer to `constituents`."""
        return [
            {
                "kind": row.kind,
                "label": row.label and get_category(row.label),
                "functions": [*get_function_tags(row.label or "")],
                "position": row.position,
                "parent": None if row.parent == MISSING else row.parent,
                "antecedent": row.antecedent_label
                and {
                    "label": get_category(row.antecedent_label),
                    "start": row.antecedent_start,
                    "end": row.antecedent_end,
                    "index": None if row.antecedent == MISSING else row.antecedent,
                },
            }
            for row in self.rows
        ]


def build_trace_annotations(trees: TracedTrees) -> list[TraceAnnotation | None]:
    """Return the annotation of each sentence, or None if it has no traces."""
    if not len(trees.elements):
        return [None] * len(trees.trees)
    traces = trees.list_traces()
    rows = map(
        _TraceRow,
        traces.kinds.to_list(),
        traces.labels.to_list(),
        traces.positions.tolist(),
        traces.parents.tolist(),
        traces.antecedent_labels.to_list(),
        traces.antecedent_starts.tolist(),
        traces.antecedent_ends.tolist(),
        traces.antecedents.tolist(),
    )
    brackets = iter(trees[traces.lengths > 0].format_brackets())
    return [
        TraceAnnotation(next(brackets), tuple(islice(rows, count))) if count else None
        for count in traces.lengths.tolist()
    ]


def parse_trace_annotation(brackets: str | None, tree: Tree | None) -> TraceAnnotation | None:
    """Read the `tree_with_traces` of a JSON record. Raise `UsageError` if it has other phrases than `tree`."""
    return build_trace_annotations(attach_traces(TreeColumns.from_trees([tree]), [brackets]))[0] if brackets else None
