"""Parsing a user's own tokens: the model sees the parts of a token such as "didn't", and the user gets one leaf."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from headspan.columns import MISSING, BoolArray, Int32Array, ObjectArray, Strings, to_object_array, to_offsets
from headspan.corpus import Corpus, RankedTree, TokenColumns
from headspan.corpus.sentence import Request
from headspan.models import ModelConfig
from headspan.parsing.words import WordColumns
from headspan.text.compound_tokens import TokenParts
from headspan.trees import LabelView, TreeColumns, build_trees
from headspan.trees.labels import EMPTY_TAG
from headspan.trees.traces import TracedTrees

_Indices = NDArray[np.intp]


def annotate_parts(
    annotate: Callable[[Corpus, Mapping[int, Request]], Corpus],
    corpus: Corpus,
    requests: Mapping[int, Request],
    parts: TokenParts,
    config: ModelConfig,
    view: LabelView,
) -> Corpus:
    """Parse the parts of the tokens, and give the result over the tokens.

    A token takes the position, tag, lemma and features of its main part: of those that are not punctuation, the first
    that is highest in the dependency tree. The other parts are removed, with the phrases that have only such parts.

    Args:
        annotate: Parses a corpus, with the tags and constraints of its sentences.
        corpus: The sentences, with the user's tokens.
        requests: Their tags and constraints, by index. A sentence with constraints must have no split token.
        parts: The parts of all tokens.
        config: The model's configuration.
        view: The view of the labels in the k best trees.

    Returns:
        The parsed corpus, with a leaf for each token.
    """
    tokens, part_counts = corpus.tokens, np.diff(parts.offsets)
    assert tokens is not None
    owners = np.arange(len(part_counts)).repeat(part_counts)
    split_tokens = tokens.select_rows(owners, parts.offsets[tokens.offsets], forms=parts.forms)
    split_requests = dict(requests)
    for index, request in requests.items():
        if request.tags:
            counts = part_counts[tokens.offsets[index] : tokens.offsets[index + 1]]
            split_requests[index] = request._replace(tags=to_object_array(request.tags).repeat(counts).tolist())
    parsed = annotate(replace(corpus, tokens=split_tokens), split_requests)
    assert parsed.tokens is not None

    merged_tokens, main_parts = _merge_tokens(parsed.tokens, tokens, owners)
    is_main = np.zeros(len(owners), bool)
    is_main[main_parts] = True
    leaves = WordColumns.from_forms(tokens.forms, tokens.offsets, config).leaves[owners].where(is_main)

    def merge_trees(trees: TreeColumns, sentences: _Indices) -> TreeColumns:
        selected = replace(split_tokens, forms=leaves)[sentences]
        return _merge_trees(trees, selected.forms, selected.lengths)

    sentences = parsed.sentences
    if sentences.k_best is not None:
        is_split = split_tokens.lengths > tokens.lengths
        sentences = replace(sentences, k_best=_merge_ranked_trees(sentences.k_best, is_split, merge_trees, view))
    trees = merge_trees(parsed.trees, np.arange(len(corpus)))
    return replace(parsed, sentences=sentences, trees=trees, tokens=merged_tokens)


def _merge_tokens(parts: TokenColumns, tokens: TokenColumns, owners: _Indices) -> tuple[TokenColumns, _Indices]:
    """Return `tokens` with the annotation of their `parts`, and each one's main part. `owners` is `[part_count]`."""
    first_parts = parts.offsets[parts.sentence_indices]
    heads = parts.heads if parts.ud_heads is None else parts.ud_heads
    governors = np.full(len(owners), MISSING) if heads is None else np.where(heads < 0, MISSING, heads + first_parts)
    depths, ancestors = np.zeros(len(owners), np.int32), governors
    for _ in range(parts.lengths.max()):
        if not (has_ancestor := ancestors != MISSING).any():
            break
        depths += has_ancestor
        ancestors = np.where(has_ancestor, governors[ancestors], MISSING)
    group_starts = owners.searchsorted(np.arange(len(tokens.forms)))
    main_parts = np.lexsort((depths, parts.forms.apply(_is_punctuation), owners))[group_starts]
    merged = parts.select_rows(main_parts, tokens.offsets, forms=tokens.forms)
    if parts.heads is not None:  # in a sentence with a split token, governors follow from the heads of the phrases
        is_whole = (parts.lengths == tokens.lengths).repeat(tokens.lengths)
        merged = replace(merged, heads=np.where(is_whole, parts.heads[main_parts], np.int32(MISSING)))
    if parts.ud_heads is None or parts.deprels is None:
        return merged, main_parts
    top_parts = np.lexsort((depths, owners))[group_starts]  # their arcs leave the token, and form no cycle
    governing_tokens = owners[governors[top_parts]] - tokens.offsets[tokens.sentence_indices]
    ud_heads = np.where(governors[top_parts] == MISSING, MISSING, governing_tokens).astype(np.int32)
    return replace(merged, ud_heads=ud_heads, deprels=parts.deprels[top_parts]), main_parts


