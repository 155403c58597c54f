"""One of the two processes of `test_distributed.py`. Starting is slow, so it goes through all the cases at once."""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import torch
from safetensors.torch import save_file

from headspan import HeadspanError
from headspan.training import Settings, train
from headspan.training.dataset import Dataset
from headspan.training.distributed import join_process_group
from headspan.training.optimizer import Optimizer
from headspan.training.trainer import Trainer


def compute_gradients(settings, sentences, *processes):
    trainer = Trainer(settings, Dataset.read(settings), torch.device("cpu"), *processes)
    network = trainer.model.network
    network.register_parameter("unused", unused := torch.nn.Parameter(torch.ones(1)))
    trainer.optimizer.dense_weights.append(unused)
    for weight in trainer.optimizer.dense_weights:
        if not weight.any():  # the biaffines and half the adapter start at zero, and would pass no gradient down
            torch.nn.init.normal_(weight, std=0.1, generator=torch.Generator().manual_seed(0))
    losses = trainer.compute_gradients(sentences, 0).metrics[1:]
    gradients = {name: weight.grad.to_dense() for name, weight in network.named_parameters() if weight.grad is not None}
    return gradients | {"losses": losses}


def run_training(settings, **options):
    try:
        return train(Settings(**settings), **options).epoch
    except HeadspanError as error:
        return str(error)


def main(directory, rank):
    cases, run = json.loads((directory / "work.json").read_text())
    with join_process_group("cpu") as processes:
        for name, (settings, sentences) in cases.items():
            save_file(compute_gradients(Settings(**settings), sentences, processes), directory / f"{name}-{rank}")

    def fail_in_rank_1(self, done, step=Optimizer.step):
        if (rank, done) == (1, 6):
            raise HeadspanError("the card has failed")
        step(self, done)

    broken = run | {"out": str(directory / "broken")}
    outcomes = {
        "unbroken": run_training(run),
        "in use": run_training(run),
        "unlike": run_training(broken | {"seed": rank}),
    }
    with patch.object(Optimizer, "step", fail_in_rank_1):
        outcomes["broken"] = run_training(broken)
    outcomes["resumed"] = run_training(broken, resume=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(os.environ["RANK"]))
