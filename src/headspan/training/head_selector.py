"""Training a head selector and its lookup table on a treebank with dependencies."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headspan import heads
from headspan.errors import TrainingError, require_torch
from headspan.files import DEFAULT_ENCODING, PathName, check_output_directory, make_directory
from headspan.heads.lookup import HeadCounts
from headspan.models.config import LOOKUP_FILE, SELECTOR_FILE, SELECTOR_WEIGHTS_FILE
from headspan.trees import Tree

if TYPE_CHECKING:
    from torch import Tensor, nn

    from headspan.models.selector import Selector

DEFAULT_SELECTOR_EPOCHS = 40

_BATCH_SIZE = 64
_PEAK_LEARNING_RATE = 3e-3
_LABEL_DROPOUT = 0.03  # trains the embedding of the unknown label
_MIN_STEPS = 300


def train_selector(
    trees: Iterable[Tree],
    dependencies: heads.DependencyHeads,
    out: PathName,
    *,
    rules: PathName = "collins",
    label_map: PathName | None = None,
    epochs: int = DEFAULT_SELECTOR_EPOCHS,
    seed: int = 1,
    encoding: str = DEFAULT_ENCODING,
    threads: int | None = None,
    overwrite: bool = False,
) -> heads.HeadFinder:
    """Train a head selector, and store it together with a lookup table.

    Args:
        trees: The training trees.
        dependencies: The dependency trees of the same sentences. Afterwards, `dependencies.coverage` counts the
            sentences and phrases that were skipped.
        out: The output directory.
        rules: The rule set or rule file that the lookup table falls back on.
        label_map: A label map to apply to the trees before training.
        epochs: The number of passes over the distinct local trees. It is increased to give at least 300 steps.
        seed: The random seed.
        encoding: The encoding of the rule file and the label map.
        threads: The number of CPU threads. The default is one per core.
        overwrite: Replace an existing selector in `out`.

    Returns:
        The selector.

    Raises:
        HeadspanError: If PyTorch is missing, `out` is in use, the files don't match, or no phrase has a dependency
            head.
    """
    require_torch("training a head selector")
    output_directory, fallback_rules = Path(out), heads.rules(rules, encoding)
    partial_files = LOOKUP_FILE, SELECTOR_WEIGHTS_FILE
    check_output_directory(
        output_directory, "selector", SELECTOR_FILE, overwrite=overwrite, partial_files=partial_files
    )
    counts = heads.count_heads(
        dependencies.gold(map(heads.label_map(label_map, encoding).apply, trees) if label_map else trees)
    )
    if not counts:
        raise TrainingError("there are no training examples: no phrase with several children has a dependency head")
    make_directory(output_directory)

    from headspan.models.devices import use_thread_count

    metadata = {"epochs": epochs, "seed": seed, "label_map": label_map and Path(label_map).name}
    with use_thread_count(threads):
        selector = fit_selector(counts, epochs=epochs, seed=seed, metadata=metadata | vars(dependencies.coverage))
    (output_directory / SELECTOR_FILE).unlink(missing_ok=True)
    heads.Lookup.learn(counts, fallback_rules).save(output_directory / LOOKUP_FILE)
    selector.save(output_directory)
    return selector


def fit_selector(counts: HeadCounts, *, epochs: int, seed: int, metadata: dict[str, Any]) -> "Selector":
    """Train the selector's network (Qi et al., B.2).

    An epoch presents each distinct local tree once, with the relative frequencies of its heads as the target. Its
    weight grows with the log of its count, because frequent local trees are learned early and unseen ones resemble the
    rare ones.

    Args:
        counts: For each local tree, how often each child is the head.
        epochs: The minimum number of epochs.
        seed: The random seed.
        metadata: What to store under `training` in the selector's configuration.

    Returns:
        The selector, in evaluation mode.
    """
    import torch

    from headspan.models.selector import Selector, SelectorConfig

    local_trees = sorted(counts, key=lambda local_tree: (len(local_tree[1]), local_tree))
    labels = sorted({label for parent, children in local_trees for label in (parent, *children)})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        selector = Selector(SelectorConfig(labels=tuple(labels), training=metadata))
        inputs = selector.encode(local_trees)
        targets = torch.zeros(len(inputs), inputs.shape[1] - 1)
        for row, local_tree in zip(targets, local_trees, strict=True):
            total = counts[local_tree].total()
            for head, count in counts[local_tree].items():
                row[head] = count / total * (1 + math.log(total))
        _run_training_loop(selector.network.train(), inputs, targets, epochs)
    selector.network.eval()
    return selector


def _run_training_loop(network: "nn.Module", inputs: "Tensor", targets: "Tensor", epochs: int) -> None:
    """Minimize the weighted cross-entropy of `targets` [tree, child], given label ids `inputs` [tree, 1 + child]."""
    import torch

    from headspan.models.selector import PADDING, UNKNOWN

    widths = (inputs != PADDING).sum(1)
    steps_per_epoch = math.ceil(len(inputs) / _BATCH_SIZE)
    epochs = max(epochs, math.ceil(_MIN_STEPS / steps_per_epoch))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _PEAK_LEARNING_RATE, epochs * steps_per_epoch, pct_start=0.1
    )
    for _ in range(epochs):
        # Sorting by randomly scaled width reduces padding, and still varies the batches between epochs.
        batches = (widths * (1 + torch.rand(len(inputs)))).argsort().split(_BATCH_SIZE)
        for index in torch.randperm(steps_per_epoch).tolist():
            rows = batches[index]
            labels = inputs[rows, : int(widths[rows].max())]
            labels = labels.masked_fill((torch.rand(labels.shape) < _LABEL_DROPOUT) & (labels != PADDING), UNKNOWN)
            loss = -(network(labels).log_softmax(1) * targets[rows, : labels.shape[1] - 1]).sum() / _BATCH_SIZE
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
