"""The Sinica Treebank's notation, with one tree a line.

#1:1.[1] S(agent:NP(Head:Nh:我)|Head:VA:來)#。(PERIODCATEGORY)
"""

import re
from collections.abc import Iterable, Iterator

from headspan.errors import FileError
from headspan.trees.brackets import create_depth_error
from headspan.trees.escapes import escape
from headspan.trees.formats.results import TreeRecord, TreeResult, catch_file_error
from headspan.trees.labels import HEAD_MARK, append_edge
from headspan.trees.layout import remove_comments
from headspan.trees.scanner import MAX_DEPTH
from headspan.trees.tree import Tree

_LINE = re.compile(r"(?:#\S+\s+)?(?P<tree>.*?\))\s*(?:#\s*(?:(?P<punctuation>.*?)\s*\((?P<tag>[A-Z]+)\))?)?")
_FIELD_END = re.compile(r"(?<![0-9]):|:(?![0-9])|(?<=[A-Za-z][0-9]):|(?<=[A-Za-z][0-9]{2}):")  # not the colon of 10:30
_LEAF = re.compile(r"[(|]\w+:\w+:\w+[)|]")
_ITEM = re.compile(r"[^()|]+\(?|[()]")

_Child = tuple[str, Tree]
"""A role, and the node that has it."""


def read_sinica(lines: Iterable[str], file: str) -> Iterator[TreeResult]:
    """Read each tree among `lines`, or an error that names `file` if it is malformed."""
    for number, line in remove_comments(lines, file, "# ", _LEAF):
        yield catch_file_error(_read_sentence, line.strip(), file, number)


def _read_sentence(line: str, file: str, number: int) -> TreeRecord:
    """The closing punctuation stands outside the tree, and becomes its last child."""
    if not (parts := _LINE.fullmatch(line)):
        raise FileError(file, number, "this is not a complete tree in Sinica's notation")
    stack: list[tuple[str, list[_Child]]] = [("", [])]
    for item in _ITEM.findall(parts["tree"]):
        if item == ")":
            if len(stack) == 1:
                raise FileError(file, number, "there is a closing bracket too many")
            name, children = stack.pop()
            role, _, label = name.rpartition(":")
            if len(stack) == 1 and parts["punctuation"]:
                children.append(("", Tree(parts["tag"], word=escape(parts["punctuation"]))))
            stack[-1][1].append((role.partition(":")[0], _build_phrase(label.strip() or "X", children)))
        elif item.endswith("("):
            if len(stack) > MAX_DEPTH:
                raise create_depth_error(file, number)
            stack.append((item[:-1], []))
        else:
            fields = [field.strip() for field in _FIELD_END.split(item)]
            if len(fields) < 3 or not all(fields[-2:]):
                raise FileError(file, number, f"{item[:40]!r} is not a role, a part-of-speech tag and a word")
            stack[-1][1].append((fields[0], Tree(escape(fields[-2]), word=escape(fields[-1]))))
    if len(stack) > 1 or len(stack[0][1]) != 1:
        raise FileError(file, number, "the brackets of this line make no single tree")
    return TreeRecord(number, stack[0][1][0][1])


def _build_phrase(label: str, children: list[_Child]) -> Tree:
    """The head is the first `Head`, or else the first `head`."""
    roles = [role for role, _ in children]
    head = next((roles.index(role) for role in ("Head", "head") if role in roles), None)
    marked_children = []
    for index, (role, child) in enumerate(children):
        function = "" if child.is_preterminal or role.lower() == "head" else role
        child_label = child.label + HEAD_MARK if index == head else append_edge(child.label, function)
        marked_children.append(Tree(child_label, child.children, child.word))
    return Tree(escape(label), marked_children)
