"""The writer of JSON. It builds from columns the text that `json.dumps` gives for `Sentence.to_dict`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from json.encoder import encode_basestring
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, FloatArray, Int32Array, Strings, to_offsets
from headspan.corpus import Origin, RankedTree, Sentence
from headspan.corpus.flat import FlatCorpus, FlatTrees
from headspan.files import escape_controls
from headspan.formats.names import HEAD_CHILDREN_KEY, ORIGIN_KEY
from headspan.formats.stored import encode_origin
from headspan.trees import LabelView, TreeColumns, get_function_tags
from headspan.trees.conllu import parse_features
from headspan.trees.writers.joining import TextColumn, choose_strings, join_items

JsonColumn = Strings | NDArray[np.integer]
"""`[row_count]` values that are JSON already, or natural numbers. A missing value is `null`."""

_dump_json = json.JSONEncoder(ensure_ascii=False).encode


def format_json_line(content: object) -> str:
    """Return `content` as one line of JSON."""
    return escape_controls(_dump_json(content)) + "\n"


def to_dict(origin: Origin, sentence: Sentence) -> dict[str, Any]:
    """Return the content of the line of `format_json_lines` for one parse."""
    content = encode_origin(origin) | sentence.to_dict()
    content[ORIGIN_KEY] = content.pop(ORIGIN_KEY)
    return content


def format_json_lines(flat: FlatCorpus) -> str:
    """Return a line for each sentence, with its origin and the content of `Sentence.to_dict`."""
    sentences, trees, lines = flat.corpus.sentences, flat.trees, []
    rows = zip(
        map(encode_origin, flat.origins),
        flat.texts,
        flat.start_chars.tolist(),
        trees.brackets,
        _format_tokens(flat),
        trees.roots.tolist(),
        _format_constituents(flat),
        sentences.list_values("is_pruned", False),
        sentences.list_values("is_resplit", False),
        sentences.list_values("errors"),
        _format_k_best(sentences.list_values("k_best", ()), flat.view),
        strict=True,
    )
    for index, (origin, text, start, tree, tokens, root, phrases, pruned, resplit, error, k_best) in enumerate(rows):
        details = {ORIGIN_KEY: origin.pop(ORIGIN_KEY)}  # last, as it is of least interest
        if head_children := trees.partial_heads.get(index):
            details = {HEAD_CHILDREN_KEY: head_children, **details}
        leading = origin | {"text": text, "start_char": start, "end_char": start + len(text), "tree": tree or None}
        traces = flat.trace_annotations[index]
        trailing = {"traces": traces.to_dicts() if traces else [], "tree_with_traces": traces and traces.brackets}
        trailing |= {"pruned": pruned, "resplit": resplit, "error": error}
        lines.append(
            f'{_dump_json(leading)[:-1]}, "tokens": [{tokens}], "root": {"null" if root == MISSING else root}, '
            f'"constituents": [{phrases}], {_dump_json(trailing)[1:-1]}, {k_best}{_dump_json(details)[1:]}\n'
        )
    return escape_controls("".join(lines))


def join_json_lines(texts: Iterable[str]) -> Iterator[str]:
    """Yield the text of one JSON list whose items are the lines of `texts`."""
    separator = "\n"
    yield "["
    for text in filter(None, texts):
        yield separator + text.removesuffix("\n").replace("\n", ",\n")
        separator = ",\n"
    yield "\n]\n"


def join_json_values(values: JsonColumn, offsets: Int32Array, separator: str) -> list[str]:
    """Return for each sentence the items of a JSON list, without its brackets. `offsets` is as for `join_rows`."""
    return join_items(_add_nulls(values), offsets, separator)


def format_floats(values: FloatArray) -> Strings:
    """Return the JSON of each of the finite `values`. NaN is missing."""
    distinct, codes = np.unique(values, return_inverse=True)
    return Strings(codes.astype(np.int32), list(map(repr, distinct.tolist()))).where(~np.isnan(values))


def _add_nulls(values: JsonColumn) -> list[TextColumn]:
    if isinstance(values, Strings):
        return [values.fill_missing("null")]
    return [values, choose_strings(is_missing, "null")] if (is_missing := values == MISSING).any() else [values]


def _format_objects(fields: Mapping[str, JsonColumn], offsets: Int32Array) -> list[str]:
    """Return for each sentence the objects of its rows, which have the keys of `fields`, separated by commas."""
    columns: list[TextColumn] = []
    for name, values in fields.items():
        columns += [f'{", " if columns else "{"}"{name}": ', *_add_nulls(values)]
    return join_items([*columns, "}"], offsets, ", ")


def _format_tokens(flat: FlatCorpus) -> list[str]:
    tokens = flat.tokens
    fields: dict[str, JsonColumn] = {
        "text": tokens.forms.map(encode_basestring),
        "tag": flat.tags.map(encode_basestring),
        "head": flat.governors,
        "start_char": tokens.start_chars,
        "end_char": tokens.end_chars,
        "upos": flat.get_layer("upos").map(encode_basestring),
        "deprel": flat.get_layer("deprels").map(encode_basestring),
        "ud_head": flat.ud_heads,
        "lemma": flat.get_layer("lemmas").map(encode_basestring),
        "feats": flat.get_layer("features").map(lambda text: _dump_json(parse_features(text))),
    }
    return _format_objects(fields, tokens.offsets)


def _format_constituents(flat: FlatCorpus) -> list[str]:
    phrases, (start_chars, end_chars) = flat.trees.phrases, flat.phrase_offsets
    texts = Strings(np.arange(len(start_chars), dtype=np.int32), flat.phrase_texts)
    fields: dict[str, JsonColumn] = {
        "label": phrases.labels.map(encode_basestring),
        "text": texts.map(encode_basestring),
        "start": phrases.starts,
        "end": phrases.ends,
        "start_char": start_chars,
        "end_char": end_chars,
        "confidence": format_floats(phrases.confidences),
        "head_index": phrases.head_indices,
        "head_word": flat.tokens.forms.take(flat.head_tokens).map(encode_basestring),
        "parent": phrases.parents,
        "functions": phrases.full_labels.map(_format_functions),
    }
    return _format_objects(fields, phrases.offsets)


def _format_functions(label: str) -> str:
    return _dump_json(functions) if (functions := get_function_tags(label)) else "[]"


def _format_k_best(k_best_lists: Sequence[Sequence[RankedTree]], view: LabelView) -> list[str]:
    """Return for each sentence the key `k_best` with its value and a comma, or "" if its list is empty."""
    if not (ranked_trees := list(chain.from_iterable(k_best_lists))):
        return [""] * len(k_best_lists)
    trees = FlatTrees(TreeColumns.from_trees(ranked.tree for ranked in ranked_trees), view, keeps_tags=True)
    phrases = trees.phrases
    fields: dict[str, JsonColumn] = {
        "label": phrases.labels.map(encode_basestring),
        "start": phrases.starts,
        "end": phrases.ends,
        "confidence": format_floats(phrases.confidences),
        "functions": phrases.full_labels.map(_format_functions),
    }
    headers = (
        {
            "tree": tree,
            "score": ranked.score,
            "probability": ranked.probability,
            "log_probability": ranked.log_probability,
        }
        for ranked, tree in zip(ranked_trees, trees.brackets, strict=True)
    )
    entries = (
        f'{_dump_json(header)[:-1]}, "heads": {f"[{heads}]" if has_heads else "null"}, "constituents": [{objects}]}}'
        for header, heads, has_heads, objects in zip(
            headers,
            join_json_values(trees.governors, to_offsets(trees.columns.leaf_counts), ", "),
            trees.has_heads.tolist(),
            _format_objects(fields, phrases.offsets),
            strict=True,
        )
    )
    return [f'"k_best": [{", ".join(islice(entries, len(k_best)))}], ' if k_best else "" for k_best in k_best_lists]
