"""CCGbank's AUTO format, with one derivation a line. A word keeps its part-of-speech tag, and not its category."""

import re
from collections.abc import Iterable, Iterator

from headspan.errors import FileError
from headspan.trees.brackets import create_depth_error
from headspan.trees.escapes import escape
from headspan.trees.formats.results import TreeRecord, TreeResult, catch_file_error
from headspan.trees.labels import HEAD_MARK
from headspan.trees.layout import remove_comments
from headspan.trees.scanner import MAX_DEPTH
from headspan.trees.tree import Tree

_ITEM = re.compile(
    r"\(<T (?P<category>\S+) (?P<head>\d) \d+>|\(<L \S+ (?P<tag>\S+) \S+ (?P<word>\S+) \S+?>\s*\)|(?P<other>\)|\S+)"
)
_LEAF = re.compile(r"\(<L ")
_ANGLES = str.maketrans("()", "<>")  # bracket notation cannot hold a category's parentheses
_TYPE_RAISED = re.compile(r"(.+)/<\1\\.+>|(.+)\\<\2/.+>")
_FEATURE = re.compile(r"\[\w+\]")


def read_ccg(lines: Iterable[str], file: str) -> Iterator[TreeResult]:
    """Read each derivation among `lines`, or an error that names `file` if it is malformed."""
    for number, line in remove_comments(lines, file, "#", _LEAF):
        if not line.lstrip().startswith("ID=") or _LEAF.search(line):
            yield catch_file_error(_read_derivation, line, file, number)


def is_type_raising(node: Tree) -> bool:
    r"""Whether this is the unary rule from X to T/(T\X) or T\(T/X)."""
    return len(node.children) == 1 and _TYPE_RAISED.fullmatch(_FEATURE.sub("", node.label)) is not None


def _read_derivation(line: str, file: str, number: int) -> TreeRecord:
    stack: list[tuple[str, int, list[Tree]]] = [("", 0, [])]
    for item in _ITEM.finditer(line):
        if item["category"]:
            if len(stack) > MAX_DEPTH:
                raise create_depth_error(file, number)
            stack.append((item["category"].translate(_ANGLES), int(item["head"]), []))
        elif item["word"]:
            stack[-1][2].append(Tree(escape(item["tag"]), word=escape(item["word"])))
        elif item[0] == ")" and len(stack) > 1:
            category, head, children = stack.pop()
            marked_children = [
                Tree(child.label + HEAD_MARK * (index == head), child.children, child.word)
                for index, child in enumerate(children)
            ]
            stack[-1][2].append(Tree(category, marked_children))
        else:
            raise FileError(
                file, number, f"{item[0][:40]!r} is neither a node nor a closing bracket of a CCG derivation"
            )
    if len(stack) > 1 or len(stack[0][2]) != 1:
        raise FileError(file, number, "the brackets of this line make no single derivation")
    return TreeRecord(number, stack[0][2][0])
