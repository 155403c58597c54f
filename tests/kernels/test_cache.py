"""The kernels' cache, in a copy of the package's kernel modules with one kernel that calls a helper in another file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import headspan

KERNEL = """
from headspan.helper import get_constant
from headspan.kernels import lazy_kernel

@lazy_kernel
def add_constant(values):
    return values[0] + get_constant()
"""
HELPER = "from headspan.kernels import kernel_helper\n@kernel_helper\ndef get_constant():\n    return {}\n"
SCRIPT = """
import sys, numpy
from headspan.example import add_constant
print(add_constant(numpy.zeros(int(sys.argv[1]), int)), "numba" in sys.modules)
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "headspan"
    shutil.copytree(Path(headspan.__file__).with_name("kernels"), package / "kernels")
    (package / "__init__.py").touch()
    (package / "example.py").write_text(KERNEL)
    (package / "helper.py").write_text(HELPER.format(1))
    return package


def run_kernel(package, length=1_000_000):
    """Return the output, and whether the process said that it was compiling."""
    command = [sys.executable, "-B", "-c", SCRIPT, str(length)]
    result = subprocess.run(command, cwd=package.parent, capture_output=True, text=True, check=True)
    return result.stdout.strip(), "compiling" in result.stderr


def test_small_input_loads_no_numba(package):
    assert run_kernel(package, length=10) == ("1 False", False)


def test_a_change_in_another_file_invalidates_the_cache(package):
    assert run_kernel(package) == ("1 True", True)
    assert run_kernel(package) == ("1 True", False)
    (package / "helper.py").write_text(HELPER.format(2))
    assert run_kernel(package) == ("2 True", True)


@pytest.mark.parametrize(
    ("suffix", "corrupt"),
    [
        ("nbi", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[:1000] + bytes(100) + data[1100:]),
    ],
    ids=["truncated index", "truncated code", "overwritten code"],
)
def test_a_corrupt_cache_file_is_rebuilt(package, suffix, corrupt):
    run_kernel(package)
    [file] = (package / "__pycache__").glob(f"*.{suffix}")
    file.write_bytes(corrupt(file.read_bytes()))
    assert run_kernel(package) == ("1 True", True)
    assert run_kernel(package) == ("1 True", False)
