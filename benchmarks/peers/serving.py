"""A worker's request loop: read a line of JSON arguments, run the task, and print a line of JSON."""

import json
import sys
import time
from collections.abc import Callable

reply_stream, sys.stdout = sys.stdout, sys.stderr


def serve_results(task: Callable[..., object]) -> None:
    """Reply to each request with the result of `task`, as JSON."""
    for line in sys.stdin:
        print(json.dumps(task(*json.loads(line))), file=reply_stream, flush=True)


def serve_requests(task: Callable[..., object]) -> None:
    """Reply to each request with the seconds that `task` took."""

    def time_task(*arguments: object) -> float:
        start_time = time.perf_counter()
        task(*arguments)
        return time.perf_counter() - start_time

    serve_results(time_task)
