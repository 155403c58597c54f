"""`Tree` objects that are held in memory for many searches."""

from collections.abc import Iterable, Iterator

from headspan.patterns.matches import Match, build_matches
from headspan.patterns.named import as_pattern
from headspan.patterns.pattern import Pattern
from headspan.patterns.search_space import HeadSource, SearchSpace
from headspan.trees import Tree
from headspan.trees.nltk_trees import to_tree


class Index:
    """Loaded `trees`, which a pattern searches many times faster than it does one tree after another.

    Examples:
        >>> index = Index([Tree.from_string("(NP (NN rain))"), Tree.from_string("(NP (DT the) (NN sun))")])
        >>> list(index.search("NP < DT"))
        [(1, Match(<NP 'the sun', words 0:2>))]
    """

    def __init__(self, trees: Iterable[Tree]) -> None:
        self.trees = list(map(to_tree, trees))
        self._spaces: dict[bool, SearchSpace] = {}

    def __len__(self) -> int:
        return len(self.trees)

    def search(
        self, pattern: Pattern | str, *, min_confidence: float = 0.0, heads: HeadSource = None
    ) -> Iterator[tuple[int, Match]]:
        """Find the matches of a pattern, or of a named one. The options and errors are those of `Pattern.matches`.

        Returns:
            Each match, in order, after the index of its tree.
        """
        pattern = as_pattern(pattern)
        if (key := pattern.sees_function_tags) not in self._spaces:
            self._spaces[key] = SearchSpace.from_trees(self.trees, include_functions=key, is_treebank=True)
        arrays = pattern.run(self._spaces[key], min_confidence=min_confidence, heads=heads)
        pattern.check_coverage(self._spaces[key])
        return ((match.node.sentence_index, match) for match in build_matches(self._spaces[key], arrays, pattern.names))
