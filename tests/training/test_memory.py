from unittest.mock import Mock

import pytest
import torch

from headspan import HeadspanError
from headspan.training import train
from headspan.training.optimizer import Optimizer


def raise_gpu_error(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def allocate_too_much(*_):
    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("fail", [raise_gpu_error, allocate_too_much])
def test_out_of_memory_names_an_option_and_the_run_resumes(tiny_settings, few_trees, tmp_path, monkeypatch, fail):
    settings = tiny_settings(tmp_path, train=few_trees)
    with monkeypatch.context() as patch:
        patch.setattr(Optimizer, "step", fail)
        with pytest.raises(HeadspanError, match=r"out of memory .* Add --resume --accumulate 2"):
            train(settings)
    with monkeypatch.context() as patch:
        patch.setattr(Optimizer, "load_state_dict", fail)
        with pytest.raises(HeadspanError, match=r"^out of memory while loading .* another --device"):
            train(settings, resume=True)
    train(tiny_settings(tmp_path, train=few_trees, accumulate=2), resume=True)
    assert (tmp_path / "model.safetensors").exists()


def test_other_runtime_errors_propagate(tiny_settings, few_trees, tmp_path, monkeypatch):
    monkeypatch.setattr(Optimizer, "step", Mock(side_effect=RuntimeError("shape mismatch")))
    with pytest.raises(RuntimeError, match="shape mismatch"):
        train(tiny_settings(tmp_path, train=few_trees))
