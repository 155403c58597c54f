"""Conversion to and from NLTK's trees. Only `to_nltk` imports NLTK."""

from typing import Any

from headspan.errors import UsageError
from headspan.trees.escapes import escape
from headspan.trees.labels import ROOT_LABEL
from headspan.trees.tree import Tree


def to_nltk(tree: Tree) -> Any:
    """Convert `tree` to an `nltk.Tree`.

    The leaves are escaped as in brackets, since NLTK prints them unchanged and could not read `(` back.

    Raises:
        UsageError: NLTK is not installed.
    """
    try:
        import nltk
    except ImportError:
        raise UsageError("an NLTK tree needs NLTK: pip install nltk") from None
    return tree.fold(lambda node, children: nltk.Tree(node.label, children or [escape(node.word or "")]))


def from_nltk(tree: Any) -> Tree:
    """Convert the `nltk.Tree` `tree`. A root without a label or labelled `ROOT` becomes `TOP`; nothing is cleaned.

    Raises:
        UsageError: A word has no tag, or a phrase has no children.
    """
    nodes, converted = [tree], dict[int, Tree]()
    for node in nodes:
        if not (isinstance(node, list) and hasattr(node, "label") and node):
            raise UsageError(f"an NLTK tree needs a tag over each word, and no empty phrase, but it has {node!r}")
        nodes.extend([] if _is_preterminal(node) else node)
    for node in reversed(nodes):
        label = ROOT_LABEL if node is tree and node.label() in ("", "ROOT") else str(node.label())
        is_leaf = _is_preterminal(node)
        converted[id(node)] = (
            Tree(label, word=node[0]) if is_leaf else Tree(label, [converted[id(child)] for child in node])
        )
    return converted[id(tree)]


def to_tree(tree: object) -> Tree:
    """Return `tree` if it is a `Tree`, and convert it if it is an `nltk.Tree`.

    Raises:
        UsageError: It is neither.
    """
    if isinstance(tree, list) and hasattr(tree, "label"):
        return from_nltk(tree)
    if not isinstance(tree, Tree):
        hint = "; use its own search method" if hasattr(tree, "search") else ""
        raise UsageError(f"expected a headspan.Tree or an nltk.Tree, but got a {type(tree).__name__}{hint}")
    return tree


def _is_preterminal(node: list[Any]) -> bool:
    return len(node) == 1 and isinstance(node[0], str)
