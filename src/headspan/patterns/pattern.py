"""A compiled pattern."""

import logging
from functools import cached_property, partial

from headspan.errors import UsageError, check_choice
from headspan.heads import RULE_SETS
from headspan.patterns.coverage import FUNCTION_TAG, CoverageCheck
from headspan.patterns.grammar import PatternParser
from headspan.patterns.matcher import MatchArrays, run_program
from headspan.patterns.matches import Match, build_matches
from headspan.patterns.program import Program, StringFunction
from headspan.patterns.search_space import STORED_HEADS, HeadSource, SearchSpace
from headspan.patterns.syntax import Term
from headspan.trees import LabelView, Tree, TreeColumns
from headspan.trees.nltk_trees import to_tree

logger = logging.getLogger(__name__)


class Pattern:
    """A pattern in Tregex's language.

    Args:
        text: The pattern.
        distinct: Whether a node has only its first match. A match is one way of satisfying the pattern, so that a node
            may otherwise have several.

    Attributes:
        names: The names that the pattern gives to nodes.
        labels: The labels and words that it spells out.
        warnings: The messages about its text, which are also logged.

    Raises:
        PatternError: `text` is malformed. The error points at the fault.

    Examples:
        >>> tree = Tree.from_string("(NP (JJ old) (JJ red) (NN barn))")
        >>> [match["adjective"].words for match in Pattern("NP < JJ=adjective").matches(tree)]
        [['old'], ['red']]
    """

    sees_function_tags = False
    """Whether a search shows it labels such as `NP-SBJ`, even where the user did not ask for them."""

    english_name: str | None = None
    """The name of a bundled pattern, which refuses the trees of other languages."""

    def __init__(self, text: str, *, distinct: bool = False) -> None:
        parser = PatternParser(text)
        self.text, self.distinct = text, distinct
        self.names, self.labels = tuple(parser.names), frozenset(parser.labels)
        self._program = Program(parser.alternatives, self.names)
        self.warnings, self._has_warned_of_tree = tuple(parser.warnings), False
        self._tree_checks: dict[LabelView, CoverageCheck] = {}
        for message in self.warnings:
            logger.warning("%s", message)

    @cached_property
    def term_tests(self) -> dict[Term, StringFunction]:
        """For each label, word and regular expression that it names, the function that tests a string."""
        return self._program.create_term_tests()

    @property
    def uses_heads(self) -> bool:
        """Whether it has a head relation, such as `<#`."""
        return self._program.uses_heads

    @property
    def names_function_tag(self) -> bool:
        """Whether its text has one of the Penn Treebank's function tags, as `NP-SBJ` and `/TMP/` do."""
        return FUNCTION_TAG.search(self.text.replace("-NONE-", "")) is not None

    def select_view(self, keep_function_tags: bool = False, as_written: bool = False) -> LabelView:
        """Return the form of the labels that this pattern sees under the options of `Corpus.search`."""
        if as_written:
            return "as-written"
        return "function-tags" if keep_function_tags or self.sees_function_tags else "bare"

    def matches(self, tree: Tree, *, min_confidence: float = 0.0, heads: HeadSource = None) -> list[Match]:
        """Find the matches in one tree, as it is. For many trees, a `Corpus` or an `Index` is much faster.

        Args:
            tree: Any `Tree`, or an NLTK tree.
            min_confidence: The confidence below which a match is left out.
            heads: The heads that head relations follow: `"stored"`, the name of a rule set, or a head finder. By
                default a tree with the Penn Treebank's tags gets Collins's, and any other keeps its stored heads.

        Returns:
            The matches, parents first and from left to right.

        Raises:
            UsageError: The tree lacks the tags, heads or confidences that this search needs.
            RunawayError: The pattern would take unreasonably long.
        """
        space = SearchSpace.from_trees([to_tree(tree)], include_functions=self.sees_function_tags)
        arrays = self.run(space, min_confidence=min_confidence, heads=heads)
        self.check_tree_coverage(space)
        return list(build_matches(space, arrays, self.names))

    def check_coverage(self, space: SearchSpace) -> None:
        """Log a warning if the corpus in `space` lacks a label or word that this pattern names."""
        check = CoverageCheck(self, space.view)
        check.add_trees(space)
        check.log_warning()

    def check_tree_coverage(self, space: SearchSpace) -> None:
        """Do the same for a single tree, but only once, and not for what an earlier tree had or any Penn label."""
        if not self._has_warned_of_tree:
            if (check := self._tree_checks.get(space.view)) is None:
                check = self._tree_checks[space.view] = CoverageCheck(self, space.view)
                check.ignore_penn_labels()
            check.add_trees(space)
            self._has_warned_of_tree = check.log_warning("this tree")

    def check_fit(self, tree: Tree) -> None:
        """Raise a `UsageError` if this is a bundled pattern, and `tree` is not in the labels that it is for."""
        self._check_language(SearchSpace(TreeColumns.from_trees([to_tree(tree)]), "as-written"))

    def run(
        self, space: SearchSpace, *, min_confidence: float = 0.0, heads: HeadSource = None, count_only: bool = False
    ) -> MatchArrays:
        """Search prepared trees. Every way to search ends here, which is why all give the same answer.

        Args:
            space: The trees.
            min_confidence: As for `matches`.
            heads: As for `matches`.
            count_only: Whether to give only the number of matches in each sentence.

        Returns:
            The matches as arrays.

        Raises:
            UsageError: A tree lacks the tags, function tags, heads or confidences that this search needs.
            RunawayError: The pattern would take unreasonably long.
        """
        if not 0 <= min_confidence <= 1:
            raise UsageError(f"min_confidence must be between 0 and 1, but is {min_confidence}")
        if isinstance(heads, str):
            check_choice("source of heads", heads, [STORED_HEADS, *RULE_SETS.names])
        self._check_language(space)
        if self.sees_function_tags or space.view == "function-tags":
            space.require_function_tags()
        if min_confidence:
            space.require_confidences()
        nodes = space.nodes
        if self.uses_heads:
            nodes = nodes._replace(heads=space.get_heads(heads))
        if min_confidence or not count_only:
            nodes = nodes._replace(confidences=space.confidences)
        return run_program(
            self._program,
            space,
            nodes,
            column_count=0 if count_only else 1 + len(self.names),
            is_distinct=bool(self.distinct),
            min_confidence=min_confidence,
        )

    def _check_language(self, space: SearchSpace) -> None:
        if self.english_name:
            space.require_english(f"the pattern {self.english_name}")

    def __repr__(self) -> str:
        return f"Pattern({self.text!r}{', distinct=True' * self.distinct})"

    def __reduce__(self) -> tuple[object, ...]:
        create_pattern = partial(Pattern, distinct=self.distinct)
        state = {"sees_function_tags": self.sees_function_tags, "english_name": self.english_name}
        return create_pattern, (self.text,), state
