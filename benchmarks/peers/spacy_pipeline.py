"""A spaCy pipeline without its entity recognizer, on the paragraphs of a file. It writes nothing."""

import sys
import time
from collections import deque
from pathlib import Path

import spacy

from serving import serve_results

nlp = spacy.load(sys.argv[1], exclude=["ner"])


def measure_pipeline(file: str) -> float:
    """Return the CPU seconds."""
    start_time = time.process_time()
    deque(nlp.pipe(Path(file).read_text("utf-8").split("\n\n")), maxlen=0)
    return time.process_time() - start_time


serve_results(measure_pipeline)
