"""Head corrections for speech and currency constructions, which the selector's biomedical training data lacks."""

from headspan.trees import Tree, get_category, get_function_tags

_CLAUSES = ("S", "SINV", "SQ", "SBARQ")
_NON_HEAD_LABELS = {
    "INTJ",
    "PRN",
    "EDITED",
    "REF",
    "LST",
    "CODE",
    "UH",
    "NFP",
    ".",
    ",",
    ":",
    "``",
    "''",
    "-LRB-",
    "-RRB-",
}
_ADJUNCTS = {"VOC", "TMP", "ADV", "LOC", "MNR", "PRP"}


def correct_heads(tree: Tree) -> Tree:
    """Return `tree` with currency symbols as heads, and with no vocative, adjunct or tag question as a head."""
    return tree.with_heads(_select_head_child)


def _select_head_child(phrase: Tree) -> int | None:
    parent_label, labels = get_category(phrase.label), [get_category(child.label) for child in phrase.children]
    if "$" in labels and (parent_label == "QP" or labels[-1] in ("CD", "QP")):
        return labels.index("$")
    candidates = [index for index in range(len(labels)) if not _is_excluded_as_head(phrase, index)]
    if not candidates or phrase.head_child in candidates:
        return phrase.head_child
    preferred_labels = ("VP", parent_label, *_CLAUSES) if parent_label in _CLAUSES else (parent_label,)
    return next(
        (index for label in preferred_labels for index in candidates if labels[index] == label),
        candidates[0 if parent_label != "NP" else -1],
    )


def _is_excluded_as_head(phrase: Tree, index: int) -> bool:
    """Return whether the child at `index` is a vocative, interjection, adjunct, punctuation or tag question."""
    child, preceding_labels = (
        phrase.children[index],
        {get_category(sibling.label) for sibling in phrase.children[:index]},
    )
    is_tag_question = get_category(child.label) == "SQ" and not preceding_labels.isdisjoint({"S", "VP", "FRAG"})
    is_adjunct = not _ADJUNCTS.isdisjoint(tags := get_function_tags(child.label)) and "PRD" not in tags
    return (
        is_tag_question
        or is_adjunct
        or (get_category(child.label) in _NON_HEAD_LABELS and get_category(phrase.label) != "INTJ")
    )
