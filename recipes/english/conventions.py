"""Converting MASC, CRAFT and EWT trees to one convention: revised Penn Treebank style, with unescaped words."""

import html
import re
from collections.abc import Iterator

from headspan.trees import ROOT_LABEL, Tree, get_category, get_function_tags

PHRASES = {
    *("S", "SBAR", "SBARQ", "SINV", "SQ", "FRAG", "RRC"),
    *("ADJP", "ADVP", "CONJP", "NAC", "NML", "NP", "PP", "PRT", "QP", "UCP", "VP", "WHADJP", "WHADVP", "WHNP", "WHPP"),
    *("EDITED", "INTJ", "LST", "PRN", "REF", "X"),
}
"""The retained labels. Other nodes, such as CRAFT's TITLE, HEADING and CAPTION, are replaced by their children."""

FUNCTION_TAGS = {
    *(
        "SBJ",
        "PRD",
        "LGS",
        "DTV",
        "PUT",
        "CLR",
        "TPC",
        "VOC",
        "NOM",
        "ADV",
        "CLF",
        "HLN",
        "TTL",
        "IMP",
        "UNF",
        "SEZ",
        "ETC",
    ),
    *("BNF", "DIR", "EXT", "LOC", "MNR", "PRP", "TMP"),
}

_NEW_PHRASES = {"CIT": "PRN", "EQUA": "X"}
_NEW_TAGS = {"PRO$": "PRP$", "HVS": "VBZ", "BES": "VBZ", "D": "DT", "-LSB-": "-LRB-", "-RSB-": "-RRB-", "WHNP": "WP"}
_BRACKETS = {
    "-LRB-": ("-LRB-", "-LRB-"),
    "-RRB-": ("-RRB-", "-RRB-"),
    "<bracket>": ("-LRB-", "["),
    "<$$bracket>": ("-RRB-", "]"),
    "<curly>": ("-LRB-", "{"),
    "<$$curly>": ("-RRB-", "}"),
}
_QUOTE_TAGS = {'"', "'", "``", "''"}
_STRAIGHT_QUOTES = {'"': '"', "``": '"', "''": '"', "“": '"', "”": '"', "'": "'", "`": "'", "‘": "'", "’": "'"}
_SPACE = re.compile(r"\s")


def harmonize_tree(tree: Tree) -> Tree | None:
    """Convert a tree to the common convention. Markup tokens are retained, with MASC's tag `CODE`.

    Args:
        tree: A tree of MASC, CRAFT or EWT.

    Returns:
        The converted tree, or None if it has no words left.
    """
    leaves = iter(_pair_quotes([_normalize_leaf(node) for node in tree.preterminals()]))

    def convert_node(node: Tree, parts: list[list[Tree]]) -> list[Tree]:
        if node.is_preterminal:
            return [leaf] if (leaf := next(leaves)) else []
        children = [child for part in parts for child in part]
        label = _NEW_PHRASES.get(get_category(node.label), get_category(node.label))
        tags = [tag for tag in get_function_tags(node.label) if tag in FUNCTION_TAGS]
        return [Tree("-".join([label, *tags]), children)] if children and label in PHRASES else children

    top = tree.fold(convert_node)
    return Tree(ROOT_LABEL, top) if top else None


def _normalize_leaf(node: Tree) -> Tree | None:
    tag, word = _NEW_TAGS.get(node.label, node.label), node.word or ""
    if tag == "CODE" and word in _BRACKETS:
        return Tree(_BRACKETS[word][0], word=_BRACKETS[word][1])
    word = _SPACE.sub("", word.replace("$$", "/").replace("XTILDE", "~"))
    if "&#" in word:
        word = html.unescape(word)
    if not word:
        return None
    if not word.strip("?!"):
        tag = "."
    elif word == ";" or (tag == "," and not word.strip("-")) or (tag == "," and not word.strip(".") and word != "."):
        tag = ":"
    elif word == "/" and tag == "HYPH":
        tag = "SYM"
    elif tag in PHRASES:
        tag = "XX"
    return Tree(tag, word=word)


def _pair_quotes(leaves: list[Tree | None]) -> Iterator[Tree | None]:
    """Tag quotes alternately as opening and closing, because MASC has one tag for both."""
    quotes: dict[str, list[int]] = {}
    for index, leaf in enumerate(leaves):
        if leaf and leaf.label in _QUOTE_TAGS:
            quotes.setdefault(_STRAIGHT_QUOTES.get(leaf.word or "", '"'), []).append(index)
    tags = {}
    for indices in quotes.values():
        starts_inside = len(indices) % 2 == 1 and _is_closing_quote(leaves, indices[0])
        tags |= {
            quote_index: "''" if (rank % 2 == 1) != starts_inside else "``" for rank, quote_index in enumerate(indices)
        }
    for index, leaf in enumerate(leaves):
        yield Tree(tags[index], word=leaf.word) if leaf and index in tags else leaf


def _is_closing_quote(leaves: list[Tree | None], index: int) -> bool:
    """Return whether the first of an odd number of quotes closes a quotation from a previous sentence."""
    before, after = ([leaf.label for leaf in part if leaf] for part in (leaves[:index], leaves[index + 1 :]))
    if not before or after[:1] in ([], ["."], [","]):
        return bool(before)
    speech_verb_tags = {"VBD", "VBZ"} & set(after[:3]) and not {"VBD", "VBZ", "VBG"} & set(before[-2:])
    return before[-1] == "." or (before[-1] == "," and bool(speech_verb_tags))
