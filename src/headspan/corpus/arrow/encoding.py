"""From a `Corpus` to an Arrow table."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from arro3.core import Array, Table

from headspan.columns import MISSING, BoolArray, Int32Array, Strings, to_offsets
from headspan.corpus.arrow.arrays import (
    encode_lists,
    encode_numbers,
    encode_strings,
    encode_texts,
    escape_surrogates,
    format_cell,
)
from headspan.corpus.arrow.schema import (
    COLUMNS,
    LAST_LEADING_COLUMN,
    METADATA_KEY,
    StoredColumn,
    StoreMetadata,
)
from headspan.corpus.columns import SentenceColumns, TokenColumns, prefix_column_names
from headspan.corpus.flat import FlatCorpus
from headspan.corpus.sentence import RankedTree
from headspan.trees.writers import format_brackets

if TYPE_CHECKING:
    from headspan.corpus.corpus import Corpus


def to_arrow(corpus: Corpus) -> Table:
    """Convert `corpus` to a table with the columns of the Parquet store.

    Returns:
        A row for each sentence, with a column for each of `corpus.column_names` among those of `schema.COLUMNS`.
    """
    sentences, flat = corpus.sentences, FlatCorpus(corpus)
    tokens = TokenColumns.create_empty(len(corpus)) if corpus.tokens is None else corpus.tokens
    owners = {"sentence": sentences, "token": tokens, "node": corpus.trees}
    arrays = {
        name: _encode_attribute(owners[column.unit], column) for name, column in COLUMNS.items() if column.attribute
    }
    if tokens.deprels is not None and tokens.ud_heads is not None:  # the root of a one-word sentence is [null]
        heads = encode_numbers(tokens.ud_heads, tokens.ud_heads == MISSING)
        has_ud = tokens.count_by_sentence((tokens.deprels.codes != MISSING) | (tokens.ud_heads != MISSING)) > 0
        arrays["ud_heads"] = _encode_partial_lists(heads, tokens.offsets, has_ud)
    arrays |= _encode_ids(sentences) | _encode_words(flat, tokens) | _encode_trees(flat) | _encode_traces(corpus)
    arrays["k_best"] = encode_texts([_format_k_best(ranked) for ranked in sentences.list_values("k_best")])
    arrays["remove_star_leaves"] = encode_numbers(np.full(len(corpus), corpus.remove_star_leaves))

    input_names = name_input_columns(corpus.column_names)
    arrays |= _encode_input_columns(sentences, input_names)
    names = list(COLUMNS)
    insertion_index = names.index(LAST_LEADING_COLUMN) + 1
    names[insertion_index:insertion_index] = input_names
    metadata = {METADATA_KEY: StoreMetadata(corpus.model_name, input_names, corpus.runtime).to_json()}
    return Table.from_pydict({name: arrays[name] for name in names}, metadata=metadata)


def name_input_columns(column_names: Sequence[str]) -> dict[str, str]:
    """Return the input's own `column_names`, each under the name that it has in the table."""
    names = prefix_column_names(column_names, COLUMNS)
    return {escape_surrogates(table_name): name for name, table_name in names.items()}


def _encode_attribute(owner: Any, column: StoredColumn) -> Array:
    """Encode the field `column.attribute` of `owner`, which is one of the three column classes."""
    values = getattr(owner, str(column.attribute))
    is_absent = values is None
    row_count = len(owner) if column.unit == "sentence" else 0
    if column.value_type == "text":
        return encode_texts(owner.list_values(column.attribute))
    if column.value_type == "category":
        values = Strings.repeat(None, row_count) if is_absent else values
        array, is_missing = encode_strings(values), values.codes == MISSING
    else:
        values = np.zeros(row_count, column.value_type) if is_absent else values.astype(column.value_type, copy=False)
        is_missing = np.isnan(values) if column.value_type == "float64" else values == MISSING
        is_missing &= not column.is_required
        array = encode_numbers(values, is_missing)
    if column.unit == "sentence":
        return array
    if is_absent:
        return encode_lists(array, np.zeros(len(owner) + 1, np.int32), np.ones(len(owner), bool))
    return _encode_partial_lists(array, owner.offsets, owner.count_by_sentence(~is_missing) > 0)


def _encode_partial_lists(values: Array, offsets: Int32Array, has_list: BoolArray) -> Array:
    """Divide `values` at `offsets`, dropping those of the rows outside `has_list`, which become null."""
    lengths = np.diff(offsets)
    if lengths[~has_list].any():
        values = values.take(np.flatnonzero(np.repeat(has_list, lengths)))
    return encode_lists(values, to_offsets(lengths * has_list), ~has_list)


