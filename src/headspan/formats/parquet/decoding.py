"""From an Arrow table to a `Corpus`. Everything that a kernel relies on is checked, as kernels check no bounds."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
from arro3.core import Array, DataType, Table, list_flatten, list_offsets

from headspan.columns import MISSING, BoolArray, Int32Array, ObjectArray, Strings, to_object_array, to_offsets
from headspan.corpus.arrow.arrays import decode_cells, decode_numbers, decode_strings, decode_texts, format_cell
from headspan.corpus.arrow.schema import COLUMNS, StoreMetadata, select_columns
from headspan.corpus.columns import SentenceColumns, TokenColumns
from headspan.corpus.corpus import Corpus
from headspan.corpus.sentence import RankedTree
from headspan.kernels import lazy_kernel
from headspan.trees import Tree, TreeColumns
from headspan.trees.labels import EMPTY_TAG

_MISSING_VALUES = {"bool": False, "int32": MISSING, "int64": MISSING, "float64": np.nan}


def from_arrow(table: Table, metadata: StoreMetadata, layers: Collection[str] | None = None) -> Corpus:
    """Convert a table with the columns of the Parquet store.

    Args:
        table: Has the columns of `select_columns(layers)`, except those that are not required.
        metadata: The model's name and the names of the input's own columns.
        layers: The layers to convert, or None for all. Without `tokens`, a parsed sentence's tokens are its leaves,
            and have no character offsets.

    Returns:
        The corpus.

    Raises:
        ValueError: If a required column is absent, or the columns are inconsistent.
    """
    decoder = _TableDecoder(table, layers)
    leaves: Strings = decoder.decode_elements("leaves")
    trees = _decode_trees(decoder, leaves)
    sentences = decoder.decode_attributes("sentence")
    if "id" in decoder.names:
        sentences |= {"ids": _decode_ids(decoder), "input_columns": _decode_input_columns(decoder, metadata)}
    if (texts := decoder.decode_column("text")) is not None and (has_text := decoder.decode_flags("has_text")).any():
        sentences["texts"] = np.where(has_text, texts, np.array(None))
    if (k_best := decoder.decode_column("k_best")) is not None:
        sentences["k_best"] = to_object_array(text and _parse_k_best(text) for text in k_best)
    return Corpus(
        SentenceColumns(**sentences),
        trees,
        _decode_tokens(decoder, trees, leaves),
        tuple(metadata.input_names.values()),
        metadata.model_name,
        bool(decoder.decode_flags("remove_star_leaves").any()),
        metadata.runtime,
    )


class _TableDecoder:
    """Decodes the columns of `table` that `layers` need, by their entries in `COLUMNS`."""

    def __init__(self, table: Table, layers: Collection[str] | None) -> None:
        self.table, self.names = table, select_columns(layers)
        self._present_names = set(table.column_names).intersection(self.names)
        for name in self.names:
            if COLUMNS[name].is_required and name not in self._present_names:
                raise InvalidColumnError(f"the column {name!r} is absent")

    def decode_attributes(self, unit: str, lengths: Int32Array | None = None) -> dict[str, Any]:
        """Return the fields of the column class whose rows are `unit`s, of which each sentence has `lengths`."""
        columns = {name: COLUMNS[name] for name in self.names}
        return {
            column.attribute: self.decode_column(name, lengths)
            for name, column in columns.items()
            if column.attribute and column.unit == unit
        }

    def decode_flags(self, name: str) -> BoolArray:
        """Return a boolean column, which is false throughout if it is absent."""
        flags: BoolArray | None = self.decode_column(name)
        return np.zeros(len(self.table), bool) if flags is None else flags

    def decode_column(self, name: str, lengths: Int32Array | None = None) -> Any:
        """Return a column, or None if it is optional and has no values. Lists, of `lengths`, are joined end to end."""
        column = COLUMNS[name]
        if name not in self._present_names:
            return None
        array = self.table[name].combine_chunks()
        if _is_all_null(array) and not column.is_required:
            return None
        if lengths is None:
            values = self._decode_values(name, array)
            return None if column.value_type == "bool" and not (column.is_required or values.any()) else values
        actual_lengths = self.get_lengths(name)
        is_omitted = (actual_lengths == 0) & (lengths > 0) & (not column.is_required)
        _check_rows((actual_lengths == lengths) | is_omitted, f"{name!r} does not have a value for each {column.unit}")
        values = self.decode_elements(name)
        return (
            _scatter_values(values, np.repeat(~is_omitted, lengths), column.value_type) if is_omitted.any() else values
        )

    def get_lengths(self, name: str) -> Int32Array:
        """Return `[row_count]`, the length of each list of a column. That of a null is 0."""
        return np.diff(list_offsets(self._get_lists(name)).to_numpy()).astype(np.int32, copy=False)

    def decode_elements(self, name: str) -> Any:
        """Return the elements of all the lists of a column."""
        return self._decode_values(name, list_flatten(self._get_lists(name)))

    def _get_lists(self, name: str) -> Array:
        array = self.table[name].combine_chunks()
        if _is_all_null(array):  # pandas saves such a column without its type
            return Array([None] * len(array), DataType.int32()).cast(DataType.list(DataType.int32()))
        if not (DataType.is_list(array.type) or DataType.is_large_list(array.type)):
            raise InvalidColumnError(f"the column {name!r} does not hold lists")
        return array

    def _decode_values(self, name: str, array: Array) -> Any:
        column = COLUMNS[name]
        has_nulls = len(array) > 0 and (array.null_count > 0 or DataType.is_null(array.type))
        if column.is_required and has_nulls and column.unit != "leaf":
            raise InvalidColumnError(f"the column {name!r} has a null where a value is required")
        if column.value_type == "text":
            return to_object_array(decode_texts(array))
        if column.value_type == "category":
            return decode_strings(array)
        return decode_numbers(array, column.value_type, _MISSING_VALUES[column.value_type])


def _is_all_null(array: Array) -> bool:
    return array.null_count == len(array) or DataType.is_null(array.type)


def _scatter_values(values: Any, mask: BoolArray, value_type: str) -> Any:
    """Return a column of `len(mask)` rows that has `values` in the rows of `mask`, and is missing in the others."""
    if isinstance(values, Strings):
        return Strings(_scatter_values(values.codes, mask, "int32"), values.vocabulary)
    column = np.full(len(mask), _MISSING_VALUES[value_type], value_type)
    column[mask] = values
    return column


def _check_rows(is_valid: BoolArray, message: str) -> None:
    if not is_valid.all():
        raise InconsistentRowError(int(is_valid.argmin()), message)


class InvalidColumnError(ValueError):
    """A column of a valid Parquet file does not have the type or the values that a store needs."""


class InconsistentRowError(ValueError):
    """The cells of the row at `row_index` contradict each other."""

    def __init__(self, row_index: int, message: str) -> None:
        super().__init__(message)
        self.row_index = row_index


def _decode_trees(decoder: _TableDecoder, leaves: Strings) -> TreeColumns:
    lengths = decoder.get_lengths("node_sizes")
    offsets, columns = to_offsets(lengths), decoder.decode_attributes("node", lengths)
    leaf_offsets = to_offsets(decoder.get_lengths("leaves"))
    leaf_codes, codes = np.append(leaves.codes, np.int32(MISSING)), np.empty(offsets[-1], np.int32)
    scratch = np.zeros((2, lengths.max(initial=0) + 1), np.int32)
    row_index = _attach_leaves(columns["sizes"], offsets, leaf_codes, leaf_offsets, codes, scratch[0], scratch[1])
    if row_index != MISSING:
        raise InconsistentRowError(row_index, "'node_sizes' is not a tree with a leaf for each of 'leaves'")
    trees = TreeColumns(offsets, words=Strings(codes, leaves.vocabulary), **columns)
    if trees.positions is not None:
        counts = trees.count_by_sentence(trees.is_leaf & (trees.positions >= 0))
        is_complete = (counts == 0) | (counts == trees.leaf_counts)
        has_no_others = counts == trees.count_by_sentence(trees.positions != MISSING)
        _check_rows(is_complete & has_no_others, "'node_positions' does not have a position for exactly the leaves")
    return trees


@lazy_kernel
def _attach_leaves(
    sizes: Int32Array,
    offsets: Int32Array,
    leaf_codes: Int32Array,
    leaf_offsets: Int32Array,
    codes: Int32Array,
    end_counts: Int32Array,
    ancestor_ends: Int32Array,
) -> int:
    """Write the word of each node to `codes`. Return the first row whose `sizes` are not a tree, or `MISSING`.

    `leaf_codes` has one spare element. `end_counts` and `ancestor_ends` are zeros, one more than a tree has nodes.
    Counting the subtrees that end at each node gives its depth without a branch that the CPU could mispredict.
    """
    for row in range(len(offsets) - 1):
        root, leaf, leaf_end, depth = offsets[row], leaf_offsets[row], leaf_offsets[row + 1], 0
        node_count = ancestor_ends[0] = offsets[row + 1] - root
        for node in range(node_count):
            depth -= end_counts[node]
            end_counts[node], size = 0, sizes[root + node]
            if size < 1 or size > ancestor_ends[depth] - node or leaf > leaf_end:
                return row
            depth += 1
            ancestor_ends[depth] = node + size
            end_counts[node + size] += 1
            codes[root + node] = leaf_codes[leaf] | ((size == 1) - 1)  # all bits are set in `MISSING`
            leaf += size == 1
        end_counts[node_count] = 0
        if leaf != leaf_end or (node_count > 0 and sizes[root] != node_count):
            return row
    return MISSING


def _decode_tokens(decoder: _TableDecoder, trees: TreeColumns, leaves: Strings) -> TokenColumns | None:
    if not (has_tokens := decoder.decode_flags("has_tokens")).any():
        return None
    forms, lengths = leaves, decoder.get_lengths("leaves")
    if (has_traces := decoder.decode_flags("has_traces") & has_tokens).any():
        is_trace = trees.is_leaf & trees.labels.apply(EMPTY_TAG.__eq__) & np.repeat(has_traces, trees.lengths)
        forms, lengths = forms[~is_trace[trees.sizes == 1]], lengths - trees.count_by_sentence(is_trace)
    if "words" in decoder.names:  # otherwise cleaning must still know how many tokens each sentence has
        is_aligned = ~has_tokens | (trees.lengths == 0) | (lengths == decoder.get_lengths("words"))
        _check_rows(is_aligned, "'words' does not have a value for each leaf")
        forms, lengths = decoder.decode_elements("words"), decoder.get_lengths("words")
    heads = decoder.decode_column("heads", lengths)  # unlike the other columns of tokens, it covers a treebank's words
    if lengths[~has_tokens].any():
        is_token, lengths = np.repeat(has_tokens, lengths), lengths * has_tokens
        forms, heads = forms[is_token], None if heads is None else heads[is_token]
    no_offsets = np.broadcast_to(np.int64(MISSING), len(forms))
    columns: dict[str, Any] = {"start_chars": no_offsets, "end_chars": no_offsets, "heads": heads}
    columns |= decoder.decode_attributes("token", lengths)
    if columns.get("deprels") is not None and columns.get("ud_heads") is None:
        raise InvalidColumnError("the column 'deprels' has values, but 'ud_heads' has none")
    tokens = TokenColumns(to_offsets(lengths), forms, **columns)
    for name, column in ("heads", heads), ("ud_heads", tokens.ud_heads):
        if column is not None:
            is_outside = (column < MISSING) | (column >= np.repeat(lengths, lengths))
            _check_rows(tokens.count_by_sentence(is_outside) == 0, f"{name!r} has an index outside the sentence")
    if heads is not None:
        _check_rows(tokens.count_by_sentence(_find_cycles(tokens, heads)) == 0, "'heads' has a cycle")
    return tokens


def _find_cycles(tokens: TokenColumns, heads: Int32Array) -> BoolArray:
    """Return `[token_count]`: whether the chain of `heads` from each token never reaches a root."""
    ancestors = np.where(heads == MISSING, np.arange(len(heads)), heads + tokens.offsets[tokens.sentence_indices])
    for _ in range(int(tokens.lengths.max()).bit_length()):
        ancestors = ancestors[ancestors]
    return np.not_equal(heads[ancestors], MISSING)


def _decode_ids(decoder: _TableDecoder) -> ObjectArray | None:
    ids: ObjectArray | None = decoder.decode_column("id")
    if ids is not None and (is_json := decoder.decode_flags("id_is_json") & ids.astype(bool)).any():
        try:
            values = json.loads(f"[{','.join(ids[is_json])}]")
        except ValueError:
            values = []
        ids[is_json] = to_object_array(values if len(values) == is_json.sum() else map(_parse_id, ids[is_json]))
    return ids


def _parse_id(text: str) -> object:
    """Return the value of the JSON `text`, or `text` itself if the user has replaced the id with a name."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _decode_input_columns(decoder: _TableDecoder, metadata: StoreMetadata) -> ObjectArray | None:
    table = decoder.table
    names = {table_name: name for table_name, name in metadata.input_names.items() if table_name in table.column_names}
    exact_rows = decoder.decode_column("exact_columns")
    if not names and exact_rows is None:
        return None
    rows = np.full(len(table), None, object)
    if names:
        cells = zip(*(decode_cells(table[name].combine_chunks()) for name in names), strict=True)
        keys = list(zip(cells, decoder.decode_flags("is_row").tolist(), strict=True))
        mappings = {  # the sentences of one row share a mapping
            (values, is_row): dict(zip(names.values(), values, strict=True))
            for values, is_row in set(keys)
            if is_row or any(value is not None for value in values)
        }
        rows = to_object_array(map(mappings.get, keys))
    if exact_rows is not None:
        for index in np.flatnonzero(exact_rows).tolist():
            if not isinstance(cells := json.loads(exact_rows[index]), dict):
                raise InconsistentRowError(index, "'exact_columns' is not a JSON object")
            string_cells = (rows[index] or {}).items()
            edited = {name: cell for name, cell in string_cells if cell != format_cell(cells.get(name))}
            rows[index] = cells | edited or None
    return rows


def _parse_k_best(text: str) -> tuple[RankedTree, ...]:
    def build_tree(nodes: list[Any]) -> Tree:
        stack: list[Tree] = []
        for label, child_count, word, head_child, confidence, functions in reversed(nodes):
            children = [stack.pop() for _ in range(child_count)]
            stack.append(Tree(label, children, word, head_child, confidence, tuple(functions)))
        return stack[0]

    try:
        return tuple(
            RankedTree(build_tree(entry["nodes"]), entry["log_probability"], entry.get("score"))
            for entry in json.loads(text)
        )
    except (LookupError, TypeError, ValueError):
        raise InvalidColumnError("the column 'k_best' has a value that is not a JSON list of ranked trees") from None
