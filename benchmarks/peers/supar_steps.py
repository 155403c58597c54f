"""SuPar's own `crf-con` command, for `training.py` to run in SuPar's environment.

Its training loop is unchanged, but waits for a line of input before each step, and then prints the step's words
and seconds.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

from supar.cmds import crf_con
from supar.parsers import const

reply_stream, sys.stdout = sys.stdout, sys.stderr


class SynchronizedBatches:
    """Replaces the progress bar that SuPar's loop takes its batches from."""

    def __init__(self, loader: Iterable[Any]) -> None:
        self.loader = loader

    def __iter__(self) -> Iterator[Any]:
        input()
        start_time = time.perf_counter()
        for batch in self.loader:
            yield batch
            seconds = time.perf_counter() - start_time
            print(sum(len(tree.leaves()) for tree in batch[-2]), seconds, file=reply_stream, flush=True)
            input()
            start_time = time.perf_counter()
        print("done", file=reply_stream, flush=True)
        sys.exit()

    def set_postfix_str(self, text: str) -> None:
        pass


const.progress_bar = SynchronizedBatches
crf_con.main()
