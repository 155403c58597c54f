"""The learned head selector (Qi et al., B.2): a small Transformer over the labels of a local tree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel, PositiveInt
from safetensors.torch import load_file
from torch import Tensor, nn

from headspan.errors import wrap_load_errors
from headspan.files import PathName, read_versioned_json, write_text
from headspan.heads.finders import LocalFinder, LocalTree
from headspan.models.config import SELECTOR_FILE, SELECTOR_WEIGHTS_FILE
from headspan.models.weights import save_weights
from headspan.trees import get_category

FORMAT_VERSION = 1

PADDING, UNKNOWN = 0, 1


class SelectorConfig(BaseModel, frozen=True):
    """The content of `selector.json`. `training` is metadata, and does not affect the selector."""

    format_version: int = FORMAT_VERSION
    labels: tuple[str, ...]
    size: PositiveInt = 64
    layers: PositiveInt = 2
    attention_heads: PositiveInt = 4
    positions: PositiveInt = 16
    training: dict[str, Any] = {}


class SelectorNetwork(nn.Module):
    """Maps label ids [batch, 1 + child], with the parent's first, to scores [batch, child]."""

    def __init__(self, config: SelectorConfig) -> None:
        super().__init__()
        size = config.size
        self.parents, self.children_ = (nn.Embedding(len(config.labels) + 2, size) for _ in range(2))
        # Head rules search from either edge, so each child embeds its distance from both.
        self.from_left, self.from_right = (nn.Embedding(config.positions, size) for _ in range(2))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(size, config.attention_heads, 4 * size, 0.0, batch_first=True, norm_first=True)
            for _ in range(config.layers)
        )
        self.scorer = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))

    def forward(self, labels: Tensor) -> Tensor:
        is_padding, max_position = labels == PADDING, self.from_left.num_embeddings - 1
        left = torch.arange(labels.shape[1] - 1)
        right = (~is_padding[:, 1:]).sum(1, keepdim=True) - 1 - left
        parents = self.parents(labels[:, :1])
        position_embeddings = self.from_left(left.clamp(max=max_position)) + self.from_right(
            right.clamp(0, max_position)
        )
        vectors = torch.cat([parents, parents + self.children_(labels[:, 1:]) + position_embeddings], 1)
        for layer in self.layers:
            vectors = layer(vectors, src_key_padding_mask=is_padding)
        scores: Tensor = self.scorer(vectors[:, 1:]).squeeze(-1)
        return scores.masked_fill(is_padding[:, 1:], -1e9)


class Selector(LocalFinder):
    """The head finder of Qi et al., which predicts the head child from the labels of a local tree."""

    def __init__(self, config: SelectorConfig) -> None:
        super().__init__()
        self.config, self.network = config, SelectorNetwork(config).eval()
        self._ids = {label: index for index, label in enumerate(config.labels, UNKNOWN + 1)}

    def encode(self, local_trees: Sequence[LocalTree]) -> Tensor:
        """Return the padded label ids of `local_trees` as [tree, 1 + child], with the parent's first."""
        rows = [[self._ids.get(label, UNKNOWN) for label in (parent, *children)] for parent, children in local_trees]
        width = max(map(len, rows))
        return torch.tensor([row + [PADDING] * (width - len(row)) for row in rows])

    @torch.inference_mode()
    def choose(self, parent: str, children: tuple[str, ...]) -> tuple[int, bool]:
        """Return the index of the head among `children`, and whether any label was unknown."""
        labels = self.encode([(get_category(parent), tuple(map(get_category, children)))])
        return int(self.network(labels).argmax()), UNKNOWN in labels

    def describe_fallback(self) -> str:
        return "a label is new to the selector, so it chose by the others (--label-map translates labels)"

    def save(self, directory: Path) -> None:
        """Write the selector to `directory`. `selector.json` is written last, so it marks a complete directory."""
        weights = {name: weight.numpy() for name, weight in self.network.state_dict().items()}
        save_weights(weights, directory / SELECTOR_WEIGHTS_FILE)
        write_text(directory / SELECTOR_FILE, self.config.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, directory: PathName) -> Self:
        """Load a selector.

        Args:
            directory: The directory that `save` wrote.

        Returns:
            The selector.

        Raises:
            HeadspanError: If a file is missing, is corrupt or has a later format.
        """
        file = Path(directory, SELECTOR_FILE)
        content = read_versioned_json(file, FORMAT_VERSION)
        with wrap_load_errors(file), torch.random.fork_rng(devices=[]):
            selector = cls(SelectorConfig.model_validate(content))
        with wrap_load_errors(Path(directory, SELECTOR_WEIGHTS_FILE)) as weights:
            selector.network.load_state_dict(load_file(weights))
        return selector
