"""Count, on the CPU, the operations of a training step that would make the host wait for a GPU."""

import pytest
import torch

from headspan.training.dataset import Dataset
from headspan.training.trainer import Trainer
from support import BERKELEY
from synchronization import record_synchronizations

pytest.importorskip("triton")
pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="test_gpu.py counts the real synchronizations"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning:triton"),  # the interpreter takes log(0) in NumPy
]


def test_the_recorders_detect_each_kind_of_synchronization():
    values = torch.ones(3)
    operations = record_synchronizations(lambda: (values.tolist(), values[[0]], values.nonzero(), values[values > 0]))
    assert operations == ["tolist", "index on the host", "nonzero", "index"]


@pytest.mark.parametrize("changes", [{}, {"loss": "margin"}, {"lora_rank": 2}, BERKELEY], ids=str)
def test_a_training_step_synchronizes_at_most_three_times(
    tiny_settings, annotated_data, tmp_path, monkeypatch, changes
):
    from headspan.crf.triton_backend import TritonBackend

    monkeypatch.setattr("headspan.crf.operators.choose_backend", lambda *_, validate: TritonBackend(validate))
    settings = tiny_settings(tmp_path, word_shapes=True, **annotated_data, **changes)
    trainer = Trainer(settings, Dataset.read(settings), torch.device("cpu"))

    def run_step():
        assert trainer.compute_gradients([1, 2], 0).word_count > 0
        trainer.optimizer.step(0)

    operations = record_synchronizations(run_step)
    assert len(operations) <= 3, operations
