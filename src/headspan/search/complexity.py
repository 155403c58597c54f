"""Syntactic complexity: the nine counts and fourteen ratios of Lu (2010), and four measures of a tree's shape."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, Self, get_args

import numpy as np

from headspan.columns import FloatArray
from headspan.corpus import Corpus, Matches, Origin
from headspan.errors import UsageError, check_choice
from headspan.patterns import Pattern
from headspan.patterns.search_space import SearchSpace
from headspan.search.groups import RunSums, sum_documents, sum_runs
from headspan.search.shapes import PUNCTUATION_TAGS, SHAPE_SUMS, compute_shape_sums
from headspan.trees import Tree

Rules = Literal["l2sca", "paper"]
"""Those of the released L2SCA program, or those of Lu's paper."""

COUNTS = ("W", "S", "VP", "C", "T", "DC", "CT", "CP", "CN")
RATIOS = {
    "MLS": ("W", "S"),
    "MLT": ("W", "T"),
    "MLC": ("W", "C"),
    **{
        ratio: (ratio.split("/")[0], ratio.split("/")[1])
        for ratio in ["C/S", "VP/T", "C/T", "DC/C", "DC/T", "T/S", "CT/T", "CP/T", "CP/C", "CN/T", "CN/C"]
    },
}
SHAPES = {
    "depth": ("levels", "S"),
    "yngve": ("yngve", "words"),
    "frazier": ("frazier", "words"),
    "dependency_distance": ("distance", "arcs"),
}
"""As for `RATIOS`, each measure's numerator and denominator among the sums of a `Complexity`."""
MEASURES = (*COUNTS, *RATIOS, *SHAPES, "failed")

_SUMS = (*COUNTS, *SHAPE_SUMS, "failed")


@cache
def get_count_patterns(rules: Rules = "l2sca") -> dict[str, tuple[Pattern, ...]]:
    """Return, for each of the nine counts, the patterns whose matches in clean trees add up to it."""
    check_choice("set of rules", rules, get_args(Rules))
    finite, sentence = "MD|VBD|VBP|VBZ", "S|SBARQ|SINV|SQ"
    t_unit = f"({sentence} [> _ROOT_ | $-- {sentence} !>> SBAR|VP])"
    verb_phrases = ["VP > S|SINV|SQ"]
    if rules == "paper":
        word = f"/^(?!(?:{'|'.join(map(re.escape, sorted(PUNCTUATION_TAGS)))})$)/ < (__ !< __)"
        clause = f"(S|SINV|SQ < (VP <# {finite}))"
        clause_fragment, t_unit_fragment = "FRAG > _ROOT_ !<< VP", "FRAG > _ROOT_"
    else:
        word = r"/^[A-Z]+\$?$/ < (/^[^-()]+$/ !< __)"
        finite_vp = f"(VP [<# {finite} | < CC < (VP <# {finite})])"
        clause = f"(S|SINV|SQ [< {finite_vp} | <# {finite} | > _ROOT_ <, (VP <# VB)])"
        clause_fragment, t_unit_fragment = f"FRAG > _ROOT_ !<< {clause}", f"FRAG > _ROOT_ !<< {t_unit}"
        verb_phrases.append(f"{finite} > (SQ !< VP)")
    texts = {
        "W": [word],
        "S": ["_ROOT_"],
        "VP": verb_phrases,
        "C": [clause, clause_fragment],
        "T": [t_unit, t_unit_fragment],
        "DC": [f"SBAR < {clause}"],
        "CT": [f"{t_unit} << (SBAR < {clause})"],
        "CP": ["ADJP|ADVP|NP|VP < CC"],
        "CN": [
            "NP !> NP [<< JJ|POS|PP|S|VBG | << (NP $++ NP !$+ CC)]",
            "SBAR [> VP | $+ VP] [<# WHNP | <# (IN < that|That|for|For) | <, S]",
            "S $+ VP < (VP <# VBG|TO)",
        ],
    }
    return {name: tuple(Pattern(text, distinct=True) for text in texts[name]) for name in COUNTS}


