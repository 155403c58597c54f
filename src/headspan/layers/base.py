"""The interface of an output layer, and its inputs: a network's scores, and the decoded trees to annotate."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from headspan.caching import cached_property
from headspan.columns import BoolArray, Int32Array, Strings
from headspan.trees import AnySentence, TreeColumns

if TYPE_CHECKING:
    from torch import Tensor

Rows = NDArray[np.int64]
Array = TypeVar("Array")

SYMBOL_COUNT = 256
"""The number of embeddings of a `feature_classes` scorer."""


class Scorer(NamedTuple):
    """The specification of a network module that a layer needs. `kind` is one of:

    - `arcs`: scores every arc, as [batch, head, dependent], where 0 is the root.
    - `word_classes`: scores the `classes` of every word, as [batch, word, class].
    - `span_classes`, `arc_classes`: score the `classes` of the spans or arcs that are passed to `classify`.
    - `feature_classes`: scores the `classes` of the rows that are passed to `classify`. After its sentence, a row has
      `word_count` words, which count from 1, and `feature_count` ids below `SYMBOL_COUNT`.
    """

    kind: Literal["arcs", "word_classes", "span_classes", "arc_classes", "feature_classes"]
    classes: Sequence[Hashable] = ()
    word_count: int = 2
    feature_count: int = 0

    @property
    def pair_table(self) -> str:
        """The name of the table whose vectors this scorer classifies in pairs, or "" if it classifies no pairs."""
        return {"span_classes": "fenceposts", "arc_classes": "vectors", "feature_classes": "vectors"}.get(self.kind, "")

    def split_rows(self, rows: Rows, offsets: Rows) -> tuple[Rows, Rows]:
        """Convert the `rows` of `classify` to the module's two index inputs, given each row's offset into the table."""
        if self.kind == "feature_classes":
            return rows[:, 1 : 1 + self.word_count] + offsets[:, None], rows[:, 1 + self.word_count :].copy()
        return rows[:, 1] + offsets, rows[:, 2] + offsets

    def create_example_rows(self, row_count: int, length: int) -> Rows:
        """Create rows for `classify`, for a batch whose first sentence has `length` words."""
        width = self.word_count + self.feature_count
        return np.insert(np.arange(row_count * width).reshape(-1, width) % min(length + 1, SYMBOL_COUNT), 0, 0, 1)


@dataclass(frozen=True)
class NetworkScores(Generic[Array]):
    """A network's scores for a batch of sentences: tensors in training, and NumPy arrays in parsing.

    Attributes:
        lengths: The number of words in each sentence.
        tables: The output of each scorer for the whole batch, by name.
        classify: A function from a scorer's name and rows of (sentence, start, end) or (sentence, head, dependent) to
            scores of shape [row, class].
        posteriors: In training, [batch, start, end]: each span's probability in the forest of the gold tree.
        forest_spans: In training, a row of (sentence, start, end) for each span whose posterior may be nonzero.
    """

    lengths: Sequence[int]
    tables: Mapping[str, Array]
    classify: Callable[[str, Rows], Array]
    posteriors: Array | None = None
    forest_spans: Rows | None = None


ArrayScores = NetworkScores[NDArray[np.float32]]


@dataclass
class DecodedBatch:
    """The decoded trees of a batch, which the layers annotate. A sentence may have several parses.

    Attributes:
        sentences: [parse], the batch index of each parse's sentence.
        lengths: [parse], the number of words.
        forms: [word], the words of all parses, end to end.
        forests: [parse, start, end], span scores that allow only the binarizations of the parse.
        trees: The tree of each parse, with its heads. A layer may replace the trees.
        node_starts: [node], the position of each node's first word in its sentence.
        node_ends: [node], the position after its last word.
        token_columns: [word] each, by the name of a field of `TokenColumns`. Layers add the entries.
        keeps_functions: [parse], whether the tree came with its function tags. None if no tree did.
    """

    sentences: Rows
    lengths: Rows
    forms: Strings
    forests: NDArray[np.float64]
    trees: TreeColumns
    node_starts: Int32Array
    node_ends: Int32Array
    token_columns: dict[str, Any] = field(default_factory=dict)
    keeps_functions: BoolArray | None = None

    @cached_property
    def word_mask(self) -> BoolArray:
        """[parse, n]. Which cells of a padded array hold a word."""
        return np.less(np.arange(self.forests.shape[1] - 1), self.lengths[:, None])

    @cached_property
    def word_sentences(self) -> Rows:
        """[word]. The batch index of each word's sentence."""
        return self.sentences.repeat(self.lengths)

    @cached_property
    def word_positions(self) -> Rows:
        """[word]. The index of each word in its sentence."""
        return self.word_mask.nonzero()[1]


