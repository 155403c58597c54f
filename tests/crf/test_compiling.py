import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

pytest.importorskip("triton")


@pytest.mark.parametrize("architecture", ["75", "80", "90"])
def test_the_gpu_kernels_compile(architecture, tmp_path):
    # A process can't both interpret kernels and compile them.
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), architecture]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert Counter(lines) == {
        "compute_inside True True": 4,
        "backtrack_trees True True": 4,
        "compute_outside True True": 2,
    }
