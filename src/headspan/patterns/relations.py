"""The relations of the language. For `A op B`, each lists the candidates for B, given A, in Tregex's order."""

from typing import NamedTuple

from headspan.columns import MISSING, Int32Array
from headspan.kernels import kernel_helper
from headspan.patterns.search_space import NodeArrays

# The kinds of relation. Kernels compare plain integers faster than members of an enumeration.
SELF, SELF_AND_CHILDREN, CHILDREN, DESCENDANTS, WORDS, NTH_WORD, ANY_NODE = range(7)
SISTERS, EARLIER_SISTERS, LATER_SISTERS, PREVIOUS_SISTER, NEXT_SISTER = range(7, 12)
BEFORE, AFTER, JUST_BEFORE, JUST_AFTER = range(12, 16)
STEP_DOWN, PATH_DOWN, STEP_UP, PATH_UP = range(16, 20)
CHAIN_DOWN, CHAIN_UP, CHAIN_BEFORE, CHAIN_AFTER = range(20, 24)

MAX_ORDINAL = 1_000_000_000
# Which child a step or a path follows, besides those that an ordinal selects.
ANY_CHILD, ONLY_CHILD, HEAD_CHILD = 0, MAX_ORDINAL + 1, MAX_ORDINAL + 2


class Relation(NamedTuple):
    """A `kind` of relation. Its `selector` is a constant above, or an ordinal that counts from 1 or back from -1."""

    kind: int
    selector: int = ANY_CHILD

    @property
    def excludes_words(self) -> bool:
        """Whether it never holds of a word, which has neither children nor sisters."""
        is_downward = self.kind in (CHILDREN, DESCENDANTS, WORDS, STEP_DOWN, PATH_DOWN, CHAIN_DOWN)
        return is_downward or SISTERS <= self.kind <= NEXT_SISTER


_SELECTORS = {",": 1, "-": -1, "`": -1, ":": ONLY_CHILD, "#": HEAD_CHILD}
_STEPS = {"<": STEP_DOWN, ">": STEP_UP, "<<": PATH_DOWN, ">>": PATH_UP}

RELATIONS = {
    "<": Relation(CHILDREN),
    ">": Relation(STEP_UP),
    "<<": Relation(DESCENDANTS),
    ">>": Relation(PATH_UP),
    "<<<": Relation(WORDS),
    **{
        f"{arrow}{suffix}": Relation(kind, selector)
        for arrow, kind in _STEPS.items()
        for suffix, selector in _SELECTORS.items()
    },
    "$": Relation(SISTERS),
    **dict.fromkeys(["$+", "$."], Relation(NEXT_SISTER)),
    **dict.fromkeys(["$-", "$,"], Relation(PREVIOUS_SISTER)),
    **dict.fromkeys(["$++", "$.."], Relation(LATER_SISTERS)),
    **dict.fromkeys(["$--", "$,,"], Relation(EARLIER_SISTERS)),
    ".": Relation(JUST_AFTER),
    ",": Relation(JUST_BEFORE),
    "..": Relation(AFTER),
    ",,": Relation(BEFORE),
    "==": Relation(SELF),
    "<=": Relation(SELF_AND_CHILDREN),
    ":": Relation(ANY_NODE),
}

ORDINAL_KINDS = {"<": STEP_DOWN, ">": STEP_UP, "<<<": NTH_WORD}
"""The relations that take a number, as in `<2` and `<<<-1`."""

CHAIN_KINDS = {"<+": CHAIN_DOWN, ">+": CHAIN_UP, ".+": CHAIN_AFTER, ",+": CHAIN_BEFORE}
"""The relations that take a description of the nodes on the way, as in `<+(VP)`."""


@kernel_helper
def list_candidates(
    nodes: NodeArrays, tree: int, node: int, kind: int, selector: int, output: Int32Array, start: int
) -> int:
    """Write the nodes that stand in a relation to `node` into `output` from `start` on, and return their end.

    `tree` is the index of the node's sentence. Chains are walked by `get_first_link` and `get_next_link` instead.
    """
    end = start
    if kind <= CHILDREN:
        if kind != CHILDREN:
            output[end] = node
            end += 1
        if kind != SELF:
            end = _list_children(nodes, node + 1, nodes.ends[node], MISSING, output, end)
    elif kind >= STEP_DOWN:
        other = node
        while True:
            is_downward = kind <= PATH_DOWN
            parent = other if is_downward else nodes.parents[other]
            child = other if parent == MISSING or selector == ANY_CHILD else _select_child(nodes, parent, selector)
            if parent == MISSING or child == MISSING or not (is_downward or child == other):
                break
            output[end] = other = child if is_downward else parent
            end += 1
            if kind in (STEP_DOWN, STEP_UP):
                break
    elif SISTERS <= kind <= NEXT_SISTER:
        end = _list_sisters(nodes, node, kind, output, start)
    elif kind == JUST_AFTER:
        other = get_first_link(nodes, node, CHAIN_AFTER)
        while other != MISSING:
            output[end] = other
            other, end = get_next_link(nodes, other, CHAIN_AFTER), end + 1
    else:
        end = _list_range(nodes, tree, node, kind, output, start)
        if kind == NTH_WORD:
            index = start + selector - 1 if selector > 0 else end + selector
            if not start <= index < end:
                return start
            output[start], end = output[index], start + 1
    return end


