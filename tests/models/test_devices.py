import os
from unittest.mock import Mock

import pytest
import torch

import headspan
from headspan.errors import UsageError
from headspan.models import devices, read_config, runtimes
from support import DATA


@pytest.fixture
def mock_gpu(monkeypatch):
    """Make PyTorch report a GPU, whose kernels raise `error`, or succeed if it is None."""

    def install_mock(error=None):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch, "ones", Mock(side_effect=error))

    devices.is_usable_gpu.cache_clear()
    yield install_mock
    devices.is_usable_gpu.cache_clear()


def test_auto_selects_a_gpu_that_runs_the_trial_kernel(mock_gpu, caplog):
    mock_gpu()
    assert devices.choose_device("auto") == torch.device("cuda")
    assert not caplog.messages


def test_auto_selects_the_cpu_with_one_warning_if_the_trial_kernel_fails(mock_gpu, caplog):
    mock_gpu(RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA"))
    assert [devices.choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    assert ["no kernel image" in message for message in caplog.messages] == [True]
    with pytest.raises(
        UsageError,
        match=r"'cuda' can't be used: CUDA error: no kernel image is available; choose the device 'cpu' or 'auto'$",
    ):
        devices.choose_device("cuda")


def test_a_rocm_gpu_is_detected_without_nvidia_smi(mock_gpu, monkeypatch, tmp_path):
    mock_gpu()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(runtimes, "_ROCM_DEVICE", tmp_path / "kfd")
    assert not runtimes.has_gpu_driver()
    (tmp_path / "kfd").touch()
    assert runtimes.has_gpu_driver()


@pytest.fixture
def gpu_driver(monkeypatch, tmp_path):
    monkeypatch.setattr(runtimes, "_ROCM_DEVICE", tmp_path)


@pytest.mark.usefixtures("gpu_driver")
@pytest.mark.parametrize(
    ("name", "device", "precision", "uses_graphs"),
    [
        ("exported-3", "auto", "auto", True),
        ("exported-3", "cuda", "auto", False),
        ("exported-3", "cpu", "fp32", False),
        ("adapter-3", "auto", "auto", False),
        ("adapter-3", "cpu", "auto", True),
        ("model-3", "cpu", "auto", False),
    ],
)
def test_runtime_on_a_machine_with_a_gpu(mock_gpu, name, device, precision, uses_graphs):
    mock_gpu()
    assert runtimes.should_use_graphs(read_config(DATA / "formats" / name), device, precision) == uses_graphs


@pytest.mark.usefixtures("gpu_driver")
@pytest.mark.parametrize(("name", "reason"), [("exported-3", "--device cuda selects"), ("model-3", "can use no GPU")])
def test_the_command_says_why_auto_chose_the_cpu(cli, monkeypatch, name, reason):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    arguments = "parse", "--model", DATA / "formats" / name, "--input-format", "tokens", "--text", "It rained ."
    assert reason in cli(*arguments).err
    assert cli(*arguments, "--device", "cpu").err == ""


@pytest.mark.parametrize(("capability", "expected"), [((9, 0), "bf16"), ((7, 5), "fp16"), ((6, 1), "fp32")])
def test_inference_precision_follows_the_gpu(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert devices.choose_inference_precision("auto", torch.device("cuda")) == expected
    assert devices.choose_inference_precision("fp32", torch.device("cuda")) == "fp32"


@pytest.mark.usefixtures("gpu_driver")
@pytest.mark.parametrize(
    ("visible", "index", "device", "expected"),
    [(None, 1, "auto", "1"), (None, 4, "cuda", "1"), ("5,7", 1, "cuda", "7"), ("5,7", 1, "cuda:0", "5,7")],
)
def test_a_worker_sees_one_gpu(monkeypatch, visible, index, device, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    runtimes.assign_gpu(index, device)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


@pytest.mark.parametrize(("precision", "expected"), [("auto", "onnx-int8-cpu"), ("fp32", "torch-fp32-cpu")])
def test_parquet_records_the_runtime(cli, tmp_path, precision, expected):
    options = "--model", DATA / "formats/exported-3", "--precision", precision, "--device", "cpu"
    cli("parse", *options, "--input-format", "tokens", "--text", "It rained .", "-o", file := tmp_path / "out.parquet")
    assert headspan.read_corpus(file).runtime == expected
    assert expected in cli("info", file).out
