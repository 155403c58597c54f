"""The baseline for a learned selector: a table of each local tree's most frequent head."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

from headspan.datafiles import DataFileRow
from headspan.errors import FileError
from headspan.files import PathName, read_versioned_json, write_text
from headspan.heads.finders import LocalFinder, LocalTree
from headspan.heads.rule_tables import RuleTable
from headspan.trees import Tree, get_category

FORMAT_VERSION = 1

HeadCounts = Mapping[LocalTree, Counter[int]]


def count_heads(trees: Iterable[Tree]) -> HeadCounts:
    """Count how often each child is the head of each branching local tree.

    Args:
        trees: Trees with heads. Phrases without a `head_child` are skipped.

    Returns:
        For each local tree, the frequency of each head index.
    """
    counts: defaultdict[LocalTree, Counter[int]] = defaultdict(Counter)
    for tree in trees:
        for node in tree.nodes():
            if node.head_child is not None and len(node.children) > 1:
                counts[node.label, tuple(child.label for child in node.children)][node.head_child] += 1
    return dict(counts)


class Lookup(LocalFinder):
    """A head finder that looks up the most frequent head of each local tree in its training data.

    Args:
        heads: The index of the head child of each known local tree.
        rules: The fallback for other local trees.
    """

    def __init__(self, heads: Mapping[LocalTree, int], rules: RuleTable) -> None:
        super().__init__()
        self.heads, self.rules = heads, rules

    @classmethod
    def learn(cls, counts: HeadCounts, rules: RuleTable) -> Self:
        """Build a table from counts.

        Args:
            counts: The result of `count_heads`. In a tie, the first child is the head.
            rules: The fallback for other local trees.

        Returns:
            The head finder.
        """
        return cls(
            {local_tree: max(sorted(heads), key=heads.__getitem__) for local_tree, heads in counts.items()}, rules
        )

    def choose(self, parent: str, children: tuple[str, ...]) -> tuple[int, bool]:
        head = self.heads.get((get_category(parent), tuple(map(get_category, children))))
        return (self.rules.choose(parent, children)[0], True) if head is None else (head, False)

    def describe_fallback(self) -> str:
        return f"not in the lookup table, so the choice of {self.rules.name}"

    def save(self, file: PathName) -> None:
        """Write the table to the JSON `file`. It includes the rules, so it depends on no other file."""
        content = {
            "format_version": FORMAT_VERSION,
            "rules": {"name": self.rules.name, "rows": [row.fields for row in self.rules.rows]},
            "heads": [[parent, children, head] for (parent, children), head in sorted(self.heads.items())],
        }
        write_text(file, json.dumps(content, ensure_ascii=False) + "\n")

    @classmethod
    def load(cls, file: PathName) -> Self:
        """Read a table that `save` wrote.

        Args:
            file: The path of the JSON file.

        Returns:
            The head finder.

        Raises:
            FileError: The file is not a lookup table, or has an unsupported format version.
        """
        content = read_versioned_json(file, FORMAT_VERSION)
        try:
            rules = RuleTable(
                content["rules"]["name"], [DataFileRow(str(file), 1, row) for row in content["rules"]["rows"]]
            )
            heads = {(parent, tuple(row)): range(len(row))[head] for parent, row, head in content["heads"]}
        except (LookupError, TypeError, ValueError, AttributeError):
            raise FileError(
                file, None, "expected a lookup table with valid rules and heads; create one with `headspan heads train`"
            ) from None
        return cls(heads, rules)