def _is_punctuation(form: str) -> bool:
    return not form.isalnum() and all(unicodedata.category(character)[0] == "P" for character in form)


def _merge_trees(trees: TreeColumns, words: Strings, part_counts: Int32Array) -> TreeColumns:
    """Give the leaves new `words`, which are `[part_count]`, and remove those whose word is missing."""
    has_traces = (trees.leaf_counts > part_counts).repeat(trees.lengths)
    is_word = trees.is_leaf & ~(has_traces & trees.labels.apply(EMPTY_TAG.__eq__))
    codes = np.full(len(is_word), MISSING, np.int32)
    codes[is_word] = words.codes[(trees.lengths > 0).repeat(part_counts)]
    trees = replace(trees, words=Strings(codes, words.vocabulary).where(is_word, trees.words))
    has_leaf, has_word = (
        (counts := to_offsets(mask))[trees.ends] > counts[:-1] for mask in (trees.is_leaf, codes != MISSING)
    )
    head_nodes = trees.head_nodes.copy()
    lost_head = has_word & (head_nodes != MISSING) & ~has_word[head_nodes]
    candidates = np.flatnonzero(has_word & (trees.parents != MISSING) & lost_head[trees.parents])
    is_leaf = trees.is_leaf[candidates]
    # The new head is the first phrase, or else the last word, as the last assignment to an element is kept.
    ordered = np.concatenate([candidates[is_leaf], candidates[~is_leaf][::-1]])
    head_nodes[trees.parents[ordered]] = ordered
    is_kept = has_leaf & ~_find_repeated_phrases(trees, has_leaf)
    merged = trees.with_heads(head_nodes).select_nodes(is_kept)
    if not has_traces.any():
        return merged
    traced = TracedTrees.from_indices(merged)  # a trace whose antecedent is removed loses its index
    is_unlinked = has_traces[is_kept] & (traced.antecedents == MISSING)
    return replace(merged, words=traced.trees.words.where(is_unlinked, merged.words))


def _find_repeated_phrases(trees: TreeColumns, remains: BoolArray) -> BoolArray:
    """Mark each phrase that has its parent's label, and is the only one of several children that `remains`."""
    parents, categories = trees.parents, trees.view_labels("bare").deduplicate().codes
    is_child = remains & (parents != MISSING)
    has_lost_children = (np.bincount(parents[is_child], minlength=len(parents)) == 1) & (trees.child_counts > 1)
    return np.asarray(is_child & ~trees.is_leaf & has_lost_children[parents] & (categories == categories[parents]))


def _merge_ranked_trees(
    lists: ObjectArray,
    is_split: BoolArray,
    merge_trees: Callable[[TreeColumns, _Indices], TreeColumns],
    view: LabelView,
) -> ObjectArray:
    """Merge the k best trees of the sentences in `is_split`. Of those that become equal, only the best stays."""
    pairs = [(index, ranked) for index in np.flatnonzero(is_split).tolist() for ranked in lists[index]]
    columns = TreeColumns.from_trees(ranked.tree for _, ranked in pairs)
    trees = build_trees(merge_trees(columns, np.array([index for index, _ in pairs])), view, keep_tags=True)
    distinct: dict[int, dict[str, RankedTree]] = {}
    for (index, ranked), tree in zip(pairs, trees, strict=True):
        assert tree is not None
        distinct.setdefault(index, {}).setdefault(str(tree), ranked._replace(tree=tree))
    merged = lists.copy()
    for index, ranked_trees in distinct.items():
        merged[index] = tuple(ranked_trees.values())
    return merged
