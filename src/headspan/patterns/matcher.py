"""Running a program over many trees: the kernel matches nodes, and Python tests each distinct string that it meets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from headspan.columns import MISSING, FloatArray, Int32Array
from headspan.patterns.errors import RunawayError
from headspan.patterns.interpreter import (
    BASE_STEPS,
    DEFERRED,
    NO_VALUE,
    REQUEST_COUNT,
    RUNAWAY,
    STEPS_PER_NODE,
    LookupTable,
    MatchBuffers,
    Workspace,
    match_sentences,
)
from headspan.patterns.program import START_ROW, Program
from headspan.patterns.search_space import NodeArrays, SearchSpace

# Each round takes more sentences than the last, so that the common words are known before most sentences are tried.
_FIRST_ROUND_SIZE, _ROUND_GROWTH = 256, 4
_MIN_CAPACITY = 64
_PASSED = NO_VALUE + 1


class MatchArrays(NamedTuple):
    """The result of a search.

    Attributes:
        counts: `[sentence_count]`. The number of matches in each sentence.
        nodes: `[match_count, 1 + name_count]`. Each match's first node and its named nodes, or `MISSING`, in order.
        confidences: `[match_count]`. The confidence of each match, or NaN.
    """

    counts: Int32Array
    nodes: Int32Array
    confidences: FloatArray


def run_program(
    program: Program,
    space: SearchSpace,
    nodes: NodeArrays,
    *,
    column_count: int,
    is_distinct: bool,
    min_confidence: float,
) -> MatchArrays:
    """Find all matches of `program` in `space`.

    Args:
        program: The compiled pattern.
        space: The trees.
        nodes: Their arrays, with the heads and confidences that this search needs.
        column_count: How many registers to store for each match. With 0, matches are only counted.
        is_distinct: Whether a node has only its first match.
        min_confidence: The confidence below which a match is left out.

    Raises:
        RunawayError: The pattern needs too many steps on a tree, or a regular expression too much time on a word.
    """
    strings, workspace = _StringEvaluator(program, space), _create_workspace(program, nodes)
    counts, queue = np.zeros(len(space.trees), np.int32), np.arange(len(space.trees), dtype=np.int32)
    node_chunks, confidence_chunks = [np.empty((0, column_count), np.int32)], [np.empty(0)]
    round_size, capacity = _FIRST_ROUND_SIZE, (_MIN_CAPACITY + 8 * len(queue)) * bool(column_count)
    while len(queue):
        sentences, rest = queue[:round_size], queue[round_size:]
        output = MatchBuffers(counts, np.empty((capacity, column_count), np.int32), np.empty(capacity))
        arguments = (
            program.instructions,
            program.starts_at_root,
            program.child_row,
            strings.table,
            workspace,
            output,
            is_distinct,
            float(min_confidence),
        )
        stored_count = match_sentences(nodes.codes, nodes, sentences, *arguments)
        node_chunks.append(output.nodes[:stored_count].copy())
        confidence_chunks.append(output.confidences[:stored_count].copy())
        for index in sentences[counts[sentences] == RUNAWAY][:1]:
            raise RunawayError(space.format_error(index, _describe_runaway(space, index)))
        deferred = sentences[counts[sentences] == DEFERRED]
        if not strings.answer_requests() and len(deferred):
            capacity *= _ROUND_GROWTH
        queue, round_size = np.concatenate([deferred, rest]), round_size * _ROUND_GROWTH

    return _sort_matches(counts, node_chunks, [np.where(part == np.inf, np.nan, part) for part in confidence_chunks])


def merge_matches(results: Sequence[MatchArrays]) -> MatchArrays:
    """Merge the `results` of several searches of the same trees. At one node, an earlier result comes first."""
    counts, nodes, confidences = zip(*results, strict=True)
    return results[0] if len(results) == 1 else _sort_matches(np.sum(counts, 0, np.int32), nodes, confidences)


def _sort_matches(counts: Int32Array, nodes: Sequence[Int32Array], confidences: Sequence[FloatArray]) -> MatchArrays:
    all_nodes = np.concatenate(nodes)
    order = np.argsort(all_nodes[:, :1].ravel(), kind="stable")
    return MatchArrays(counts, all_nodes[order], np.concatenate(confidences)[order])


class _StringEvaluator:
    """Fills a `LookupTable`. Words are many, so a regular expression is tried on one only when it is requested."""

    def __init__(self, program: Program, space: SearchSpace) -> None:
        self._functions, self._space = program.functions, space
        self._values: defaultdict[str | bool | None, int] = defaultdict(count(_PASSED + 1).__next__)
        self._values |= {None: NO_VALUE, False: NO_VALUE, True: _PASSED}
        values = np.zeros((1 + len(program.functions), space.string_count), np.int32)
        self.table = LookupTable(values, np.empty(values.size, np.int64), np.zeros(2, np.int64))
        labels, words = range(space.nodes.first_word_code), range(space.nodes.first_word_code, space.string_count)
        for row in program.functions:
            values[row, : words.start] = self._evaluate_strings(row, labels, space.labels.vocabulary)
        for row, description in program.literal_rows.items():
            values[row, words.start :] = self._values[description.negated]
            word_codes = space.find_words_by_prefix(cast(frozenset[str], description.text))
            values[row, word_codes] = self._evaluate_strings(row, word_codes, space.list_words(word_codes))
        for row in set(program.word_start_rows) - {MISSING, *program.literal_rows}:  # every word would request these
            values[row, words.start :] = self._evaluate_strings(row, words, space.list_words(words))
        for rows, codes in (
            (program.start_rows, slice(words.start)),
            (program.word_start_rows, slice(words.start, None)),
        ):
            values[START_ROW, codes] = _PASSED if MISSING in rows else values[rows, codes].max(0, initial=NO_VALUE)

    def answer_requests(self) -> bool:
        """Compute the entries that the kernel has requested, and return whether there were any."""
        values, requests, counters = self.table
        if not counters[REQUEST_COUNT]:
            return False
        rows, codes = np.divmod(requests[: counters[REQUEST_COUNT]], values.shape[1])
        for row in np.unique(rows).tolist():
            row_codes = codes[rows == row].tolist()
            values[row, row_codes] = self._evaluate_strings(row, row_codes, self._space.list_words(row_codes))
        counters[REQUEST_COUNT] = 0
        return True

    def _evaluate_strings(self, row: int, codes: Sequence[int], strings: Iterable[str]) -> Int32Array:
        space, values = self._space, list[int]()
        try:
            values += map(self._values.__getitem__, map(self._functions[row], strings))
        except RunawayError as error:
            node = int(np.argmax(space.nodes.codes == codes[len(values)]))
            raise RunawayError(space.format_error(space.get_sentence_index(node), str(error))) from None
        return np.array(values, np.int32)


def _create_workspace(program: Program, nodes: NodeArrays) -> Workspace:
    instruction_count, max_tree_size = len(program.instructions), int(np.diff(nodes.offsets).max(initial=0))
    # Beyond the step limit no candidates are listed, which bounds their stack even for a very long pattern.
    max_candidates = min(instruction_count * max_tree_size, BASE_STEPS + (STEPS_PER_NODE + 1) * max_tree_size)
    return Workspace(
        registers=np.full(program.register_count, MISSING, np.int32),
        choices=np.empty(instruction_count, np.int32),
        cursors=np.empty(instruction_count, np.int64),
        tops=np.zeros(instruction_count + 1, np.int64),
        candidates=np.empty(max_candidates + 1, np.int32),
        links=np.empty(2 * max_tree_size + 2, np.int32),
        is_visited=np.zeros(max_tree_size, np.int32),
    )


def _describe_runaway(space: SearchSpace, index: int) -> str:
    steps = BASE_STEPS + STEPS_PER_NODE * int(space.nodes.offsets[index + 1] - space.nodes.offsets[index])
    return (
        f"the pattern was stopped after {steps:,} steps on a tree of {space.trees.leaf_counts[index]:,} words; "
        "each loose condition, such as << __, multiplies the ways to match, so make some stricter"
    )
