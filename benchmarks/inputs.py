"""The time and memory that `headspan parse` needs to reject oversized input, and how reading time scales (Unix)."""

import gzip
import io
import json
import os
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import headspan
from common import measure_command
from headspan.formats import PassageReader, ReadOptions
from headspan.formats.records import read_batches
from headspan.reports import Table, write_table

SENTENCE = "The old ferry crosses the river twice a day. "
MILLION = 10**6
DOCX_TEMPLATE = Path(__file__).parent.parent / "tests/data/office/essay.docx"


def rewrite_archive_member(archive: bytes, part: str, transform: Callable[[bytes], bytes]) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, transform(old.read(name)) if name == part else old.read(name), zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def build_docx(paragraph_count: int) -> bytes:
    body = b"<w:body>" + f"<w:p><w:r><w:t>{SENTENCE}</w:t></w:r></w:p>".encode() * paragraph_count
    return rewrite_archive_member(
        DOCX_TEMPLATE.read_bytes(), "word/document.xml", lambda part: part.replace(b"<w:body>", body)
    )


def build_xlsx(row_count: int, cell: str = SENTENCE) -> bytes:
    with TemporaryDirectory() as directory:
        write_table(file := Path(directory, "a.xlsx"), ["n", "text"], ([row, "CELL"] for row in range(row_count)))
        content = file.read_bytes()
    return rewrite_archive_member(
        content, "xl/worksheets/sheet1.xml", lambda part: part.replace(b"CELL", cell.encode())
    )


OVERSIZED_INPUTS: dict[str, tuple[str, Callable[[], bytes]]] = {
    "A line of 200 MB": ("a.txt", lambda: b"a " * 100 * MILLION),
    "A line of 4 million tokens": ("a.tok", lambda: b"a " * 4 * MILLION),
    "A JSON record of 200 MB": ("a.jsonl", lambda: json.dumps({"text": "a " * 100 * MILLION}).encode()),
    "A JSON record of 2 million tokens": ("a.jsonl", lambda: json.dumps({"tokens": ["a"] * 1_900_000}).encode()),
    "A JSON file of 200 MB": ("a.json", lambda: json.dumps([SENTENCE] * 4 * MILLION, indent=0).encode()),
    "A CSV cell of 9 MB": ("a.csv", lambda: b'n,text\n1,"' + SENTENCE.encode() * 200_000 + b'"\n'),
    "A CSV row of 9 million cells": ("a.csv", lambda: b"n,text\n1,Hi" + b"," * 9 * MILLION),
    "An XLSX cell of 90 MB": ("a.xlsx", lambda: build_xlsx(1, SENTENCE * 2 * MILLION)),
    "An XLSX that unpacks to 540 MB": ("a.xlsx", lambda: build_xlsx(12, SENTENCE * MILLION)),
    "A DOCX that unpacks to 240 MB": ("a.docx", lambda: build_docx(3 * MILLION)),
    "An HTML page of 200 MB": ("a.html", lambda: f"<p>{SENTENCE}".encode() * 4 * MILLION),
    "A .gz that unpacks to 900 MB": ("a.txt.gz", lambda: gzip.compress(f"{SENTENCE}\n".encode() * MILLION) * 20),
}
SCALABLE_INPUTS: dict[str, tuple[str, Callable[[int], bytes]]] = {
    "One line of text": ("a.txt", lambda count: SENTENCE.encode() * count),
    "One JSON record": ("a.jsonl", lambda count: json.dumps({"text": SENTENCE * count}).encode()),
    "One CSV cell": ("a.csv", lambda count: f"n,text\n1,{SENTENCE * count}".encode()),
    "CSV rows": ("a.csv", lambda count: b"n,text\n" + f"1,{SENTENCE}\n".encode() * count),
    "CSV rows with stray quotes": ("a.csv", lambda count: b"n,text\n" + f'1","{SENTENCE}\n'.encode() * count),
    "XLSX rows": ("a.xlsx", build_xlsx),
    "DOCX paragraphs": ("a.docx", build_docx),
    "HTML paragraphs": ("a.html", lambda count: f"<p>{SENTENCE}".encode() * count),
    "Trees that are never closed": ("a.mrg", lambda count: b"(S (NP (PRP It)) (VP (VBZ rains))\n" * count),
}


def measure_rejection(file: Path) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of a `headspan parse` command that rejects `file`."""
    flags, before = ["--input-format", "tokens"] * (file.suffix == ".tok"), os.times()
    _, megabytes = measure_command([sys.executable, "-m", "headspan", "parse", file, *flags], expected_status=1)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, megabytes


def time_reading(parser: headspan.Parser, file: Path) -> float:
    """Return the CPU seconds to read and tokenize `file`, without running the model."""
    start_time = time.process_time()
    for _ in read_batches(parser, PassageReader(file).read_passages(), ReadOptions()):
        pass
    return time.process_time() - start_time


def main(directory: Path) -> None:
    def write_input(name: str, content: bytes) -> Path:
        (directory / name).write_bytes(content)
        return directory / name

    rows = [
        (case, *measure_rejection(write_input(name, build_content())))
        for case, (name, build_content) in OVERSIZED_INPUTS.items()
    ]
    print(Table(["Rejected input", "Seconds", "MB"], rows), end="\n\n")
    parser, rows = headspan.load(), []
    for case, (name, build_content) in SCALABLE_INPUTS.items():
        _, small_seconds, large_seconds = (
            time_reading(parser, write_input(name, build_content(count))) for count in (10, 2_000, 20_000)
        )
        rows.append((case, large_seconds, large_seconds / small_seconds))
    print(Table(["Reading 20,000 sentences", "Seconds", "Ratio to 2,000 sentences"], rows))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
