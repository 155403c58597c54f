"""Create an adapter over a larger encoder, with scorers initialized from a trained model.

A scorer's first layers are linear in a word or fencepost vector. A ridge regression from the new encoder's vectors to
the trained model's is folded into those layers, and the remaining weights are copied.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from headspan.models import read_config
from headspan.models.adapters import create_adapter_config
from headspan.models.encoders import load_pretrained
from headspan.models.pruning import keep_layers
from headspan.models.storage import build_network
from headspan.models.torch_model import TorchModel
from headspan.trees import read_trees

MAX_SENTENCES = 1500
PENALTY = 0.05
"""The ridge penalty, relative to the median channel's sum of squares."""


def create_model(trained: TorchModel, encoder: str, layers: int, frozen_layers: int, rank: int) -> TorchModel:
    """Create an untrained adapter.

    Args:
        trained: The model whose labels and scorer sizes are copied.
        encoder: The name or directory of the pretrained encoder.
        layers: The number of encoder layers to keep.
        frozen_layers: The number of lower layers without LoRA weights.
        rank: The LoRA rank.

    Returns:
        The new model.
    """
    adapter = create_adapter_config(encoder, None, rank, frozen_layers)
    pretrained = load_pretrained(encoder, dropout=trained.config.network.encoder_dropout, revision=adapter.revision)
    keep_layers(pretrained.encoder, layers)
    overrides = {
        "adapter": adapter,
        "encoder": pretrained.encoder.to_config(),
        "subwords": pretrained.subwords.config,
        "network": trained.config.network.model_copy(update={"word_shapes": False}),
    }
    config = trained.config.model_copy(update=overrides)
    return TorchModel(config, pretrained.subwords, build_network(pretrained.encoder, config).eval())


@torch.no_grad()
def transfer_scorers(trained: TorchModel, new: TorchModel, sentences: Sequence[Sequence[str]]) -> None:
    """Initialize the scorers of one model from another.

    Args:
        trained: The source model.
        new: The model to modify in place.
        sentences: Tokenized sentences on which the regression is fitted.
    """
    batches = [
        [sentences[index] for index in batch] for batch in new.plan_batches(new.subwords.split_sentences(sentences))
    ]
    inputs, targets = _collect_scorer_inputs(new, batches), _collect_scorer_inputs(trained, batches)
    regressions = {table: _fit_ridge(inputs[table], targets[table]) for table in inputs}
    tables = {"spans": "fenceposts"} | {
        name: scorer.pair_table or "vectors" for name, scorer in new.network.scorers.items()
    }
    for name, table in tables.items():
        _fold_regression(trained.network.get_submodule(name), new.network.get_submodule(name), *regressions[table])


def _collect_scorer_inputs(model: TorchModel, batches: Sequence[Sequence[Sequence[str]]]) -> dict[str, Tensor]:
    """Return the word vectors, including the root's, and the fencepost vectors, each of shape [row, channel]."""
    rows = defaultdict(list)
    for batch in batches:
        scores = model.network(
            model.subwords.collate_batch(model.subwords.split_sentences(batch)), list(map(len, batch))
        )
        for table in ("vectors", "fenceposts"):
            rows[table] += [
                vectors[: len(words) + 1] for vectors, words in zip(scores.tables[table], batch, strict=True)
            ]
    return {table: torch.cat(parts).double() for table, parts in rows.items()}


def _fit_ridge(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Fit `inputs @ matrix + intercept` to `targets` [row, channel], and return the matrix and intercept."""
    centred = inputs - inputs.mean(0)
    gram = centred.T @ centred
    matrix = torch.linalg.solve(gram + PENALTY * gram.diag().median() * torch.eye(len(gram)), centred.T @ targets)
    return matrix.float(), (targets.mean(0) - inputs.mean(0) @ matrix).float()


def _fold_regression(trained: nn.Module, new: nn.Module, matrix: Tensor, intercept: Tensor) -> None:
    weights = {key: weight.clone() for key, weight in trained.state_dict().items()}
    for name, layer in trained.named_modules():
        if isinstance(layer, nn.Linear) and name != "output":
            key = f"{name}.weight".lstrip(".")
            weights[key] = layer.weight @ matrix.T
            bias = "first.bias" if layer.bias is None else key.replace("weight", "bias")  # an additive scorer has one
            weights[bias] += layer.weight @ intercept
    new.load_state_dict(weights)


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("model", type=Path, help="the directory of the trained model")
    argument_parser.add_argument(
        "trees", type=Path, nargs="+", help="treebanks, of which a sample of the words is read"
    )
    argument_parser.add_argument("--out", type=Path, required=True)
    argument_parser.add_argument("--encoder", required=True)
    for flag in ("--encoder-layers", "--frozen-layers", "--lora-rank"):
        argument_parser.add_argument(flag, type=int, required=True, help="as in `headspan train`")
    arguments = argument_parser.parse_args()
    source = TorchModel.load(arguments.model, read_config(arguments.model), device="cpu")
    model = create_model(
        source, arguments.encoder, arguments.encoder_layers, arguments.frozen_layers, arguments.lora_rank
    )
    words = [tree.leaves() for file in arguments.trees for tree in read_trees(file)]
    transfer_scorers(source, model, random.Random(0).sample(words, min(MAX_SENTENCES, len(words))))
    arguments.out.mkdir(parents=True, exist_ok=True)
    model.save(arguments.out)