@dataclass(eq=False)
class Complexity:
    """The measures of a text.

    Attributes:
        rules: The rules by which it is counted.
        sums: The totals over its sentences, as `measure_sentences` gives them.

    Examples:
        >>> text = Complexity()
        >>> text.add(Tree.from_string("(S (NP (PRP It)) (VP (VBD rained)) (. .))"))
        >>> text.to_dict()["MLC"]
        2.0
    """

    rules: Rules = "l2sca"
    sums: FloatArray = field(default_factory=lambda: np.zeros(len(_SUMS)))

    @property
    def failed(self) -> int:
        """The number of sentences that could not be parsed."""
        return int(self.sums[-1])

    def add(self, tree: Tree) -> None:
        """Count one more sentence. For many, `measure` is much faster.

        Raises:
            UsageError: `tree` has no words, or lacks the Penn Treebank's tags.
        """
        if not (corpus := Corpus.from_trees([tree])).cleaned_trees.lengths[0]:
            raise UsageError("a tree without words has no complexity")
        self.sums = self.sums + measure(corpus, self.rules).sums

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rules, self.sums + other.sums)

    def to_dict(self) -> dict[str, int | float]:
        """Return the counts, the ratios to four decimals, and `failed`. As in L2SCA, a ratio over zero is 0."""
        sums = dict(zip(_SUMS, self.sums.tolist(), strict=True))
        ratios = {
            name: round(sums[numerator] / sums[denominator], 4) if sums[denominator] else 0.0
            for name, (numerator, denominator) in (RATIOS | SHAPES).items()
        }
        return {name: int(sums[name]) for name in COUNTS} | ratios | {"failed": self.failed}


def measure_sentences(corpus: Corpus, rules: Rules = "l2sca") -> FloatArray:
    """Return `[sentence_count, sum_count]`: for each sentence its `COUNTS`, its `SHAPE_SUMS`, and 1 if it failed."""
    space = _get_english_trees(corpus)
    counts = [
        sum(pattern.run(space, count_only=True).counts for pattern in patterns)
        for patterns in get_count_patterns(rules).values()
    ]
    return np.column_stack([*counts, compute_shape_sums(space.trees), corpus.sentences.is_failed])


def measure_runs(corpus: Corpus, by: Sequence[str], rules: Rules) -> list[RunSums]:
    """Add `measure_sentences` up over the runs of sentences that agree in the keys `by`."""
    return sum_runs(corpus, measure_sentences(corpus, rules), by)


def measure(corpus: Corpus, rules: Rules = "l2sca") -> Complexity:
    """Measure all sentences of `corpus` as one text.

    Args:
        corpus: English trees.
        rules: Those of the released L2SCA program, or those of Lu's paper.

    Returns:
        The measures.

    Raises:
        UsageError: A tree lacks the Penn Treebank's tags.
    """
    return Complexity(rules, measure_sentences(corpus, rules).sum(axis=0))


def measure_documents(corpus: Corpus, rules: Rules = "l2sca") -> Iterator[tuple[Origin, Complexity]]:
    """Measure each file, and each row of a table. The arguments and errors are those of `measure`.

    Returns:
        The origin of each document's first sentence, with the document's measures.
    """
    documents = sum_documents(measure_runs(corpus, (), rules))
    return ((origin, Complexity(rules, sums)) for origin, sums in documents)


def find_counted(corpus: Corpus, count: str, rules: Rules = "l2sca") -> Matches:
    """Return the matches behind `count`, which is one of the nine `COUNTS`. The rest is as for `measure`."""
    check_choice("count", count, COUNTS)
    _get_english_trees(corpus)
    return corpus.collect_matches(get_count_patterns(rules)[count], "bare")


def _get_english_trees(corpus: Corpus) -> SearchSpace:
    """Penn-style trees get Collins's heads, as the counts need, whatever their own are."""
    space = corpus.get_search_space("bare")
    space.require_english("complexity")
    return space
