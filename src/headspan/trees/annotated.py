"""The one type for a sentence with annotation, which treebank readers yield and training and evaluation consume."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple

from headspan.errors import UsageError, format_location
from headspan.trees.dependencies import UD, Governors
from headspan.trees.tree import Chain, Span, Tree

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from headspan.binarization import Target

    _Tree_co = TypeVar("_Tree_co", bound=Tree | None, default=Tree, covariant=True)
else:
    from typing import TypeVar

    _Tree_co = TypeVar("_Tree_co", covariant=True)  # `default` needs Python 3.13, and only type checkers read it


class GoldTraces(NamedTuple):
    """A tree from which traces are learned. It is complete in itself, so it may be a teacher's parse of the words.

    Attributes:
        brackets: The tree with any traces, as from `TracedTrees.format_brackets`.
        has_indices: Whether its source marks antecedents at all.
    """

    brackets: str
    has_indices: bool = True


class AnnotatedSentence(NamedTuple, Generic[_Tree_co]):
    """A sentence, its location, and its annotation. An annotation that it lacks is None.

    The type parameter is the type of `tree`: a plain `AnnotatedSentence` has a tree, and an `AnySentence` may lack one.

    Attributes:
        file: The name of the source file, or "" if there is none.
        line: The line on which the sentence starts, counted from 1, or 0 if there is no file.
        tree: The constituency tree.
        raised: Whether the tree had crossing branches in the file.
        forms: The words. They may be omitted if there is a tree; read them through `words`.
        tags: The treebank-specific tag (XPOS) of each word, with None for an untagged word.
        ud: The Universal Dependencies. A relation that the file omits is "".
        lemmas: The lemma of each word, with None for an unknown one.
        features: The UD features of each word, as in `Sentence.features`.
        multiword: The form and word count of each multiword token, by the index of its first word.
        text: The raw text. It ends in a space unless the next sentence follows without one.
        starts_paragraph: Whether a paragraph starts with this sentence.
        functions: The label chain of each phrase, including function tags such as the `SBJ` of `NP-SBJ`.
        forest: In training, the set of binary trees that represent `tree`.
        traces: In training, the tree with its traces, if its source annotates those.
    """

    file: str
    line: int
    tree: _Tree_co
    raised: bool = False
    forms: tuple[str, ...] = ()
    tags: Sequence[str | None] | None = None
    ud: UD | None = None
    multiword: Mapping[int, tuple[str, int]] = {}
    text: str | None = None
    starts_paragraph: bool = False
    functions: Mapping[Span, Chain] | None = None
    forest: "Target | None" = None
    traces: GoldTraces | None = None
    lemmas: Sequence[str | None] | None = None
    features: Sequence[str | None] | None = None

    @property
    def words(self) -> tuple[str, ...]:
        """`forms`, or the leaves of `tree` if they are omitted."""
        return self.forms if self.forms or self.tree is None else tuple(self.tree.leaves())

    @property
    def governors(self) -> Governors:
        """The governor of each word in `ud`. Raises `UsageError` if `ud` is None."""
        if self.ud is None:
            raise UsageError(f"{self.location}: the sentence has no dependencies; read it from a CoNLL-U file")
        return self.ud.governors

    @property
    def location(self) -> str:
        """The file and line, formatted for messages."""
        return format_location(self.file, self.line)


AnySentence = AnnotatedSentence[Tree | None]
"""An `AnnotatedSentence` that may have no tree."""
