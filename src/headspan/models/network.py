"""The network of Hou & Li (4.2): an encoder, pooling into word vectors, and the scorers of the output layers."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from headspan.crf.transfers import copy_to_device
from headspan.layers import NetworkScores, Scorer
from headspan.layers.base import Rows
from headspan.models.config import ModelConfig
from headspan.models.encoders import Encoder
from headspan.models.operations import Dropout, exclude_cudnn_attention, to_bfloat16
from headspan.models.scorers import Additive, Biaffine, BiaffineClassifier, FeatureClassifier, Tagger
from headspan.models.subwords import SHAPE_COUNT, EncoderInput


class Network(nn.Module):
    """The encoder and all scorers of a model, in PyTorch.

    Each scorer is a submodule under its own name. `spans` and `arcs` score the tree, and the rest a layer.
    """

    def __init__(self, encoder: Encoder, config: ModelConfig) -> None:
        super().__init__()
        self.encoder, self.sizes = encoder, config.network
        self.dropout = Dropout(config.network.encoder_dropout)
        self.shapes = nn.Parameter(torch.zeros(SHAPE_COUNT, encoder.piece_size)) if config.network.word_shapes else None
        self.add_architecture_modules()
        self.scorers = ({"arcs": Scorer("arcs")} if config.finds_heads else {}) | config.layers.scorers
        for name, scorer in self.scorers.items():
            self.add_module(name, self.make_scorer(name, scorer))

    def add_architecture_modules(self) -> None:
        """Add the modules that are specific to the architecture, and set `word_size` and `fencepost_size`."""
        self.word_size = self.fencepost_size = self.encoder.size
        self.spans = Biaffine(self.encoder.size, self.sizes.span_size, self.sizes.dropout)

    def make_scorer(self, name: str, scorer: Scorer) -> nn.Module:
        """Build the module for the `scorer` that a layer requests under `name`."""
        sizes, classes = self.sizes, len(scorer.classes)
        if scorer.kind == "arcs":
            return Biaffine(self.word_size, sizes.arc_size, sizes.dropout)
        if scorer.kind == "word_classes":
            return Tagger(self.word_size, classes)
        if scorer.kind == "feature_classes":
            return FeatureClassifier(self.word_size, sizes.classifier_size, sizes.dropout, scorer)
        if name == "labels":
            module = BiaffineClassifier if sizes.architecture == "biaffine" else Additive
            return module(self.fencepost_size, sizes.label_size, sizes.dropout, classes)
        input_size = self.fencepost_size if scorer.kind == "span_classes" else self.word_size
        return Additive(input_size, sizes.classifier_size, sizes.dropout, classes)

    @property
    def device(self) -> torch.device:
        return self.encoder.piece_embeddings.weight.device

    def forward(self, batch: EncoderInput, lengths: Sequence[int]) -> NetworkScores[Tensor]:
        """Score a batch.

        Args:
            batch: The encoder's input, on the host.
            lengths: The word count of each sentence.

        Returns:
            The scores, on the network's device.
        """
        positions, offsets = (copy_to_device(array, self.device) for array in (batch.positions, batch.offsets))
        with exclude_cudnn_attention(self.device):
            pieces = self._encode_batch(batch).flatten(0, 1).float()
            pooled = nn.functional.embedding_bag(positions, pieces, offsets[:-1], mode="mean")
            words = self.dropout(to_bfloat16(pooled).unflatten(0, (-1, batch.slots)))
            tables = self.score_words(words, offsets.diff().view(-1, batch.slots) > 0)
        return NetworkScores(lengths, tables, lambda name, rows: self._classify(tables, name, rows))

    def _encode_batch(self, batch: EncoderInput) -> Tensor:
        """Return the encoder's vectors, [row, piece, size]."""
        device = self.device
        if not (self.training and self.encoder.is_optimized and torch.is_grad_enabled()):
            ids, shapes = (copy_to_device(array, device) for array in (batch.ids, batch.shapes))
            return self.encode(ids, shapes, self._copy_mask(batch))
        embeddings = self.encoder.embed_pieces(batch.ids)
        if self.shapes is not None:
            embeddings = embeddings + nn.functional.embedding(copy_to_device(batch.shapes, device), self.shapes)
        return self.encoder.encode_embeddings(embeddings, self._copy_mask(batch))

    def _copy_mask(self, batch: EncoderInput) -> Tensor | None:
        """Return the padding mask on the device, or None if no row is padded, which makes attention faster."""
        return None if batch.mask.all() else copy_to_device(batch.mask, self.device)

    def encode(self, ids: Tensor, shapes: Tensor, mask: Tensor | None) -> Tensor:
        """Run the encoder.

        Args:
            ids: The piece ids, [row, piece].
            shapes: The word shape ids, [row, piece].
            mask: [row, piece], false for padding. None if there is no padding.

        Returns:
            The vectors of the last layer, [row, piece, size].
        """
        features = None if self.shapes is None else nn.functional.embedding(shapes, self.shapes)
        vectors: Tensor = self.encoder(ids, mask, features)
        return vectors

    def score_words(self, words: Tensor, is_real: Tensor) -> dict[str, Tensor]:
        """Compute the tables of `NetworkScores` from word vectors.

        Args:
            words: [batch, slot, size]. The slots are the start token, the words, the end token and padding.
            is_real: [batch, slot], false for padding.

        Returns:
            The tables, by name.
        """
        fenceposts = to_fenceposts(*words.chunk(2, -1))
        return {"spans": self.spans(fenceposts), **self.compute_tables(words, fenceposts)}

    def compute_tables(self, words: Tensor, fenceposts: Tensor) -> dict[str, Tensor]:
        """Run the scorers that take a whole batch.

        Args:
            words: [batch, slot, word_size], as for `score_words`.
            fenceposts: [batch, slot - 1, fencepost_size].

        Returns:
            Each scorer's output by its name, and the pair classifiers' inputs as `fenceposts` and `vectors`.
        """
        inputs = {"arcs": words[:, :-1], "word_classes": words[:, 1:-1]}  # the start token stands for the root
        tables = {"fenceposts": fenceposts, "vectors": inputs["arcs"]}
        for name, scorer in self.scorers.items():
            if not scorer.pair_table:
                tables[name] = self.get_submodule(name)(inputs[scorer.kind]).float()
        return tables

    def _classify(self, tables: Mapping[str, Tensor], name: str, rows: Rows) -> Tensor:
        table = tables[(scorer := self.scorers[name]).pair_table]
        inputs = (copy_to_device(part, table.device) for part in scorer.split_rows(rows, rows[:, 0] * table.shape[1]))
        logits: Tensor = self.get_submodule(name)(table.flatten(0, 1), *inputs)
        return logits.float()


def to_fenceposts(forward: Tensor, backward: Tensor) -> Tensor:
    """Represent each fencepost by halves of the vectors of its two adjacent words (Stern et al. 2017).

    Args:
        forward: The halves for the preceding word, [batch, slot, size].
        backward: The halves for the following word, [batch, slot, size].

    Returns:
        [batch, slot - 1, 2 * size].
    """
    return torch.cat([forward[:, :-1], backward[:, 1:]], -1)
