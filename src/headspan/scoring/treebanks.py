"""Reading two treebanks and pairing their trees, to score one against the other."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headspan.columns import BoolArray, Int32Array, Strings, to_offsets
from headspan.errors import FileError, UsageError, format_location
from headspan.files import DEFAULT_ENCODING, PathName, Sources
from headspan.scoring.brackets import FlatTrees
from headspan.scoring.counting import compare_trees
from headspan.scoring.matching import find_different_sentences, list_sentence_keys
from headspan.scoring.parameters import DEFAULT_PARAMETERS, Parameters, load_parameters
from headspan.scoring.results import Score, format_preview
from headspan.scoring.traces import check_gold_traces
from headspan.scoring.units import find_units
from headspan.trees.labels import GROUP_PREFIX
from headspan.trees.traces import TraceColumns

if TYPE_CHECKING:
    from headspan.corpus import Corpus
    from headspan.formats import ReadOptions

logger = logging.getLogger(__name__)


class _Slots(NamedTuple):
    """The rows of one side's files that may stand for a sentence: trees, failed sentences and blank lines."""

    trees: FlatTrees
    files: Strings
    lines: Int32Array
    is_blank: BoolArray
    traces: TraceColumns | None

    @property
    def has_words(self) -> BoolArray:
        return self.trees.words.lengths > 0

    def select(self, mask: BoolArray) -> _Slots:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, rows: NDArray[np.intp]) -> _Slots:
        traces = None if self.traces is None else self.traces[rows]
        return _Slots(self.trees[rows], self.files[rows], self.lines[rows], self.is_blank[rows], traces)


def score_files(
    gold: Sources,
    test: Sources,
    parameters: Parameters | PathName = DEFAULT_PARAMETERS,
    *,
    align: bool = False,
    marks: str | None = None,
    encoding: str = DEFAULT_ENCODING,
    remove_star_leaves: bool = False,
    keep_function_tags: bool = False,
    traces: bool = False,
) -> Score:
    """Score the test trees against the gold trees. Both are cleaned first, and crossing branches are kept.

    Args:
        gold: Files, directories or globs with treebanks or stored parses.
        test: The same, with a parser's trees. A blank line or a tree without words is a sentence that was not parsed.
        parameters: What counts. It may be the name of a parameter set, or a parameter file.
        align: Whether trees are paired by their text, and not by their order.
        marks: The punctuation marks for punctuation-conditioned F1: `english`, `all`, or space-separated forms.
        encoding: The encoding of all the files.
        remove_star_leaves: Whether leaves that start with `*` are empty elements, as in Keyaki.
        keep_function_tags: Whether function tags are part of the labels that must match.
        traces: Whether to score empty elements and their antecedents too.

    Returns:
        The score over all gold trees that have words.

    Raises:
        FileError: If a file cannot be read or has a malformed tree.
        UsageError: If the trees of the two sides cannot be paired, or `traces` is combined with `align` or with gold
            trees that have no empty elements.
    """
    from headspan.formats import ReadOptions  # the drop-in scorers start faster without the readers

    if traces and align:
        raise UsageError("--traces compares positions among the same words, so it can't be combined with --align")
    if not isinstance(parameters, Parameters):
        parameters = load_parameters(parameters, encoding=encoding)
    options = ReadOptions(encoding=encoding, remove_star_leaves=remove_star_leaves)
    gold_slots = _read_slots(gold, "gold", options, keep_function_tags, traces)
    if not gold_slots.has_words.any():
        file = gold_slots.files.get_value(-1) if len(gold_slots.files) else None
        raise FileError(file or "gold", None, "the file holds no trees")
    test_slots = _read_slots(test, "test", options, keep_function_tags, traces)

    score, gold_trees = Score.start(parameters, marks), gold_slots.select(gold_slots.has_words)
    if align:
        _add_aligned(score, gold_trees, test_slots.select(test_slots.has_words).trees)
    else:
        paired = _pair_in_order(gold_trees, gold_slots.has_words[~gold_slots.is_blank], test_slots, parameters)
        trace_pair = None
        if gold_trees.traces is not None and paired.traces is not None:
            trace_pair = check_gold_traces(gold_trees.traces), paired.traces
            if not len(paired.traces.kinds):
                logger.warning("the test trees have no empty elements; `parse` writes them only with --traces")
        score.add_batch(gold_trees.trees, paired.trees, gold_trees.files, gold_trees.lines, traces=trace_pair)
    if score.all.other_words == score.all.sentences:
        raise UsageError(f"no test tree has its gold tree's words; {score.problems[0]}")
    return score


def flatten_corpus(corpus: Corpus, *, keep_function_tags: bool) -> FlatTrees:
    """Return the clean trees of `corpus` as they are scored, with their crossing branches."""
    trees = corpus.cleaned_trees
    return FlatTrees.from_columns(trees, trees.view_labels("function-tags" if keep_function_tags else "bare"))