class Layer(BaseModel, frozen=True, extra="forbid"):
    """An output layer. Its fields are its vocabulary, and are stored in the model's configuration."""

    name: ClassVar[str]
    """The prefix of the layer's `NAME_loss` in the log, and of its `NAME_weight` setting."""

    @abstractmethod
    def get_vocabularies(self) -> dict[str, Sequence[str]]:
        """Return the classes that the layer predicts, by a title for display."""

    @abstractmethod
    def define_scorers(self) -> dict[str, Scorer]:
        """Return the scorers that the layer needs, by the attribute names that they get in the network."""

    @abstractmethod
    def build_targets(self, example: AnySentence) -> Sequence[Sequence[int]]:
        """Extract the training targets of a sentence.

        Args:
            example: The training sentence.

        Returns:
            Integer rows of equal width, or no rows if `example` lacks this layer's annotation.
        """

    @abstractmethod
    def compute_loss(self, scores: "NetworkScores[Tensor]", targets: Rows) -> "Tensor":
        """Compute the layer's loss.

        Args:
            scores: The network's scores for a batch.
            targets: [row, 1 + width]: the target rows of all sentences, each preceded by its sentence's batch index.

        Returns:
            The loss, summed over the batch, as a scalar.
        """

    def decode(self, scores: NetworkScores[NDArray[np.float32]], parses: DecodedBatch) -> None:
        """Add this layer's predictions from `scores` to `parses`, in place."""

    @abstractmethod
    def merge_classes(self, other: Self) -> Self:
        """Return a layer with the classes of both this layer and `other`, the source model's layer."""

    def find_nearest_class(self, new_class: Any) -> Hashable:
        """Return the class whose weights initialize `new_class`, which the source model lacks, or None."""
        return None


def build_class_index(classes: Sequence[Hashable]) -> dict[Any, int]:
    """Return a mapping from each of `classes` to its index."""
    return {item: index for index, item in enumerate(classes)}


def stack_columns(*columns: NDArray[np.integer]) -> Rows:
    """Return the rows of `columns`. For one sentence, this takes a third of the time of `np.column_stack`."""
    return np.array(columns, np.int64).T.copy()


def to_tensor(array: NDArray[Any], like: "Tensor") -> "Tensor":
    """Copy `array` to the device of `like`. Unlike indexing with the array itself, this does not wait for a GPU."""
    from headspan.crf.transfers import copy_to_device

    return copy_to_device(array, like.device)


def compute_cross_entropy(logits: "Tensor", classes: Rows) -> "Tensor":
    """Return the negative log probability of each of the `classes[row]` under `logits[row, class]`, as [row]."""
    from torch.nn import functional

    return functional.cross_entropy(logits, to_tensor(classes, logits), reduction="none")


def select_best_classes(logits: NDArray[np.float32], classes: Sequence[str], parses: DecodedBatch) -> Strings:
    """Return the class with the highest of `logits[batch, word, class]` for each word of `parses`."""
    return Strings(logits.argmax(-1)[parses.word_sentences, parses.word_positions].astype(np.int32), classes)
