"""A corpus in each treebank notation, with its ids and with as much annotation as the notation can hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Literal

import numpy as np

from headspan.columns import MISSING, BoolArray, Strings
from headspan.corpus import Corpus
from headspan.corpus.flat import FlatCorpus
from headspan.files import escape_controls
from headspan.trees import ROOT_LABEL, LabelView, TreeColumns, get_category, writers
from headspan.trees.corpus_search import IMPLIED_TAG_FEATURE, find_id_leaves, find_named_trees, from_penn_conventions
from headspan.trees.editing import append_leaves, duplicate_nodes, overwrite_nodes
from headspan.trees.labels import HEAD_MARK, ID_TAG, WRAPPER_LABELS, append_edge, is_head_label

BracketNotation = Literal["brackets", "psd", "discbracket"]
GraphNotation = Literal["export", "tiger"]

# Batches are formatted independently, so a sentence without a name gets its number only when the file is assembled.
_NUMBER_PLACEHOLDER = "\ufdd0\ufdd1"  # Unicode noncharacters


def format_bracket_batch(
    corpus: Corpus, notation: BracketNotation, view: LabelView, heads: bool, *, traces: bool = False
) -> str:
    """Format `corpus` with one tree a line. A sentence without a tree is a blank line.

    Args:
        corpus: The sentences.
        notation: Only `discbracket` keeps crossing branches. `psd` always has the sentences' ids.
        view: The form of the labels. With `as-written`, the trees are not cleaned, and have their ids.
        heads: Whether head children are marked `-HD`.
        traces: Whether the clean trees get their empty elements and indices.
    """
    format_trees = writers.format_discbracket if notation == "discbracket" else writers.format_brackets
    if notation == "brackets" and view != "as-written":
        trees = FlatCorpus(corpus, view).trees.viewed
        trees = corpus.traced_trees.copy_traces(trees).write_indices("as-written") if traces else trees
        lines = format_trees(trees, "as-written", heads=heads)
    else:
        trees = _adapt_trees(corpus, notation, view, traces=traces)
        lines = format_trees(trees, "as-written" if traces else view, heads=heads)
    return escape_controls("\n".join([*lines, ""]))


def list_omitted_fields(corpus: Corpus, notation: BracketNotation) -> list[str]:
    """Name the annotation of `corpus` that `notation` cannot hold, even if the trees are written as they are."""
    if corpus.trees.lemmas is None and corpus.trees.features is None:
        return []
    trees = _adapt_trees(corpus, notation, "as-written")
    has_field = {
        "lemmas": trees.lemmas is not None and (trees.lemmas.codes != MISSING).any(),
        "morphology": trees.features is not None and trees.features.apply(IMPLIED_TAG_FEATURE.__ne__).any(),
    }
    return [name for name, is_present in has_field.items() if is_present]


def format_graph_batch(corpus: Corpus, notation: GraphNotation, view: LabelView, *, traces: bool = False) -> str:
    """Format the sentences of `corpus` for `assemble_graph_file`.

    Function tags and heads have a field in these notations, so they are always written. With the `view`
    `as-written` or with `traces`, so are empty elements and indices.
    """
    if view == "as-written":
        trees = corpus.trees.select_nodes(~find_id_leaves(corpus.trees))
    elif traces:
        trees, view = corpus.traced_trees.write_indices("function-tags"), "as-written"
    else:
        trees, view = corpus.cleaned_trees, "function-tags"
    placeholder = _NUMBER_PLACEHOLDER if notation == "export" else f"s{_NUMBER_PLACEHOLDER}"
    format_trees = writers.format_export if notation == "export" else writers.format_tiger
    return escape_controls("".join(format_trees(trees, [name or placeholder for name in _list_names(corpus)], view)))


def assemble_graph_file(notation: GraphNotation, texts: Iterable[str]) -> Iterator[str]:
    """Add the header and footer to the results of `format_graph_batch`, and number the sentences without a name."""
    is_export, numbers = notation == "export", map(str, count(1))
    prefix = "#BOS " if is_export else '<s id="s'
    yield writers.EXPORT_HEADER if is_export else writers.TIGER_HEADER
    for text in texts:
        named_text, *sections = text.split(prefix + _NUMBER_PLACEHOLDER)
        yield named_text + "".join(
            prefix + number + section.replace(_NUMBER_PLACEHOLDER, number)
            for section, number in zip(sections, numbers, strict=False)
        )
    yield "" if is_export else writers.TIGER_FOOTER


def _list_names(corpus: Corpus) -> list[str | None]:
    """Return the input's id of each sentence, or None. An id that sentences share is followed by their numbers."""
    sentences = corpus.sentences
    rows = zip(
        sentences.list_values("ids"),
        sentences.list_values("has_name", False),
        sentences.list_values("shares_id", False),
        sentences.numbers.tolist(),
        strict=True,
    )
    return [
        None if name in (None, "") or not has_name else f"{name}-{number}" if is_shared else str(name)
        for name, has_name, is_shared, number in rows
    ]


def _adapt_trees(corpus: Corpus, notation: BracketNotation, view: LabelView, *, traces: bool = False) -> TreeColumns:
    """Move what brackets have no field for into the labels and leaves."""
    is_as_written, is_psd = view == "as-written", notation == "psd"
    if is_as_written:
        trees = _merge_word_edges(corpus.trees)
    else:
        trees = corpus.traced_trees.write_indices(view) if traces else corpus.cleaned_trees
    if is_psd or (is_as_written and corpus.sentences.has_name is not None):
        has_id = trees.count_by_sentence(find_id_leaves(trees)) > 0
        names = Strings.from_values(_list_names(corpus)).where(~has_id)
        trees = _wrap_trees(trees, is_psd | (names.codes != MISSING), "" if is_psd else None)
        trees = append_leaves(trees, ID_TAG, names)
    if is_as_written and notation != "discbracket":
        return from_penn_conventions(trees, is_psd | find_named_trees(trees))
    return trees


def _wrap_trees(trees: TreeColumns, sentence_mask: BoolArray, label: str | None) -> TreeColumns:
    """Put the trees of `sentence_mask` under a wrapper if they have none. A `label` renames every wrapping root."""
    is_root = (trees.parents == MISSING) & np.repeat(sentence_mask, trees.lengths)
    is_wrapper = trees.labels.apply(WRAPPER_LABELS.__contains__) & ~trees.is_leaf
    trees, is_new = duplicate_nodes(trees, is_root & ~is_wrapper)
    if label is None:
        return overwrite_nodes(trees, is_new, Strings.repeat(ROOT_LABEL, len(is_new)))
    return overwrite_nodes(trees, trees.parents == MISSING, Strings.repeat(label, len(is_new)))


def _merge_word_edges(trees: TreeColumns) -> TreeColumns:
    """Append each word's edge label to its tag. The label of a phrase has its edge label already."""
    if trees.edges is None:
        return trees
    tags = trees.labels.combine(trees.edges.where(trees.is_leaf), _format_tag)
    return replace(trees, labels=tags.where(tags.codes != MISSING, trees.labels))


def _format_tag(tag: str, edge: str) -> str:
    if (function := edge.removesuffix(HEAD_MARK)) in ("HD", "hd"):
        return tag
    merged = append_edge(get_category(tag), function) + HEAD_MARK * is_head_label(tag)
    return merged if get_category(merged) == get_category(tag) else tag
