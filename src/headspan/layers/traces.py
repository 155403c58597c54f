"""Traces, in two steps over a finished tree: which empty children each slot has, and each one's antecedent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from headspan.columns import MISSING, BoolArray, Strings
from headspan.files import batch_items
from headspan.layers.base import (
    SYMBOL_COUNT,
    ArrayScores,
    DecodedBatch,
    Layer,
    NetworkScores,
    Rows,
    Scorer,
    build_class_index,
    compute_cross_entropy,
    to_tensor,
)
from headspan.layers.trace_features import (
    FIRST_SYMBOL_ID,
    LINK_FEATURE_COUNT,
    LINK_WORD_COUNT,
    SLOT_FEATURE_COUNT,
    SLOT_WORD_COUNT,
    Links,
    NodeFeatures,
    Nodes,
    Slots,
    format_functions,
)
from headspan.layers.trace_fillings import FillingSelector, list_fillings
from headspan.trees import AnySentence, TreeColumns, get_category
from headspan.trees.labels import EMPTY_TAG
from headspan.trees.traces import TracedTrees, insert_empty_nodes

if TYPE_CHECKING:
    from torch import Tensor

_MAX_FILLING_COUNT = 127
_MIN_SLOT_RATE = 0.001  # in MASC, this skips three quarters of the slots, and 1% of the empty elements
_MIN_LINK_RATE = 0.005  # as for slots: the links of a type that is correct less often are not scored
_MIN_FILLER_RATE = 0.5
_MIN_FILLER_SHARE = 0.02
_MAX_LINK_DEPTH = 3
_FEATURE_DROPOUT = 0.1  # of a slot's features: training sees gold trees, whereas parses have errors
_TREES_PER_BATCH = 2000
_UNKNOWN = -1
_CODEC = "utf-8", "surrogatepass"


class Traces(Layer, frozen=True):
    """The output layer that adds empty elements and indices to the trees. It must be decoded last.

    A *slot* is a place for empty children: before a child of a phrase, or at its end.

    Attributes:
        fillings: The classes of a slot: "" and then sequences of empty subtrees, such as `(NP-SBJ (-NONE- *T*))`.
        symbols: The categories, function tags and kinds that the classifiers see. Their order is part of the weights.
        left_contexts: The pairs of a phrase's and a child's category after which a slot is classified. "" is no child.
        right_contexts: The pairs before which it is classified. A slot needs both contexts.
        fillers: The categories that are an antecedent more often than not, such as `WHNP`.
        hosts: The categories of their parents, such as `SBAR`.
        gap_kinds: The kinds of their empty elements, such as `*T*`.
        links: The kind, the antecedent's category and its `Links.depths` for each possible link.
    """

    name: ClassVar[str] = "trace"

    fillings: tuple[str, ...]
    symbols: tuple[str, ...]
    left_contexts: tuple[tuple[str, str], ...] = ()
    right_contexts: tuple[tuple[str, str], ...] = ()
    fillers: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    gap_kinds: tuple[str, ...] = ()
    links: tuple[tuple[str, str, int], ...] = ()

    @classmethod
    def from_examples(cls, examples: Iterable[AnySentence], *, with_functions: bool = True) -> Self | None:
        """Collect the classes and contexts of a treebank.

        Args:
            examples: The training sentences.
            with_functions: Whether the model's parses will have function tags, so that the layer may rely on them.

        Returns:
            The layer, or None if `examples` have no empty elements.
        """
        annotations = [example.traces for example in examples if example.traces]
        batches = [
            (TracedTrees.from_brackets(annotation.brackets for annotation in batch), has_indices)
            for has_indices in (True, False)
            for batch in batch_items(
                (item for item in annotations if item.has_indices == has_indices), _TREES_PER_BATCH
            )
        ]
        fillings, symbols = Counter[str](), Counter[str]()
        for traced, _ in batches:
            fillings.update(list_fillings(traced)[2])
            symbols += _count_strings(traced.trees.view_labels("bare")) + _count_strings(
                traced.trees.words[traced.elements]
            )
            if with_functions:
                symbols += _count_strings(traced.trees.labels.map(format_functions))
        if not fillings:
            return None
        del symbols[""]
        layer = cls(
            fillings=("", *(filling for filling, _ in fillings.most_common(_MAX_FILLING_COUNT))),
            symbols=tuple(symbol for symbol, _ in symbols.most_common(SYMBOL_COUNT - FIRST_SYMBOL_ID)),
        )
        indexed = [traced for traced, has_indices in batches if has_indices]
        contexts = layer._learn_contexts(traced for traced, _ in batches)
        return cls.model_validate(
            dict(layer) | contexts | _learn_fillers(indexed) | {"links": layer._learn_links(indexed)}
        )

    def _learn_contexts(self, batches: Iterable[TracedTrees]) -> dict[str, Any]:
        counts = np.zeros((2, 2, SYMBOL_COUNT, SYMBOL_COUNT), np.int64)  # side, is filled, parent, sister
        for traced in batches:
            nodes = self._describe_nodes(TracedTrees.from_plain_trees(traced.remove_traces()))
            slots = nodes.list_slots()
            is_filled = (self._find_gold_fillings(traced, nodes, slots) > 0).astype(np.intp)
            for side_counts, sisters in zip(counts, (slots.lefts, slots.rights), strict=True):
                np.add.at(side_counts, (is_filled, nodes.categories[slots.parents], nodes.categories[sisters]), 1)
        names = self._symbol_names
        left, right = (
            tuple((names[parent], names[sister]) for parent, sister in np.argwhere(filled > _MIN_SLOT_RATE * unfilled))
            for unfilled, filled in counts
        )
        return {"left_contexts": left, "right_contexts": right}

    def _learn_links(self, batches: Iterable[TracedTrees]) -> tuple[tuple[str, str, int], ...]:
        counts = np.zeros((2, SYMBOL_COUNT, SYMBOL_COUNT, _MAX_LINK_DEPTH + 1), np.int64)
        for traced in batches:
            nodes = self._describe_nodes(traced)
            links = nodes.list_links(np.ones((SYMBOL_COUNT, SYMBOL_COUNT), bool))
            links = links.select(links.depths <= _MAX_LINK_DEPTH)
            is_gold = (traced.antecedents[links.elements] == links.candidates).astype(np.intp)
            np.add.at(
                counts, (is_gold, nodes.kinds[links.elements], nodes.categories[links.candidates], links.depths), 1
            )
        names, cells = self._symbol_names, np.argwhere(counts[1] > _MIN_LINK_RATE * counts[0]).tolist()
        return tuple((names[kind], names[category], depth) for kind, category, depth in cells)

    def merge_classes(self, other: Self) -> Self:
        """Keep the order of the source model's `symbols`, so that its embeddings stay valid."""
        merged = {name: tuple(dict.fromkeys(getattr(other, name) + values)) for name, values in self}
        return type(self)(**merged | {"symbols": merged["symbols"][: SYMBOL_COUNT - FIRST_SYMBOL_ID]})

    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        trees = self._selector.trees
        return {"Traces": sorted(set(trees.words[trees.is_leaf].to_list()))}

    def define_scorers(self) -> dict[str, Scorer]:
        scorers = {"fillings": Scorer("feature_classes", self.fillings, SLOT_WORD_COUNT, SLOT_FEATURE_COUNT)}
        if self.links:
            scorers["antecedents"] = Scorer("feature_classes", ("link",), LINK_WORD_COUNT, LINK_FEATURE_COUNT)
        return scorers

    @cached_property
    def _symbol_names(self) -> list[str]:
        return [*[""] * FIRST_SYMBOL_ID, *self.symbols]

    @cached_property
    def _symbol_ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols, FIRST_SYMBOL_ID)}

    def _build_mask(self, cells: Iterable[tuple[Any, ...]], *other_sizes: int) -> BoolArray:
        """Return a table with two axes of symbol ids and then `other_sizes`, which is true in `cells`."""
        mask, ids = np.zeros((SYMBOL_COUNT, SYMBOL_COUNT, *other_sizes), bool), {"": 0, **self._symbol_ids}
        for first, second, *others in cells:
            if first in ids and second in ids:
                mask[ids[first], ids[second], *others] = True
        return mask

    @cached_property
    def _context_masks(self) -> tuple[BoolArray, BoolArray]:
        return self._build_mask(self.left_contexts), self._build_mask(self.right_contexts)

    @cached_property
    def _link_masks(self) -> tuple[BoolArray, BoolArray]:
        """Whether each `[kind, category]` can be linked at all, and whether each `[kind, category, depth]` can."""
        mask = self._build_mask(self.links, _MAX_LINK_DEPTH + 2)
        return np.asarray(mask.any(2)), mask

    @cached_property
    def _selector(self) -> FillingSelector:
        return FillingSelector(self.fillings, self.fillers, self.gap_kinds)

    def _describe_nodes(self, traced: TracedTrees) -> NodeFeatures:
        return NodeFeatures(traced, self._symbol_ids, self.hosts)

    def _select_slots(self, nodes: NodeFeatures) -> Slots:
        slots, (left_mask, right_mask) = nodes.list_slots(), self._context_masks
        parents, lefts, rights = (nodes.categories[column] for column in slots)
        return slots.select(left_mask[parents, lefts] & right_mask[parents, rights])

    def _select_links(self, nodes: NodeFeatures) -> Links:
        """Return the possible links. Each element that has any also gets a last one with a `MISSING` candidate."""
        links = nodes.list_links(self._link_masks[0])
        depths = np.minimum(links.depths, _MAX_LINK_DEPTH + 1)
        links = links.select(
            self._link_masks[1][nodes.kinds[links.elements], nodes.categories[links.candidates], depths]
        )
        ends = np.flatnonzero(np.diff(links.elements, append=MISSING)) + 1
        values: tuple[Any, ...] = (links.elements[ends - 1], MISSING, MISSING, MISSING, 0)
        return Links(*(np.insert(column, ends, value) for column, value in zip(links, values, strict=True)))

    def _find_gold_fillings(self, traced: TracedTrees, nodes: NodeFeatures, slots: Slots) -> Nodes:
        """Return the class of each of the `slots` of `nodes` in `traced`, or `_UNKNOWN` for a rare filling."""
        parents, next_nodes, fillings = list_fillings(traced)
        class_ids, size = build_class_index(self.fillings), len(nodes.parents)
        keys, gold_keys = slots.parents * size + nodes.find_next_nodes(slots), parents * size + next_nodes
        _, slot_indices, gold_indices = np.intersect1d(keys, gold_keys, assume_unique=True, return_indices=True)
        classes = np.zeros(len(keys), np.intp)
        classes[slot_indices] = np.array([class_ids.get(filling, _UNKNOWN) for filling in fillings])[gold_indices]
        return classes

    def build_targets(self, example: AnySentence) -> list[tuple[int, int]]:
        """Return a row of (byte, has_indices) for each byte of the tree in brackets.

        That is more compact than the features, which `compute_loss` derives from a whole batch, as `decode` does.
        """
        if example.traces is None:
            return []
        return [(byte, example.traces.has_indices) for byte in f"{example.traces.brackets}\n".encode(*_CODEC)]

    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        import torch

        traced = TracedTrees.from_brackets(targets[:, 1].astype(np.uint8).tobytes().decode(*_CODEC).split("\n")[:-1])
        sentences, _, has_indices = targets[targets[:, 1] == ord("\n")].T

        nodes = self._describe_nodes(TracedTrees.from_plain_trees(traced.remove_traces()))
        slots = self._select_slots(nodes)
        classes = self._find_gold_fillings(traced, nodes, slots)
        rows = _set_sentences(nodes.describe_slots(slots.select(classes != _UNKNOWN)), sentences)
        rows[:, -SLOT_FEATURE_COUNT:] *= torch.rand(len(rows), SLOT_FEATURE_COUNT).numpy() > _FEATURE_DROPOUT
        loss = compute_cross_entropy(scores.classify("fillings", rows), classes[classes != _UNKNOWN]).sum()

        nodes = self._describe_nodes(traced)
        links = self._select_links(nodes)
        is_gold = traced.antecedents[links.elements] == links.candidates
        is_gold &= has_indices[traced.trees.sentence_indices[links.elements]] > 0
        is_learned = np.isin(links.elements, links.elements[is_gold])
        if not is_learned.any():
            return loss
        links = links.select(is_learned)
        logits = scores.classify("antecedents", _set_sentences(nodes.describe_links(links), sentences))[:, 0]
        cells = _arrange_by_element(links)
        table = logits[to_tensor(cells, logits)].masked_fill(to_tensor(cells == MISSING, logits), -np.inf)
        return loss + compute_cross_entropy(table, np.flatnonzero(is_gold[is_learned]) - cells[:, 0]).sum()

    def decode(self, scores: ArrayScores, parses: DecodedBatch) -> None:
        """Replace `parses.trees` with the trees as a treebank would write them."""
        parses.trees = self.add_traces(scores, parses.trees, parses.sentences)

    def add_traces(self, scores: ArrayScores, trees: TreeColumns, sentences: Rows) -> TreeColumns:
        """Predict the empty elements and indices of trees.

        Args:
            scores: The network's scores for a batch.
            trees: Trees under `TOP`. One in which the caller has tagged a word `-NONE-` gets no traces.
            sentences: `[tree]`. The batch index of each tree's sentence.

        Returns:
            The trees with traces, in the Penn style.
        """
        nodes = self._describe_nodes(TracedTrees.from_plain_trees(trees))
        slots = self._select_slots(nodes)
        is_ambiguous = trees.count_by_sentence(trees.labels.apply(lambda label: get_category(label) == EMPTY_TAG)) > 0
        slots = slots.select(~is_ambiguous[trees.sentence_indices[slots.parents]])
        if not len(slots.parents):
            return trees
        logits = scores.classify("fillings", _set_sentences(nodes.describe_slots(slots), sentences))
        classes = self._selector.select_fillings(logits, nodes, slots)
        slots, forests = slots.select(classes > 0), self._selector.trees[classes[classes > 0]]
        traced = insert_empty_nodes(trees, forests, slots.parents, nodes.find_next_nodes(slots))

        nodes = self._describe_nodes(traced)
        if len((links := self._select_links(nodes)).elements):
            logits = scores.classify("antecedents", _set_sentences(nodes.describe_links(links), sentences))
            cells = _arrange_by_element(links)
            best = cells[:, 0] + np.append(logits, -np.inf)[cells].argmax(1)
            traced.antecedents[links.elements[best]] = links.candidates[best]
        return traced.write_indices("as-written")


