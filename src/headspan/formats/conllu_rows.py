"""The ten columns of CoNLL-U for a whole corpus: the input's cells, and over them what the model predicts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from headspan.caching import cached_property
from headspan.columns import MISSING, BoolArray, Int32Array, RaggedColumns, Strings, take_values, to_offsets
from headspan.corpus.flat import FlatCorpus, index_rows
from headspan.formats.conllu import normalize_cell
from headspan.text.markup import strip_markup
from headspan.trees.conllu import DEPREL, FEATS, FORM, HEAD, ID, LEMMA, MISC, UPOS, XPOS, get_default_relation
from headspan.trees.writers.joining import choose_strings, format_numbers, join_rows

_NO_SPACE = "SpaceAfter=No"
_LAST_ID = re.compile(r"(?:.*-)?([0-9]{1,9})")

InputRows = list[list[str]]
"""The ten cells of each line of an input block that is no comment."""


@dataclass(frozen=True, eq=False)
class ConlluRows(RaggedColumns):
    """One row for each line of a block that is no comment.

    Attributes:
        token_indices: The index of the row's token in the corpus. It is missing for a multiword token, an empty node,
            and the placeholder of a record that has no words.
        cells: The ten columns. Unlike the other fields, they are not selected by indexing.
    """

    token_indices: Int32Array
    cells: list[Strings]

    @cached_property
    def word_rows(self) -> Int32Array:
        """`[token_count]`. The row of each token."""
        return np.flatnonzero(self.token_indices != MISSING).astype(np.int32)

    def overwrite_cells(self, column: int, values: Strings, mask: BoolArray | bool = True) -> None:
        """Write `values`, which is `[token_count]`, into `column` where they are present and `mask` is true."""
        values = values.take(self.token_indices)
        self.cells[column] = values.where((values.codes != MISSING) & mask, self.cells[column])

    def format_lines(self) -> list[str]:
        """Return the lines of each sentence."""
        separators = ["\t"] * MISC + ["\n"]
        return join_rows(list(chain.from_iterable(zip(self.cells, separators, strict=True))), self.offsets)

    def format_texts(self) -> list[str]:
        """Return each sentence's `# text`, in which UD allows only the forms and the spaces between them."""
        last_ids = self.cells[ID].apply(lambda cell: int(match[1]) if (match := _LAST_ID.fullmatch(cell)) else 0, int)
        keys = (self.sentence_indices.astype(np.int64) << 32) + last_ids
        # Neither an empty node nor a part of a multiword token raises the highest id so far.
        is_visible = (last_ids > 0) & (np.diff(np.maximum.accumulate(keys), prepend=0) > 0)
        has_space = is_visible & ~self.cells[MISC].apply(lambda cell: _NO_SPACE in cell.split("|"))
        return join_rows([self.cells[FORM].where(is_visible), choose_strings(has_space, " ")], self.offsets)


def build_rows(flat: FlatCorpus, blocks: Sequence[InputRows], *, phrase_heads: bool, keep_tags: bool) -> ConlluRows:
    """Build the rows of all sentences.

    Args:
        flat: The sentences.
        blocks: The input's rows for each sentence, or none. They must have a syntactic word for each token.
        phrase_heads: Whether the arcs follow the phrases' heads even if a sentence has Universal Dependencies.
        keep_tags: Whether the input's UPOS and XPOS are kept.

    Returns:
        The rows. A block needs a word, so a record that could not be read gets `_`. A blank record has no rows.
    """
    input_counts = np.fromiter(map(len, blocks), np.int32, len(blocks))
    counts = np.where(input_counts, input_counts, np.maximum(flat.tokens.lengths, flat.corpus.sentences.is_failed))
    offsets, is_input = to_offsets(counts), np.repeat(input_counts > 0, counts)
    cells = [Strings.repeat("_", len(is_input))] * (MISC + 1)
    cells[ID] = format_numbers(np.arange(len(is_input)) - np.repeat(offsets[:-1], counts) + 1, str)
    input_indices = index_rows(is_input)
    for column, values in enumerate(zip(*chain.from_iterable(blocks), strict=True)):
        cells[column] = _format_cells(Strings.from_values(values)).take(input_indices).where(is_input, cells[column])

    is_word = cells[ID].apply(str.isdigit)
    rows = ConlluRows(offsets, index_rows(is_word & np.repeat(flat.tokens.lengths > 0, counts)), cells)
    rows.overwrite_cells(FORM, _format_cells(flat.tokens.forms), ~is_input)
    rows.overwrite_cells(MISC, choose_strings(_find_unspaced_tokens(flat), _NO_SPACE, "_"), ~is_input)
    _fill_tags(rows, flat, is_word, is_input & keep_tags)
    _fill_arcs(rows, flat, is_word, phrase_heads)
    for column, layer in (LEMMA, flat.get_layer("lemmas")), (FEATS, flat.get_layer("features")):
        is_blank = rows.count_by_sentence(is_word & cells[column].apply("_".__ne__)) == 0
        rows.overwrite_cells(column, _format_cells(layer), np.repeat(is_blank, counts))
    return rows


