"""Fuzz the readers with Atheris: `python tests/fuzz/fuzz_readers.py -max_total_time=600`.

The first byte of an input selects a file name, and the rest is that file, or one part of an office file. An input fails
if reading it raises anything but a `HeadspanError`, or takes over a second of CPU time.
"""

import inspect
import io
import logging
import sys
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

from headspan import HeadspanError, kernels
from headspan.formats import PassageReader, open_corpus

MAX_CPU_SECONDS = 1.0
MAX_INPUT_SIZE = 20_000
DATA = Path(__file__).parents[1] / "data"
SUFFIXES = ".txt .csv .tsv .jsonl .json .conllu .html .xhtml .md .srt .vtt .cha .mrg .psd .prd .export .xml .auto .dbr"
ARCHIVE_PARTS = {
    "office/report.docx": "word/document.xml",
    "office/levels.xlsx": "xl/worksheets/sheet1.xml",
    "office/levels.ods": "content.xml",
}
TARGETS = [*SUFFIXES.split(), ".v4_gold_conll", *ARCHIVE_PARTS]
INSTRUMENTED_MODULES = (
    "headspan.formats.",
    "headspan.trees.formats",
    "headspan.trees.layout",
    "headspan.trees.brackets",
)
WEBVTT_SEED = b"WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>We<00:00:01.500> go.\n- Yes"


def build_file(target, content):
    if target not in ARCHIVE_PARTS:
        return content
    with zipfile.ZipFile(DATA / target) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, content if name == ARCHIVE_PARTS[target] else old.read(name))
    return stream.getvalue()


def read_file(directory, data):
    """Read an input as `parse` does, and as the commands that need trees do. Return the CPU time in seconds."""
    target = TARGETS[data[0] % len(TARGETS) if data else 0]
    file = Path(directory, f"input.{target.rpartition('.')[2]}")
    file.write_bytes(build_file(target, data[1:]))
    start_time = time.thread_time()
    with suppress(HeadspanError):
        list(PassageReader(file).read_passages())
    with suppress(HeadspanError):
        list(open_corpus(file, tree_view="continuous"))
    return time.thread_time() - start_time


def check_input(directory, data):
    seconds = read_file(directory, data)
    assert seconds < MAX_CPU_SECONDS, f"the input took {seconds:.2f} s"


def instrument_module(module):
    """Instrument a module's functions and methods. `instrument_imports` would also change the kernels' bytecode."""
    for owner in module, *filter(inspect.isclass, vars(module).values()):
        for value in vars(owner).values():
            if inspect.isfunction(value) and value.__code__.co_filename == module.__file__:
                atheris.instrument_func(value)


def list_seeds():
    seeds = [(".vtt", WEBVTT_SEED)]
    seeds += [(name, zipfile.ZipFile(DATA / name).read(part)) for name, part in ARCHIVE_PARTS.items()]
    seeds += [(file.suffix, file.read_bytes()) for file in sorted(DATA.rglob("*.*")) if file.suffix in TARGETS]
    return [bytes([TARGETS.index(target)]) + content[:MAX_INPUT_SIZE] for target, content in seeds]


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    kernels._InterpreterBudget.seconds = 0
    with TemporaryDirectory() as seed_directory, TemporaryDirectory() as input_directory:
        for index, seed in enumerate(list_seeds()):
            read_file(input_directory, seed)  # imports the libraries and compiles the kernels before any input is timed
            Path(seed_directory, str(index)).write_bytes(seed)
        for name in [name for name in sys.modules if name.startswith(INSTRUMENTED_MODULES)]:
            instrument_module(sys.modules[name])
        atheris.Setup([*sys.argv, f"-max_len={MAX_INPUT_SIZE}", seed_directory], partial(check_input, input_directory))
        atheris.Fuzz()
