import json
import os
import runpy
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from safetensors.torch import load_file
from torch.distributed import TCPStore
from torch.testing import assert_close

from support import BERKELEY

WORKER = Path(__file__).with_name("worker.py")
compute_gradients = runpy.run_path(str(WORKER))["compute_gradients"]

CASES = {
    "full": ({"word_shapes": True}, [0, 1, 2, 3, 4]),
    "one sentence": ({}, [1]),
    "accumulated": ({"accumulate": 2, "clip": 0.5}, [0, 1, 2]),
    "adapter": ({"lora_rank": 2}, [0, 1, 2]),
    "berkeley": (BERKELEY | {"loss": "crf"}, [0, 1, 2]),
}


class Launch(NamedTuple):
    directory: Path
    outcomes: list[dict]
    errors: list[str]


@pytest.fixture(scope="module")
def case(tiny_settings, few_trees):
    def build_case(name, **overrides):
        changes, sentences = CASES[name]
        return tiny_settings("unused", train=few_trees, **(changes | overrides)), sentences

    return build_case


@pytest.fixture(scope="module")
def launch(case, tiny_settings, few_trees, tmp_path_factory):
    """Two processes, started as by torchrun, whose own store would listen on every interface."""
    directory = tmp_path_factory.mktemp("two")
    dropout_settings = {"epochs": 2, "batch_size": 20, "checkpoint_seconds": 0, "dropout": 0.3, "encoder_dropout": 0.1}
    run = tiny_settings(directory / "unbroken", train=[few_trees] * 2, **dropout_settings)
    cases = {name: (case(name)[0].model_dump(), case(name)[1]) for name in CASES}
    (directory / "work.json").write_text(json.dumps([cases, run.model_dump()]))

    listener = socket.create_server(("127.0.0.1", 0))
    store = TCPStore(*listener.getsockname(), is_master=True, master_listen_fd=listener.detach())
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
    }
    with ExitStack() as stack:
        workers = []
        for rank in "01":
            worker_environment = environment | {"RANK": rank, "LOCAL_RANK": rank}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            workers.append(
                stack.enter_context(
                    subprocess.Popen([sys.executable, WORKER, directory], env=worker_environment, **pipes)
                )
            )
            stack.callback(workers[-1].kill)
        outputs, errors = zip(*(worker.communicate(timeout=600) for worker in workers), strict=True)
        assert [worker.returncode for worker in workers] == [0, 0], "\n".join(errors)
    return Launch(directory, [json.loads(output.splitlines()[-1]) for output in outputs], errors)


@pytest.mark.parametrize("name", CASES)
def test_two_processes_give_the_gradients_of_one_process(launch, case, name):
    first, second = (load_file(launch.directory / f"{name}-{rank}") for rank in range(2))
    assert_close(first, second, rtol=0, atol=0)
    assert_close(first, compute_gradients(*case(name, accumulate=1)), rtol=1e-4, atol=1e-6)
    assert "unused" not in first
    assert all(gradient.any() for name, gradient in first.items() if name.endswith("weight"))


@pytest.mark.parametrize("parts", [2, 7])
def test_accumulation_gives_the_gradients_of_the_whole_batch(case, parts):
    assert_close(
        compute_gradients(*case("full", accumulate=parts)), compute_gradients(*case("full")), rtol=1e-4, atol=1e-6
    )


def test_a_resumed_run_equals_an_uninterrupted_run(launch):
    assert len({outcomes[run] for outcomes in launch.outcomes for run in ("unbroken", "resumed")}) == 1
    assert "Resuming after step 6" in launch.errors[0]
    for name in ("model.safetensors", "learning-curve.png"):
        assert (launch.directory / "broken" / name).read_bytes() == (launch.directory / "unbroken" / name).read_bytes()


def test_an_error_in_one_process_stops_the_other(launch):
    main, other = launch.outcomes
    assert "another process" in main["broken"]
    assert other["broken"] == "the card has failed"
    assert "--overwrite replaces it" in main["in use"]
    assert "another process" in other["in use"]
    assert all("processes 0 and 1 differ in seed" in outcomes["unlike"] for outcomes in launch.outcomes)


def test_only_the_main_process_prints(launch):
    assert "on cpu in 2 processes" in launch.errors[0]
    assert "Epoch" not in launch.errors[1]


def test_a_numbered_device_is_refused(cli, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    status, _, err = cli("train", "--train", "trees", "--out", "out", "--device", "cuda:1")
    assert status == 1
    assert "a device of its own" in err
