"""`headspan serve` on loopback: its throughput beside the library's, its memory, and the workbench's delays (Linux)."""

import argparse
import http.client
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import sync_playwright

import headspan
from common import describe_machine, measure_interleaved, time_call
from headspan.reports import Table

CLIENT_COUNT, SENTENCE_COUNT, ROUND_COUNT = 16, 800, 3
REQUEST_COUNT, TREE_COUNT, SENTENCE_LENGTH, CORRECTION_COUNT = 10_000, 30_000, 40, 20

# The milliseconds from a key press to the frame that renders its result.
KEY_LATENCY_SCRIPT = """key => new Promise(resolve => {
  const editor = document.getElementById("editor"), started = performance.now();
  document.dispatchEvent(new KeyboardEvent("keydown", {key}));
  new MutationObserver(() => requestAnimationFrame(() => resolve(performance.now() - started)))
    .observe(editor, {attributeFilter: ["aria-busy"]});
})"""


class ServerProcess:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process, self.address = process, process.stdout.readline().split()[1]
        self.port, self.token = re.search(r":(\d+)/\?token=(.+)", self.address).groups()

    def send_requests(self, requests: Sequence[tuple[str, object]]) -> list[tuple[float, Any]]:
        """Send each path and body over one connection, and return the latency in ms and the body of each response."""
        connection, responses = http.client.HTTPConnection("127.0.0.1", int(self.port)), []
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        for path, body in requests:
            started = time.perf_counter()
            connection.request("POST" if body else "GET", path, body and json.dumps(body).encode(), headers)
            responses.append(((response := connection.getresponse()).read(), time.perf_counter() - started))
            assert response.status == 200, responses[-1]
        return [(1000 * seconds, content) for content, seconds in responses]

    def parse_concurrently(self, sentences: Sequence[Sequence[str]]) -> list[tuple[float, Any]]:
        requests = [("/parse", {"tokens": words}) for words in sentences]
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            per_client = list(
                pool.map(self.send_requests, (requests[first::CLIENT_COUNT] for first in range(CLIENT_COUNT)))
            )
        return [per_client[index % CLIENT_COUNT][index // CLIENT_COUNT] for index in range(len(requests))]

    def read_resident_megabytes(self) -> float:
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024


@contextmanager
def start_server(*arguments: object) -> Iterator[ServerProcess]:
    command = [sys.executable, "-m", "headspan", "serve", "--port", "0", "--threads", "1", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield ServerProcess(process)
        finally:
            process.terminate()


def measure_throughput(trees: list[headspan.Tree]) -> list[list[object]]:
    """Each request has one sentence, whereas the library gets all sentences in one call."""
    sentences, parser, responses = [tree.leaves() for tree in trees[:SENTENCE_COUNT]], headspan.load(threads=1), []
    expected_trees = [str(sentence.tree) for sentence in parser.parse_tokens_many(sentences)]
    with start_server() as server:
        workloads = [
            lambda: list(parser.parse_tokens_many(sentences)),
            lambda: responses.extend(server.parse_concurrently(sentences)),
        ]
        library, served = measure_interleaved(
            [lambda workload=workload: time_call(workload) for workload in workloads], ROUND_COUNT
        )
    assert [json.loads(content)["sentences"][0]["tree"] for _, content in responses] == expected_trees * ROUND_COUNT
    latencies = [latency for latency, _ in responses]
    return [
        [f"Throughput with {CLIENT_COUNT} clients, % of the library's", 100 * library / served],
        ["Their median wait, ms", median(latencies)],
        ["Its 99th percentile, ms", quantiles(latencies, n=100)[-1]],
    ]


def measure_memory(trees: list[headspan.Tree]) -> list[list[object]]:
    sentences, rows = cycle(tree.leaves() for tree in trees), []
    with start_server() as server:
        for request_count in range(REQUEST_COUNT // 5, REQUEST_COUNT + 1, REQUEST_COUNT // 5):
            server.parse_concurrently(list(islice(sentences, REQUEST_COUNT // 5)))
            rows.append([f"MB after {request_count:,} requests", server.read_resident_megabytes()])
    return rows


def measure_workbench(trees: list[headspan.Tree]) -> list[list[object]]:
    """The corrections are timed in Chromium, each in another sentence, and include saving the whole file."""
    sentence_numbers = [
        number for number, tree in enumerate(trees[:TREE_COUNT], 1) if len(tree.leaves()) == SENTENCE_LENGTH
    ][:CORRECTION_COUNT]
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        headspan.write_trees(islice(cycle(trees), TREE_COUNT), file := Path(directory, "trees.mrg"))
        started = time.perf_counter()
        with start_server(file) as server:
            server.send_requests([("/file/sentences/0", None)])
            startup_seconds, correction_times, navigation_times = time.perf_counter() - started, [], []
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            for number in sentence_numbers:
                page.goto(f"{server.address}#correct/{number}")
                page.locator("#editor[aria-busy=false]", has_text=f"Sentence {number:,} of").wait_for()
                page.locator("#draft .words span").nth(5).click()
                page.locator("#draft .words span").nth(12).click(modifiers=["Shift"])
                correction_times.append(page.evaluate(KEY_LATENCY_SCRIPT, "r"))
                assert page.get_by_role("status").inner_text() == "Saved"
                navigation_times.append(page.evaluate(KEY_LATENCY_SCRIPT, "n"))
    return [
        [f"From the command to the first of {TREE_COUNT:,} trees, s", startup_seconds],
        [
            f"A correction to {SENTENCE_LENGTH} words in that file, from the key to the picture: median, ms",
            median(correction_times),
        ],
        [f"The slowest of {len(correction_times)}, ms", max(correction_times)],
        ["Going to the next sentence: median, ms", median(navigation_times)],
    ]


if __name__ == "__main__":
    benchmarks = {
        function.__name__.removeprefix("measure_"): function
        for function in (measure_throughput, measure_memory, measure_workbench)
    }
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank", type=Path)
    options.add_argument("--only", nargs="+", choices=benchmarks)
    arguments = options.parse_args()
    treebank = list(headspan.read_trees(arguments.treebank))
    rows = [row for name in arguments.only or benchmarks for row in benchmarks[name](treebank)]
    print(describe_machine(), Table(["Measure", "Result"], rows), sep="\n\n")