def _encode_ids(sentences: SentenceColumns) -> dict[str, Array]:
    ids = sentences.list_ids()
    is_json = np.array([not (value is None or isinstance(value, str)) for value in ids], bool)
    return {"id": encode_texts(list(map(format_cell, ids))), "id_is_json": encode_numbers(is_json)}


def _encode_input_columns(sentences: SentenceColumns, input_names: Mapping[str, str]) -> dict[str, Array]:
    """Encode each column as strings. A row that those would not reproduce is also kept as JSON."""
    rows, names = sentences.list_values("input_columns", {}), list(input_names.values())

    def format_exactly(cells: Mapping[str, Any], is_row: bool) -> str | None:
        is_read_as_row = is_row or any(cells.get(name) is not None for name in names)
        has_only_strings = all(cell is None or isinstance(cell, str) for cell in cells.values())
        is_reproduced = has_only_strings and list(cells) == (names if is_read_as_row else [])
        return None if is_reproduced else format_cell(dict(cells))

    exact_rows = list(map(format_exactly, rows, sentences.list_values("is_row", False)))
    return {"exact_columns": encode_texts(exact_rows)} | {
        table_name: encode_texts([format_cell(cells.get(name)) for cells in rows])
        for table_name, name in input_names.items()
    }


def _encode_words(flat: FlatCorpus, tokens: TokenColumns) -> dict[str, Array]:
    """Encode the words and the text. A sentence without tokens gets those of its clean tree."""
    corpus = flat.corpus
    texts = corpus.sentences.list_values("texts")
    has_text = np.array([text is not None for text in texts], bool)
    for row in np.flatnonzero(~has_text & flat.has_only_leaves).tolist():
        texts[row] = flat.texts[row]
    forms, offsets = flat.words
    return {
        "words": encode_lists(encode_strings(forms), offsets, np.zeros(len(corpus), bool)),
        "text": encode_texts(texts),
        "has_text": encode_numbers(has_text),
        "has_tokens": encode_numbers(tokens.lengths > 0),
    }


def _encode_trees(flat: FlatCorpus) -> dict[str, Array]:
    """Encode the leaves as they are written, and the tags, heads and brackets of the clean trees."""
    written, trees = flat.corpus.trees, flat.corpus.continuous_trees
    is_childless = written.sizes == 1
    leaves = encode_strings(written.words[is_childless])
    offsets = trees.leaf_offsets[trees.offsets]
    tags = encode_strings(trees.view_labels("bare")[trees.is_leaf])
    heads = encode_numbers(flat.governors, flat.governors == MISSING)
    return {
        "leaves": encode_lists(leaves, to_offsets(written.count_by_sentence(is_childless)), written.lengths == 0),
        "tags": encode_lists(tags, offsets, trees.lengths == 0),
        "heads": _encode_partial_lists(heads, flat.words[1], flat.trees.has_heads),
        "tree": encode_texts([text or None for text in format_brackets(trees, "function-tags")]),
    }


def _encode_traces(corpus: Corpus) -> dict[str, Array]:
    """Describe the empty elements, which the columns of the nodes also hold."""
    traces = corpus.traced_trees.list_traces()
    columns = {
        "trace_kinds": encode_strings(traces.kinds),
        "trace_labels": encode_strings(traces.labels),
        "trace_positions": encode_numbers(traces.positions),
        "antecedent_labels": encode_strings(traces.antecedent_labels),
        "antecedent_starts": encode_numbers(traces.antecedent_starts, traces.antecedent_starts == MISSING),
        "antecedent_ends": encode_numbers(traces.antecedent_ends, traces.antecedent_ends == MISSING),
    }
    lists = {
        name: encode_lists(values, traces.offsets, np.zeros(len(corpus), bool)) for name, values in columns.items()
    }
    return lists | {"has_traces": encode_numbers(traces.lengths > 0)}


def _format_k_best(k_best: Sequence[RankedTree] | None) -> str | None:
    entries = [
        {
            "tree": str(tree),
            "score": score,
            "log_probability": log_probability,
            "nodes": [
                (node.label, len(node.children), node.word, node.head_child, node.confidence, node.functions)
                for node in tree.nodes()
            ],
        }
        for tree, log_probability, score in k_best or ()
    ]
    return json.dumps(entries, ensure_ascii=False) if entries else None