@kernel_helper
def _list_children(nodes: NodeArrays, child: int, stop: int, excluded: int, output: Int32Array, end: int) -> int:
    """Append `child` and its later sisters before `stop`, except `excluded`."""
    while child < stop:
        output[end] = child
        child, end = nodes.ends[child], end + (child != excluded)
    return end


@kernel_helper
def _list_sisters(nodes: NodeArrays, node: int, kind: int, output: Int32Array, start: int) -> int:
    parent = nodes.parents[node]
    if parent == MISSING:
        return start
    first = nodes.ends[node] if kind in (LATER_SISTERS, NEXT_SISTER) else parent + 1
    stop = node if kind in (EARLIER_SISTERS, PREVIOUS_SISTER) else nodes.ends[parent]
    end = _list_children(nodes, first, min(stop, first + 1) if kind == NEXT_SISTER else stop, node, output, start)
    if kind == PREVIOUS_SISTER and end > start:
        output[start], end = output[end - 1], start + 1
    if kind == LATER_SISTERS:  # Tregex tries the last one first
        for offset in range((end - start) // 2):
            left, right = start + offset, end - 1 - offset
            output[left], output[right] = output[right], output[left]
    return end


@kernel_helper
def _list_range(nodes: NodeArrays, tree: int, node: int, kind: int, output: Int32Array, end: int) -> int:
    """Append the candidates of a relation that filters one stretch of the preorder."""
    first, stop = nodes.offsets[tree], nodes.offsets[tree + 1]
    if kind <= NTH_WORD:
        first, stop = node + (kind != NTH_WORD), nodes.ends[node]  # in Tregex, a word is its own first word
    elif kind == AFTER:
        first = nodes.ends[node]
    elif kind == BEFORE:
        stop = node
    elif kind == JUST_BEFORE:
        first = get_first_link(nodes, node, CHAIN_BEFORE)
        stop = first if first == MISSING else nodes.ends[first]
    for other in range(first, stop):
        output[end] = other
        if kind in (WORDS, NTH_WORD):
            end += nodes.codes[other] >= nodes.first_word_code
        elif kind in (BEFORE, JUST_BEFORE):
            end += nodes.ends[other] <= stop if kind == BEFORE else nodes.ends[other] == stop
        else:
            end += 1
    return end


@kernel_helper
def _select_child(nodes: NodeArrays, parent: int, selector: int) -> int:
    """Return the child of `parent` that `selector` names, or `MISSING`."""
    child, stop = parent + 1, nodes.ends[parent]
    if child == stop:
        return MISSING
    if selector > MAX_ORDINAL:
        return child if nodes.ends[child] == stop else MISSING if selector == ONLY_CHILD else nodes.heads[parent]
    rank = selector - 1
    if selector < 0:
        rank = selector
        while child < stop:
            child, rank = nodes.ends[child], rank + 1
        child = parent + 1
    while rank > 0 and child < stop:
        child, rank = nodes.ends[child], rank - 1
    return child if rank == 0 and child < stop else MISSING


@kernel_helper
def get_first_link(nodes: NodeArrays, node: int, kind: int) -> int:
    """Return the first of the nodes that one step of a chain reaches from `node`, or `MISSING`."""
    if kind == CHAIN_DOWN:
        return node + 1 if node + 1 < nodes.ends[node] else MISSING
    parent = nodes.parents[node]
    if kind == CHAIN_UP:
        return parent
    while parent != MISSING and (nodes.ends[node] == nodes.ends[parent] if kind == CHAIN_AFTER else node == parent + 1):
        node, parent = parent, nodes.parents[parent]
    if parent == MISSING or kind == CHAIN_AFTER:
        return MISSING if parent == MISSING else nodes.ends[node]
    sister = parent + 1
    while nodes.ends[sister] < node:
        sister = nodes.ends[sister]
    return sister


@kernel_helper
def get_next_link(nodes: NodeArrays, link: int, kind: int) -> int:
    """Return the node that the same step reaches after `link`, or `MISSING`.

    A horizontal step goes down a left edge. Tregex's `,+(C)` does so too, although its `,` goes down a right edge.
    """
    if kind == CHAIN_DOWN:
        return nodes.ends[link] if nodes.ends[link] < nodes.ends[nodes.parents[link]] else MISSING
    return link + 1 if kind != CHAIN_UP and link + 1 < nodes.ends[link] else MISSING
