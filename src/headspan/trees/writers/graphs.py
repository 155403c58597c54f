"""The NeGra export format and TIGER-XML, which list a sentence's words and then its phrases.

Both have fields for edge labels, lemmas and morphology. Whatever follows the category in a label is the edge label,
and a head child's edge label is `HD` or ends in `-HD`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from headspan.columns import MISSING, Int32Array, Strings, to_offsets
from headspan.trees.cleaning import clean_trees
from headspan.trees.columns import TreeColumns
from headspan.trees.crossing import rank_leaves
from headspan.trees.escapes import NO_BREAK_SPACE, STTS_BRACKET_TAG, escape_spaces, unescape_parentheses
from headspan.trees.labels import HEAD_MARK, NO_VALUE, VIRTUAL_ROOT, LabelView, get_category, is_head_label
from headspan.trees.writers.joining import choose_strings, format_numbers, join_rows

EXPORT_HEADER = "%% word\tlemma\ttag\tmorph\tedge\tparent\n#FORMAT 4\n"
TIGER_HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<corpus id="corpus">\n<body>\n'
TIGER_FOOTER = "</body>\n</corpus>\n"

_FIRST_PHRASE_NUMBER = 500
_XML_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _GraphFields(NamedTuple):
    """Trees under one virtual root each, with the fields of each node. Every column is `[node_count]`.

    Attributes:
        numbers: The index of a leaf in its sentence, or the index of a phrase in postorder.
    """

    trees: TreeColumns
    numbers: Int32Array
    words: Strings
    lemmas: Strings
    categories: Strings
    features: Strings
    edges: Strings


def format_export(trees: TreeColumns, ids: Sequence[str], view: LabelView = "function-tags") -> list[str]:
    """Format each tree in version 4 of the export format. A file starts with `EXPORT_HEADER`.

    Args:
        trees: The trees. Their wrappers become the virtual root, and nothing else is cleaned.
        ids: The id of each sentence.
        view: The form of the labels, from which a node without `trees.edges` gets its edge label.

    Returns:
        The lines of each sentence, from `#BOS` to `#EOS`.
    """
    fields = _collect_fields(trees, view)
    trees, is_root = fields.trees, fields.trees.parents == MISSING
    rows = np.lexsort((fields.numbers, ~trees.is_leaf, trees.sentence_indices))
    rows = rows[~is_root[rows]]
    names = format_numbers(fields.numbers, lambda number: f"#{_FIRST_PHRASE_NUMBER + number}")
    parents = format_numbers(
        np.where(is_root, 0, fields.numbers + 1)[trees.parents[rows]],
        lambda number: f"{number and _FIRST_PHRASE_NUMBER + number - 1}\n",
    )
    columns = [
        fields.words.where(trees.is_leaf, names),
        fields.lemmas,
        fields.categories,
        fields.features,
        fields.edges,
    ]
    columns = [column[rows].map(lambda text: f"{escape_spaces(text) or NO_VALUE}\t") for column in columns]
    bodies = join_rows([*columns, parents], to_offsets(trees.count_by_sentence(~is_root)))
    return [f"#BOS {name}\n{body}#EOS {name}\n" for name, body in zip(map(escape_spaces, ids), bodies, strict=True)]


def format_tiger(trees: TreeColumns, ids: Sequence[str], view: LabelView = "function-tags") -> list[str]:
    """Format each tree as an `<s>` element. A file has them between `TIGER_HEADER` and `TIGER_FOOTER`.

    The arguments are those of `format_export`. A character that XML forbids becomes U+FFFD.
    """
    fields = _collect_fields(trees, view)
    trees, ids = fields.trees, list(map(_escape_xml, ids))
    # Phrases are numbered from 500, unless the sentence has that many words.
    first_numbers = np.maximum(_FIRST_PHRASE_NUMBER, trees.leaf_counts + 1)
    numbers = fields.numbers + np.where(trees.is_leaf, 1, first_numbers[trees.sentence_indices])
    prefixes, suffixes = Strings(trees.sentence_indices, ids), format_numbers(numbers, '_{}"'.format)

    def format_attribute(name: str, column: Strings, ending: str = "") -> Strings:
        return column.map(lambda text: f' {name}="{_escape_xml(text)}"{ending}')

    leaves = np.flatnonzero(trees.is_leaf)
    leaves = leaves[np.lexsort((numbers[leaves], trees.sentence_indices[leaves]))]
    terminal_columns = [
        Strings.repeat('<t id="', len(leaves)),
        prefixes[leaves],
        suffixes[leaves],
        format_attribute("word", fields.words[leaves].map(lambda word: word.replace(NO_BREAK_SPACE, " "))),
        format_attribute("lemma", fields.lemmas[leaves]),
        format_attribute("pos", fields.categories[leaves]),
        format_attribute("morph", fields.features[leaves], "/>\n"),
    ]
    # A row is an edge. The first edge of a phrase has the opening tag before it, and the last has the closing tag.
    children = np.flatnonzero(trees.parents != MISSING)
    children = children[np.lexsort((numbers[trees.parents[children]], trees.sentence_indices[children]))]
    parents, ranks = trees.parents[children], trees.ranks[children]
    features = fields.features.where(fields.features.apply(lambda text: text != NO_VALUE))
    opening_columns = [
        Strings.repeat('<nt id="', len(children)),
        prefixes[parents],
        suffixes[parents],
        format_attribute("morph", features[parents]),
        format_attribute("cat", fields.categories[parents], ">\n"),
    ]
    edge_columns = [
        *(column.where(ranks == 0) for column in opening_columns),
        fields.edges[children].map(lambda edge: f'<edge label="{_escape_xml(edge)}" idref="'),
        prefixes[children],
        suffixes[children],
        choose_strings(ranks == trees.child_counts[parents] - 1, "/>\n</nt>\n", "/>\n"),
    ]
    return [
        f'<s id="{name}">\n<graph root="{name}_{root_number}">\n<terminals>\n{terminals}</terminals>\n'
        f"<nonterminals>\n{nonterminals}</nonterminals>\n</graph>\n</s>\n"
        for name, root_number, terminals, nonterminals in zip(
            ids,
            (first_numbers + np.maximum(trees.lengths - trees.leaf_counts - 1, 0)).tolist(),
            join_rows(terminal_columns, to_offsets(trees.leaf_counts)),
            join_rows(edge_columns, to_offsets(np.maximum(trees.lengths - 1, 0))),
            strict=True,
        )
    ]


def _collect_fields(trees: TreeColumns, view: LabelView) -> _GraphFields:
    trees = clean_trees(trees, token_counts=trees.leaf_counts)  # one root, and every leaf is kept
    numbers = np.empty(len(trees.sizes), np.int32)
    numbers[trees.is_leaf] = rank_leaves(trees)
    phrases = np.flatnonzero(~trees.is_leaf)[::-1]
    phrase_counts = trees.lengths - trees.leaf_counts
    first_phrases = np.repeat(to_offsets(phrase_counts)[:-1], phrase_counts)
    numbers[phrases[np.argsort(trees.ends[phrases], kind="stable")]] = np.arange(len(phrases)) - first_phrases

    labels, no_values = trees.view_labels(view), Strings.repeat(NO_VALUE, len(numbers))
    categories = labels.map(lambda label: "$(" if get_category(label) == STTS_BRACKET_TAG else get_category(label))
    edges = _fill_missing(trees.edges, labels.map(_extract_edge)).map(lambda edge: edge or NO_VALUE)
    is_head = trees.with_heads(trees.head_nodes).is_head
    return _GraphFields(
        trees,
        numbers,
        trees.words.map(unescape_parentheses),
        _fill_missing(trees.lemmas, no_values),
        categories.where(trees.parents != MISSING, Strings.repeat(VIRTUAL_ROOT, len(numbers))),
        _fill_missing(trees.features, no_values),
        edges.map(_mark_edge_as_head).where(is_head, edges),
    )


def _fill_missing(column: Strings | None, defaults: Strings) -> Strings:
    return defaults if column is None else column.where(column.codes != MISSING, defaults)


def _extract_edge(label: str) -> str:
    return label.removeprefix(get_category(label)).removeprefix("-")


def _mark_edge_as_head(edge: str) -> str:
    if edge == NO_VALUE:
        return HEAD_MARK.removeprefix("-")
    return edge if is_head_label(f"X-{edge}") else f"{edge}{HEAD_MARK}"


def _escape_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text).translate(_XML_ESCAPES)
