"""Mapping Sequoia's Universal Dependencies to the tokens of its trees, where `du` and `parce_que` are one token."""

from headspan.heads.alignment import align_tokens, find_overlap
from headspan.trees import UD, AnySentence, Tree
from headspan.trees.dependencies import compute_depths

_UPOS = {"P": "ADP", "P+D": "ADP", "CS": "SCONJ", "CC": "CCONJ", "PRO": "PRON", "DET": "DET", "ADV": "ADV"}
"""The UPOS of a multiword token, by its tag in the tree."""

_COMPLEMENTS = {"nmod", "obl", "acl", "advcl", "ccomp", "xcomp", "obj"}


def map_ud(tree: Tree, sentence: AnySentence) -> UD | None:
    """Give each token of a tree the UD annotation of its highest word in the dependency tree.

    Args:
        tree: The constituency tree.
        sentence: The dependency tree of the same sentence.

    Returns:
        The annotation per token, or None if the two texts differ.
    """
    leaves = tree.leaves()
    overlap, arcs = find_overlap(leaves, sentence), align_tokens(leaves, sentence, "tolerant")
    if overlap is None or arcs is None or sentence.ud is None:
        return None
    governors, depth = list(arcs), compute_depths(sentence.governors)
    upos, relations = list[str | None](["X"] * len(leaves)), ["flat"] * len(leaves)  # defaults for word continuations
    for word in sorted(range(len(depth)), key=lambda word: (depth[word], word), reverse=True):
        leaf = overlap.word_leaves[word]
        upos[leaf], relations[leaf] = sentence.ud.upos[word], sentence.ud.relations[word] or "dep"
    for leaf, tag in enumerate(tree.tags()):
        if "_" in leaves[leaf]:
            upos[leaf] = _UPOS.get(tag, upos[leaf])
            if upos[leaf] in ("ADP", "SCONJ"):
                _demote_marker(leaf, governors, relations, upos)
            elif upos[leaf] == "ADV" and relations[leaf] in ("obl:mod", "nmod"):
                relations[leaf] = "advmod"
    return UD(tuple(upos), tuple(governors), tuple(relations))


def _demote_marker(marker: int, governors: list[int | None], relations: list[str], upos: list[str | None]) -> None:
    """Attach a multiword preposition such as "en cas de" to its complement, which its noun governs in UD."""
    dependents = [word for word, governor in enumerate(governors) if governor == marker]
    complements = (word for word in dependents if word > marker and relations[word].partition(":")[0] in _COMPLEMENTS)
    if (complement := next(complements, None)) is None:
        return
    is_clause = upos[complement] == "VERB" or upos[marker] == "SCONJ"
    for word in dependents:
        governors[word] = complement
    governors[complement], governors[marker] = governors[marker], complement
    relations[complement] = relations[marker]
    if is_clause and relations[marker] in ("obl:mod", "advmod"):
        relations[complement] = "advcl"
    elif relations[marker] == "advmod":
        relations[complement] = "obl:mod"
    relations[marker] = "mark" if is_clause else "case"
