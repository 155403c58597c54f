"""Using one treebank's head finder on another, through a map of their labels (Qi et al., B.3)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import tee
from pathlib import Path

from headspan.datafiles import BundledTables, DataFileRow
from headspan.files import DEFAULT_ENCODING, PathName
from headspan.heads.finders import HeadFinder
from headspan.trees import ROOT_LABEL, Tree, get_category

LABEL_MAPS = BundledTables("label map", Path(__file__).with_name("label_maps"))


class LabelMap:
    """A translation from one treebank's labels to another's.

    Args:
        rows: Each has `phrase` or `tag`, the new label, and patterns of old labels. The first match applies, and a
            label that matches no row is unchanged.

    Raises:
        FileError: A row is malformed.
    """

    def __init__(self, rows: Iterable[DataFileRow]) -> None:
        self._patterns: dict[str, list[tuple[str, str]]] = {"phrase": [], "tag": []}
        for row in rows:
            if len(row.fields) < 3 or row.fields[0] not in self._patterns:
                expected = "phrase or tag, the new label, and then the old labels"
                raise row.make_error(f"a line of a label map needs {expected}, but is {' '.join(row.fields)[:60]!r}")
            kind, new_label, *old_patterns = row.fields
            self._patterns[kind] += [
                (pattern.replace("[", "[[]").replace("?", "[?]"), new_label) for pattern in old_patterns
            ]
        self.unlisted: set[str] = set()
        """The labels that have matched only the catch-all pattern `*`."""
        self._translate = lru_cache(maxsize=4096)(self._match_label)

    def _match_label(self, kind: str, label: str) -> str:
        base_label = get_category(label).partition("[")[0] or label  # Sinica's features, as in Nv1[+ASP]
        pattern, new_label = next(
            (row for row in self._patterns[kind] if fnmatchcase(base_label, row[0])), (None, label)
        )
        if pattern == "*":
            self.unlisted.add(label)
        return new_label

    def apply(self, tree: Tree) -> Tree:
        """Return `tree` with translated labels. `TOP` is the same in every treebank."""

        def relabel_node(node: Tree, children: list[Tree]) -> Tree:
            kind = "tag" if node.is_preterminal else "phrase"
            label = node.label if node.label == ROOT_LABEL else self._translate(kind, node.label)
            return Tree(label, tuple(children), node.word, node.head_child)

        return tree.fold(relabel_node)


def label_map(table: PathName, encoding: str = DEFAULT_ENCODING) -> LabelMap:
    """Load a label map. The bundled maps are model-made.

    Args:
        table: The name of a bundled map, or the path of a file.
        encoding: The encoding of the file.

    Returns:
        The label map.

    Raises:
        HeadspanError: The file is missing or malformed.
    """
    return LabelMap(LABEL_MAPS.read(table, encoding))


@dataclass(frozen=True)
class Transferred:
    """A head finder that is applied to a treebank with other labels.

    Attributes:
        finder: Finds the heads of the translated trees. They are then copied to the original trees.
        labels: The translation into the labels that `finder` knows.
    """

    finder: HeadFinder
    labels: LabelMap

    def mark(self, trees: Iterable[Tree]) -> Iterator[Tree]:
        """Yield each of `trees`, lazily and in order, with a `head_child` on every phrase."""
        originals, to_translate = tee(trees)
        return map(_copy_heads, self.finder.mark(map(self.labels.apply, to_translate)), originals)

    def notes(self) -> list[str]:
        """Return one line for each fallback that has been used, with its count."""
        unlisted = " ".join(sorted(self.labels.unlisted))
        map_notes = [f"the label map has only its * for these labels: {unlisted}"] if unlisted else []
        return [*map_notes, *self.finder.notes()]


def _copy_heads(marked: Tree, tree: Tree) -> Tree:
    heads: list[int | None] = []
    marked.fold(lambda node, _: heads.append(node.head_child) if node.children else None)
    head_iterator = iter(heads)
    return tree.with_heads(lambda _: next(head_iterator))
