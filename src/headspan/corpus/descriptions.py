"""The size, labels and anomalies of a treebank, from summaries of its batches that any process can compute."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, Strings, to_offsets
from headspan.corpus.corpus import Corpus
from headspan.errors import UsageError, format_location
from headspan.reports import Table, TableCell
from headspan.trees import ROOT_LABEL, TreeColumns
from headspan.trees.cleaning import find_named_empty_elements
from headspan.trees.crossing import find_crossing
from headspan.trees.labels import GROUP_PREFIX

_MAX_LENGTH = 150  # words; training omits longer sentences by default
_MAX_EXAMPLES = 3
_CONFLICT = "the words of an earlier tree, with another analysis"

_Hashes = NDArray[np.uint64]


class _LabelUse(NamedTuple):
    label: str
    is_tag: bool


@dataclass
class _Occurrences:
    """How often something occurs, and the indices of the first sentences in which it does."""

    count: int = 0
    first_rows: list[int] = field(default_factory=list)

    def add(self, other: "_Occurrences", row_offset: int) -> None:
        self.count += other.count
        self.first_rows = [*self.first_rows, *(row + row_offset for row in other.first_rows)][:_MAX_EXAMPLES]


class BatchSummary(NamedTuple):
    """What `describe_treebank` needs of one batch.

    Attributes:
        model_name: The model that parsed the batch, if that is known.
        runtime: Its runtime, likewise.
        files: `[sentence_count]`. The file of each sentence.
        lines: `[sentence_count]`. Its line, or its negated number if the line is unknown.
        lengths: `[sentence_count]`. Its number of words.
        word_hashes: `[sentence_count]`. A hash of its words.
        shape_hashes: `[sentence_count]`. A hash of its tree's labels and shape.
        forms: The distinct words.
        marked_count: The number of phrases with a marked head.
        failed_count: The number of sentences that have an error instead of a tree.
        labels: The uses of each phrase label and tag, in the order of their first uses.
        anomalies: The sentences that have each kind of anomaly.
    """

    model_name: str | None
    runtime: str | None
    files: Strings
    lines: Int32Array
    lengths: Int32Array
    word_hashes: _Hashes
    shape_hashes: _Hashes
    forms: list[str]
    marked_count: int
    failed_count: int
    labels: dict[_LabelUse, _Occurrences]
    anomalies: dict[str, _Occurrences]


def summarize_batch(corpus: Corpus, *, keep_function_tags: bool = False) -> BatchSummary:
    """Summarize the clean trees of `corpus`. With `keep_function_tags`, `NP-SBJ` is a label of its own."""
    trees, sentences = corpus.continuous_trees, corpus.sentences
    labels = Strings.concatenate(
        [trees.view_labels("function-tags" if keep_function_tags else "bare")]
    )  # no duplicates
    words = trees.words[trees.is_leaf].compact()
    is_counted = trees.is_leaf | ~labels.apply(ROOT_LABEL.__eq__)
    masks = {
        "a tree with no words": (corpus.trees.lengths > 0) & (trees.lengths == 0),
        "crossing branches, which were raised": find_crossing(corpus.cleaned_trees),
        **_find_anomalies(trees, labels),
    }
    return BatchSummary(
        corpus.model_name,
        corpus.runtime,
        sentences.files,
        np.where(sentences.lines > 0, sentences.lines, -sentences.numbers),
        trees.leaf_counts,
        _hash_sequences(_hash_strings(words), to_offsets(trees.leaf_counts)),
        _hash_sequences(_hash_strings(labels) + trees.sizes.astype(np.uint64), trees.offsets),
        list(words.vocabulary),
        int(np.count_nonzero(is_counted & (trees.head_nodes != MISSING))),
        int(np.count_nonzero(sentences.is_failed)),
        _count_labels(trees, labels, is_counted),
        {kind: _to_occurrences(np.flatnonzero(mask)) for kind, mask in masks.items() if mask.any()},
    )


def describe_treebank(summaries: Iterable[BatchSummary]) -> dict[str, Table]:
    """Merge the summaries of consecutive batches into the tables of `headspan info`.

    Memory grows only with the number of word forms, and by about 30 bytes a sentence.

    Returns:
        The tables `size`, `labels`, `tags` and `oddities`.

    Raises:
        UsageError: No tree has any words.
    """
    batches, forms, row_count = list[BatchSummary](), set[str](), 0
    uses, anomalies = dict[_LabelUse, _Occurrences](), dict[str, _Occurrences]()
    for summary in summaries:
        forms.update(summary.forms)
        for use, occurrences in summary.labels.items():
            uses.setdefault(use, _Occurrences()).add(occurrences, row_count)
        for kind, occurrences in summary.anomalies.items():
            anomalies.setdefault(kind, _Occurrences()).add(occurrences, row_count)
        batches.append(summary._replace(forms=[], labels={}, anomalies={}))
        row_count += len(summary.lines)
    if not forms:
        raise UsageError("no tree has any words")

    lengths = np.concatenate([batch.lengths for batch in batches])
    lengths = lengths[lengths > 0]
    labels = Counter({use.label: occurrences.count for use, occurrences in uses.items() if not use.is_tag})
    tags = Counter({use.label: occurrences.count for use, occurrences in uses.items() if use.is_tag})
    size: list[list[TableCell]] = [
        ["Trees", len(lengths)],
        ["Words", tags.total()],
        ["Word forms", len(forms)],
        ["Phrases", labels.total()],
        ["Phrases with a marked head", sum(batch.marked_count for batch in batches)],
        ["Mean length", tags.total() / len(lengths)],
        ["Median length", (int if len(lengths) % 2 else float)(np.median(lengths))],
        ["Greatest length", int(lengths.max())],
    ]
    if failed_count := sum(batch.failed_count for batch in batches):
        size.append(["Failed sentences", failed_count])
    if model_names := dict.fromkeys(batch.model_name for batch in batches if batch.model_name):
        size.append(["Model", ", ".join(model_names)])
    if runtimes := dict.fromkeys(batch.runtime for batch in batches if batch.runtime):
        size.append(["Runtime", ", ".join(runtimes)])
    return {
        "size": Table(["Measure", "Value"], size),
        "labels": Table(["Label", "Count"], labels.most_common()),
        "tags": Table(["Tag", "Count"], tags.most_common()),
        "oddities": _tabulate_anomalies(batches, anomalies, uses),
    }


def _find_anomalies(trees: TreeColumns, labels: Strings) -> dict[str, BoolArray]:
    """Return the mask of the sentences that have each kind of anomaly. `labels` has no duplicate strings."""

    def find_sentences(node_mask: BoolArray) -> BoolArray:
        return trees.count_by_sentence(node_mask) > 0

    parents, is_child = trees.parents, trees.parents != MISSING
    codes = {label: code for code, label in enumerate(labels.vocabulary)}
    group_codes = labels.apply(lambda label: codes.get(GROUP_PREFIX + label, MISSING), np.int32)
    is_only_child = is_child & (trees.child_counts[parents] == 1)
    return {
        "several nodes under the root": find_sentences(~is_child & (trees.child_counts > 1)),
        "no phrase at all": trees.lengths - trees.leaf_counts == 1,
        f"more than {_MAX_LENGTH} words": trees.leaf_counts > _MAX_LENGTH,
        "white space in a word": find_sentences(trees.words.apply(lambda word: word.split() != [word])),
        "a word like *pro*, which --remove-star-leaves removes": find_sentences(find_named_empty_elements(trees)),
        "@X nodes, as from binarizing": find_sentences(is_child & (labels.codes == group_codes[parents])),
        "a phrase whose only child has its label": find_sentences(
            is_only_child & (labels.codes == labels.codes[parents])
        ),
    }


def _count_labels(trees: TreeColumns, labels: Strings, is_counted: BoolArray) -> dict[_LabelUse, _Occurrences]:
    nodes = np.flatnonzero(is_counted)[::-1]
    keys = labels.codes[nodes] * 2 + trees.is_leaf[nodes]
    counts = np.bincount(keys)
    first_nodes = np.full(len(counts), MISSING)
    first_nodes[keys] = nodes  # the last assignment is kept
    return {
        _LabelUse(labels.vocabulary[key // 2], key % 2 == 1): _Occurrences(
            int(counts[key]), [int(trees.sentence_indices[first_nodes[key]])]
        )
        for key in np.argsort(first_nodes).tolist()
        if counts[key]
    }


def _to_occurrences(rows: NDArray[np.intp]) -> _Occurrences:
    return _Occurrences(len(rows), rows[:_MAX_EXAMPLES].tolist())


def _hash_strings(column: Strings) -> _Hashes:
    """Hash each string. Unlike `hash`, this gives the same values in every process."""
    digests = (blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest() for text in column.vocabulary)
    return np.frombuffer(b"".join(digests), "<u8").take(column.codes)


def _hash_sequences(values: _Hashes, offsets: Int32Array) -> _Hashes:
    """Hash the values from each offset to the next, by summing them mixed with their indices as in SplitMix64."""
    indices = np.arange(len(values)) - np.repeat(offsets[:-1], np.diff(offsets))
    mixed = values + indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed, dtype=np.uint64)])[offsets])


def _find_conflicts(batches: list[BatchSummary]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the sentences whose tree differs from that of the first with the same words, and those first ones."""
    word_hashes = np.concatenate([batch.word_hashes for batch in batches])
    shape_hashes = np.concatenate([batch.shape_hashes for batch in batches])
    _, first_rows, groups = np.unique(word_hashes, return_index=True, return_inverse=True)
    rows = np.flatnonzero(shape_hashes != shape_hashes[first_rows][groups])
    return rows, first_rows[groups[rows]]


