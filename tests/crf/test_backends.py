from unittest.mock import Mock

import pytest
import torch

from headspan.crf import backends, numba_backend
from headspan.crf.backends import choose_backend
from headspan.errors import UsageError

triton_backend = pytest.importorskip("headspan.crf.triton_backend")

GPU = torch.device("cuda:0")


@pytest.fixture
def mock_probe(monkeypatch):
    """Replace Triton's trial launch by one that raises `error`, or succeeds if it is None."""

    def install_mock(error):
        monkeypatch.setattr(triton_backend, "probe_device", Mock(side_effect=error))

    def clear_caches():
        backends._select_cuda_backend.cache_clear()
        backends._find_triton_error.cache_clear()

    clear_caches()
    yield install_mock
    clear_caches()


def test_auto_selects_triton_if_the_trial_kernel_runs(mock_probe, caplog):
    mock_probe(None)
    assert isinstance(choose_backend("auto", GPU), triton_backend.TritonBackend)
    assert not caplog.messages


def test_auto_falls_back_to_numba_with_one_warning(mock_probe, caplog):
    mock_probe(RuntimeError("Failed to find C compiler"))
    assert [choose_backend("auto", GPU) for _ in range(2)] == [numba_backend] * 2
    assert ["C compiler" in message for message in caplog.messages] == [True]
    with pytest.raises(UsageError, match="C compiler"):
        choose_backend("triton", GPU)


def test_out_of_memory_in_the_trial_does_not_disable_triton(mock_probe):
    mock_probe(torch.OutOfMemoryError())
    with pytest.raises(torch.OutOfMemoryError):
        choose_backend("auto", GPU)
    mock_probe(None)
    assert isinstance(choose_backend("auto", GPU), triton_backend.TritonBackend)