def _learn_fillers(batches: Sequence[TracedTrees]) -> dict[str, Any]:
    """Return the fields `fillers`, `hosts` and `gap_kinds`."""
    phrase_counts, links = Counter[str](), list[tuple[str, str, str]]()
    for traced in batches:
        categories, elements = traced.trees.view_labels("bare"), np.flatnonzero(traced.antecedents != MISSING)
        phrase_counts += _count_strings(categories)
        antecedents = traced.antecedents[elements]
        columns = categories[antecedents], categories[traced.trees.parents[antecedents]], traced.trees.words[elements]
        links += zip(*(column.to_list() for column in columns), strict=True)
    link_counts = Counter(category for category, _, _ in links)
    fillers = {
        category for category, count in link_counts.items() if count > _MIN_FILLER_RATE * phrase_counts[category]
    }

    def list_frequent(column: int) -> tuple[str, ...]:
        counts = Counter(link[column] for link in links if link[0] in fillers)
        return tuple(sorted(value for value, count in counts.items() if count > _MIN_FILLER_SHARE * counts.total()))

    return {"fillers": tuple(sorted(fillers)), "hosts": list_frequent(1), "gap_kinds": list_frequent(2)}


def _count_strings(column: Strings) -> Counter[str]:
    column = column.deduplicate()
    return Counter(dict(zip(column.vocabulary, np.bincount(column.codes).tolist(), strict=False)))


def _set_sentences(rows: Rows, sentences: Rows) -> Rows:
    """Replace the index of each row's tree with the batch index of that tree's sentence, in place."""
    rows[:, 0] = sentences[rows[:, 0]]
    return rows


def _arrange_by_element(links: Links) -> Rows:
    """Return `[element, candidate]`: the index of each link, padded with `MISSING`."""
    _, starts, counts = np.unique(links.elements, return_index=True, return_counts=True)
    ranks = np.arange(counts.max())
    return np.where(ranks < counts[:, None], starts[:, None] + ranks, MISSING)
