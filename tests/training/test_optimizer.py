from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from headspan.training.dataset import Dataset
from headspan.training.optimizer import Optimizer
from headspan.training.trainer import Trainer

TOTAL_STEPS = 20


@pytest.fixture(scope="module")
def network(tiny_settings):
    settings = tiny_settings("unused")
    return Trainer(settings, Dataset.read(settings), torch.device("cpu")).model.network


@pytest.mark.parametrize("first_step", [0, 1, 2, 13])
@pytest.mark.parametrize("warmup", [0.0, 0.1, 1.0])
def test_the_schedule_is_that_of_released_checkpoints(network, tiny_settings, warmup, first_step):
    settings = tiny_settings("unused", warmup=warmup)
    optimizer, actual = Optimizer(network, settings, TOTAL_STEPS), []
    for part in optimizer._optimizers:
        part.register_step_pre_hook(lambda part, *_: actual.extend(group["lr"] for group in part.param_groups))
    expected, warmup_steps = [], round(warmup * TOTAL_STEPS)
    for step in range(first_step, TOTAL_STEPS):
        optimizer.step(step)
        factor = min((step + 1) / (warmup_steps + 1), (TOTAL_STEPS - step) / max(TOTAL_STEPS - warmup_steps, 1))
        expected += [rate * factor for rate in (settings.encoder_lr, settings.lr, settings.encoder_lr)]
    assert actual == expected


def test_the_sparse_embedding_gradient_equals_the_dense_one(network):
    table = network.encoder.piece_embeddings
    dense_table = deepcopy(table)
    dense_table.sparse = False
    for ids in np.array([[5, 7, 5], [9, table.padding_idx, 7]]), np.array([[7, 4]]):
        output_gradient = torch.randn(*ids.shape, table.embedding_dim, generator=torch.Generator().manual_seed(0))
        network.encoder.embed_pieces(ids).backward(output_gradient)
        dense_table(torch.from_numpy(ids)).backward(output_gradient)
        assert_close(table.weight.grad.to_dense(), dense_table.weight.grad)
    table.weight.grad = None