def _tabulate_anomalies(
    batches: list[BatchSummary], anomalies: dict[str, _Occurrences], uses: dict[_LabelUse, _Occurrences]
) -> Table:
    """List the anomalies by descending count, and then by their first occurrence."""
    batch_offsets = to_offsets([len(batch.lines) for batch in batches])

    def format_row_location(row: int) -> str:
        index = int(np.searchsorted(batch_offsets, row, "right")) - 1
        batch, row = batches[index], row - batch_offsets[index]
        file, line = batch.files.get_value(row) or "", int(batch.lines[row])
        return format_location(file, line) if line > 0 else f"{file}, sentence {-line}".removeprefix(", ")

    examples = {kind: list(map(format_row_location, anomalies[kind].first_rows)) for kind in anomalies}
    conflict_rows, first_rows = _find_conflicts(batches)
    if len(conflict_rows):
        anomalies = anomalies | {_CONFLICT: _to_occurrences(conflict_rows)}
        pairs = zip(anomalies[_CONFLICT].first_rows, first_rows, strict=False)
        examples[_CONFLICT] = [f"{format_row_location(row)} (and {format_row_location(first)})" for row, first in pairs]
    kinds = sorted(anomalies, key=lambda kind: anomalies[kind].first_rows[0])
    counts = Counter({kind: anomalies[kind].count for kind in kinds})
    for (label, is_tag), occurrences in uses.items():
        if uses.get(_LabelUse(label, not is_tag), _Occurrences()).count > occurrences.count:
            kind = "a tag that is mostly a phrase label" if is_tag else "a phrase label that is mostly a tag"
        elif occurrences.count == 1:
            kind = "a label that is used once"
        else:
            continue
        counts[kind] += occurrences.count
        examples.setdefault(kind, []).append(f"{format_row_location(occurrences.first_rows[0])} ({label})")
    rows: list[list[TableCell]] = [
        [kind, count, "; ".join(examples[kind][:_MAX_EXAMPLES])] for kind, count in counts.most_common()
    ]
    return Table(["Oddity", "Count", "First places"], rows)
