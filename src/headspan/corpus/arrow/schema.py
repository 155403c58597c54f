"""The columns of a stored corpus: their names, their types, and the layers that need them."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, Self

FORMAT_VERSION = 1
METADATA_KEY = "headspan"

ValueType = Literal["category", "text", "bool", "int32", "int64", "float64"]
"""A `category` is a string that the corpus holds in `Strings`, and a `text` one that it holds as an object."""


class StoredColumn(NamedTuple):
    """A column of the table.

    Attributes:
        value_type: The type of a cell, or of an element if `unit` makes the cells lists.
        unit: What there is a value for. All but `sentence` make a list for each sentence.
        layers: The layers that need the column, separated by spaces. `all` is a read without a selection of layers.
        attribute: The field of `SentenceColumns`, `TokenColumns` or `TreeColumns` that the column stores unchanged.
            Without one, `to_arrow` and `from_arrow` have code for the column.
        is_required: Whether the column must exist and have no nulls.
    """

    value_type: ValueType
    unit: Literal["sentence", "token", "node", "leaf", "trace"]
    layers: str
    attribute: str | None = None
    is_required: bool = False


# A column without layers is derived from the others for the users of other programs, and is never read.
COLUMNS = {
    "file": StoredColumn("category", "sentence", "trees", "files", is_required=True),
    "id": StoredColumn("text", "sentence", "origins"),
    "sentence": StoredColumn("int32", "sentence", "trees", "numbers", is_required=True),
    "text": StoredColumn("text", "sentence", "origins tokens"),
    "words": StoredColumn("category", "token", "tokens", is_required=True),
    "tags": StoredColumn("category", "token", ""),
    "heads": StoredColumn("int32", "token", "tokens"),
    "upos": StoredColumn("category", "token", "tokens", "upos"),
    "ud_heads": StoredColumn("int32", "token", "tokens", "ud_heads"),
    "deprels": StoredColumn("category", "token", "tokens", "deprels"),
    "lemmas": StoredColumn("category", "token", "tokens", "lemmas"),
    "feats": StoredColumn("category", "token", "tokens", "features"),
    "start_chars": StoredColumn("int64", "token", "tokens", "start_chars", is_required=True),
    "end_chars": StoredColumn("int64", "token", "tokens", "end_chars", is_required=True),
    "tree": StoredColumn("text", "sentence", ""),
    "trace_kinds": StoredColumn("category", "trace", ""),
    "trace_labels": StoredColumn("category", "trace", ""),
    "trace_positions": StoredColumn("int32", "trace", ""),
    "antecedent_labels": StoredColumn("category", "trace", ""),
    "antecedent_starts": StoredColumn("int32", "trace", ""),
    "antecedent_ends": StoredColumn("int32", "trace", ""),
    "error": StoredColumn("text", "sentence", "trees", "errors"),
    "node_labels": StoredColumn("category", "node", "trees", "labels", is_required=True),
    "node_sizes": StoredColumn("int32", "node", "trees", "sizes", is_required=True),
    "node_is_head": StoredColumn("bool", "node", "trees", "is_head", is_required=True),
    "node_confidences": StoredColumn("float64", "node", "confidences", "confidences"),
    "node_positions": StoredColumn("int32", "node", "trees", "positions"),
    "node_edges": StoredColumn("category", "node", "trees", "edges"),
    "node_lemmas": StoredColumn("category", "node", "trees", "lemmas"),
    "node_features": StoredColumn("category", "node", "trees", "features"),
    "leaves": StoredColumn("category", "leaf", "trees", is_required=True),
    "k_best": StoredColumn("text", "sentence", "all"),
    "line": StoredColumn("int32", "sentence", "trees", "lines", is_required=True),
    "conllu_block": StoredColumn("text", "sentence", "origins", "conllu_blocks"),
    "exact_columns": StoredColumn("text", "sentence", "origins"),
    "starts_document": StoredColumn("bool", "sentence", "trees", "starts_document", is_required=True),
    "is_unordered": StoredColumn("bool", "sentence", "origins", "is_unordered"),
    "starts_paragraph": StoredColumn("bool", "sentence", "origins", "starts_paragraph"),
    "is_row": StoredColumn("bool", "sentence", "origins", "is_row"),
    "has_name": StoredColumn("bool", "sentence", "origins", "has_name"),
    "shares_id": StoredColumn("bool", "sentence", "origins", "shares_id"),
    "id_is_json": StoredColumn("bool", "sentence", "origins"),
    "has_text": StoredColumn("bool", "sentence", "origins tokens"),
    "has_tokens": StoredColumn("bool", "sentence", "trees", is_required=True),
    "has_traces": StoredColumn("bool", "sentence", "trees"),
    "pruned": StoredColumn("bool", "sentence", "tokens", "is_pruned"),
    "resplit": StoredColumn("bool", "sentence", "tokens", "is_resplit"),
    "lacks_function_tags": StoredColumn("bool", "sentence", "trees", "lacks_function_tags"),
    "lacks_heads": StoredColumn("bool", "sentence", "trees", "lacks_heads"),
    "remove_star_leaves": StoredColumn("bool", "sentence", "trees"),
}
LAST_LEADING_COLUMN = "error"
"""The input's own columns follow this one."""


class StoreMetadata(NamedTuple):
    """What a table says about all of its rows.

    Attributes:
        model_name: `Corpus.model_name`.
        input_names: For each of the input's own columns, its name in the table and its name in the corpus.
        runtime: `Corpus.runtime`.
    """

    model_name: str | None
    input_names: Mapping[str, str]
    runtime: str | None = None

    def to_json(self) -> str:
        """Return the value for `METADATA_KEY`."""
        content = {"format_version": FORMAT_VERSION, "model": self.model_name, "input_columns": self.input_names}
        return json.dumps(content | {"runtime": self.runtime})

    @classmethod
    def from_json(cls, text: str | bytes | None, table_names: Iterable[str]) -> Self:
        """Read the value of `METADATA_KEY`.

        Args:
            text: The value, or None if another program has dropped it.
            table_names: The table's columns. All that are not in `COLUMNS` count as the input's own.

        Raises:
            ValueError: If `text` is malformed.
        """
        content = json.loads(text) if text else {"model": None, "input_columns": {}}
        match content:
            case {"model": str() | None as model_name, "input_columns": dict() as names} if all(
                isinstance(name, str) for name in names.values()
            ):
                added = {name: name for name in table_names if name not in {*COLUMNS, *names, "__index_level_0__"}}
                runtime = content.get("runtime")
                return cls(model_name, names | added, runtime if isinstance(runtime, str) else None)
        raise ValueError(f"the metadata {METADATA_KEY!r} lacks a valid 'model' or 'input_columns'")


def select_columns(layers: Collection[str] | None) -> list[str]:
    """Return the names of the `COLUMNS` that `layers` need, or all that are ever read. The trees are always needed."""
    return [
        name
        for name, column in COLUMNS.items()
        if column.layers and (layers is None or {"trees", *layers}.intersection(column.layers.split()))
    ]