def _read_slots(sources: Sources, side: str, options: ReadOptions, keep_function_tags: bool, traces: bool) -> _Slots:
    from headspan.corpus import Corpus
    from headspan.formats import open_corpus

    reader = open_corpus(
        sources,
        options,
        tree_view="cleaned" if side == "gold" else "as-written",  # a test tree without words needs no warning here
        on_error="raise",
        keep_blank_lines=True,
        keep_origins=False,
    )
    parts = []
    for corpus in chain([Corpus.from_trees([])], reader):
        sentences, trees = corpus.sentences, flatten_corpus(corpus, keep_function_tags=keep_function_tags)
        is_blank = (corpus.trees.lengths == 0) & ~sentences.is_failed
        trace_columns = corpus.traced_trees.list_traces() if traces else None
        slots = _Slots(trees, sentences.files, sentences.lines, is_blank, trace_columns)
        parts.append(slots.select(sentences.numbers > 0))  # the number 0 is the placeholder of an empty file
    trees = FlatTrees.concatenate([part.trees for part in parts])
    if trees.brackets.labels.apply(lambda label: label.startswith(GROUP_PREFIX)).any():
        logger.warning("the %s trees are binarized, and their @X nodes count; `headspan debinarize` removes them", side)
    return _Slots(
        trees,
        Strings.concatenate([part.files for part in parts]),
        np.concatenate([part.lines for part in parts]),
        np.concatenate([part.is_blank for part in parts]),
        TraceColumns.concatenate([part.traces for part in parts if part.traces is not None]) if traces else None,
    )


def _add_aligned(score: Score, gold: _Slots, test: FlatTrees) -> None:
    """Score each unit of sentences as one sentence. A gold sentence whose text test lacks was not parsed."""
    units = list(find_units(*([*map(side.words.get_forms, range(len(side)))] for side in (gold.trees, test))))
    if extra_unit := next((unit for unit in units if not unit.gold), None):
        preview = format_preview(test.words.get_forms(extra_unit.test.start))
        raise UsageError(f"gold lacks the text of test's tree {extra_unit.test.start + 1:,}: {preview}")
    gold_offsets = to_offsets([len(unit.gold) for unit in units])
    warning = "this sentence is scored, though test spells it differently"
    score.add_batch(
        gold.trees.join_sentences(gold_offsets),
        test.join_sentences(to_offsets([len(unit.test) for unit in units])),
        gold.files[gold_offsets[:-1]],
        gold.lines[gold_offsets[:-1]],
        align=np.array([unit.text != "different" for unit in units]),
        extra_warnings={index: warning for index, unit in enumerate(units) if unit.text == "similar"},
    )


def _pair_in_order(gold: _Slots, gold_has_words: BoolArray, test: _Slots, parameters: Parameters) -> _Slots:
    """Return the test sentence for each gold tree.

    Args:
        gold: The gold trees that have words.
        gold_has_words: Whether each written gold tree has words. Test may have a slot for one that has none.
        test: All slots of the test files.
        parameters: What counts.
    """
    candidates = list(_find_pairings(test, len(gold.trees)))
    if not gold_has_words.all():
        candidates += (rows[gold_has_words] for rows in _find_pairings(test, len(gold_has_words)))
    for rows in candidates:
        paired = test if len(rows) == len(test.trees) else test.take(rows)
        if not _is_misaligned(gold.trees, paired.trees, parameters):
            return paired
    raise UsageError(_describe_mismatch(gold, test.trees[test.has_words]))


def _find_pairings(test: _Slots, count: int) -> Iterator[NDArray[np.intp]]:
    """Yield each selection of `count` slots that may be the sentences. A failure is `(())` or a blank line."""
    non_blank = np.flatnonzero(~test.is_blank)
    end = min(len(test.is_blank), max(count, non_blank.max(initial=-1) + 1))  # without extra trailing blank lines
    yield from (rows for rows in (np.flatnonzero(test.has_words), non_blank, np.arange(end)) if len(rows) == count)


def _is_misaligned(gold: FlatTrees, test: FlatTrees, parameters: Parameters) -> bool:
    """Return whether some test tree has the words of a gold tree other than the one that it is paired with."""
    rows = np.flatnonzero(find_different_sentences(gold.words, test.words) & (test.words.lengths > 0))
    if not len(rows):
        return False
    gold_keys, test_keys = list_sentence_keys(gold.words, test.words[rows])
    rows = rows[np.fromiter(map(set(gold_keys).__contains__, test_keys), bool)]
    return bool(compare_trees(gold[rows], test[rows], parameters).warnings)


def _describe_mismatch(gold: _Slots, test: FlatTrees) -> str:
    counts = f"gold has {len(gold.trees):,} trees and test has {len(test):,}"
    message = f"the files don't line up, except perhaps with --align: {counts}"
    count = min(len(gold.trees), len(test))
    row = int(np.append(find_different_sentences(gold.trees.words[:count], test.words[:count]), True).argmax())
    if row == len(gold.trees):
        return message
    return f"{message}; they first differ at {format_location(gold.files.get_value(row) or '', int(gold.lines[row]))}"