def format_heads(governors: Int32Array) -> Strings:
    """Return the HEAD cell of each of `governors`, which is `MISSING` for a root."""
    return format_numbers(governors + 1, str)


def _format_cells(column: Strings) -> Strings:
    return column.map(lambda text: normalize_cell(text) or "_")


def _find_unspaced_tokens(flat: FlatCorpus) -> BoolArray:
    """Return `[token_count]`: whether the next token of the sentence follows at once, or after markup."""
    tokens = flat.tokens
    is_unspaced = np.zeros(len(tokens.forms), bool)
    is_unspaced[:-1] = (tokens.start_chars[1:] <= tokens.end_chars[:-1]) & (np.diff(tokens.sentence_indices) == 0)
    for index, text in enumerate(flat.texts):
        if "\x1b" in text or "*" in text:
            first, last, start_char = tokens.offsets[index], tokens.offsets[index + 1] - 1, flat.start_chars[index]
            ends, starts = tokens.end_chars[first:last], tokens.start_chars[first + 1 : last + 1]
            gaps = map(slice, ends - start_char, starts - start_char)
            is_unspaced[first:last] = [not strip_markup(text[gap]).strip("*") for gap in gaps]
    return is_unspaced


def _fill_tags(rows: ConlluRows, flat: FlatCorpus, is_word: BoolArray, keeps_input: BoolArray) -> None:
    upos, tags = flat.get_layer("upos"), flat.tags
    has_upos = rows.cells[UPOS].apply("_".__ne__)
    rows.cells[UPOS] = rows.cells[UPOS].where(has_upos | ~is_word, Strings.repeat("X", len(is_word)))
    rows.overwrite_cells(UPOS, _format_cells(upos.where(upos.apply(bool))), ~(keeps_input & has_upos))
    rows.overwrite_cells(XPOS, _format_cells(tags.map(lambda tag: "_".join(tag.split()))), ~keeps_input)


def _fill_arcs(rows: ConlluRows, flat: FlatCorpus, is_word: BoolArray, phrase_heads: bool) -> None:
    """An unlabelled arc is `dep`, unless the input labels the same arc. Without a parse, all depend on word 1."""
    tokens, cells, relations = flat.tokens, rows.cells, flat.get_layer("deprels")
    has_ud = (relations.codes != MISSING) & (not phrase_heads)
    flat_arcs = np.where(np.arange(len(has_ud)) == tokens.offsets[tokens.sentence_indices], MISSING, 0)
    governors = np.where(np.repeat(flat.trees.has_heads, tokens.lengths), flat.governors, flat_arcs)
    governors = take_values(np.where(has_ud, flat.ud_heads, governors), rows.token_indices)
    heads = format_heads(governors)
    keeps_label = ~is_word | (cells[DEPREL].apply("_".__ne__) & (cells[HEAD].to_array() == heads.to_array()))
    defaults = choose_strings(governors == MISSING, get_default_relation(None), get_default_relation(0))
    cells[HEAD], cells[DEPREL] = heads.where(is_word, cells[HEAD]), cells[DEPREL].where(keeps_label, defaults)
    rows.overwrite_cells(DEPREL, _format_cells(relations.where(has_ud)))
