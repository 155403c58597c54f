"""SuPar's CRF parser, with the labels of TREES and untrained scorers: supar_parser.py ENCODER TREES

The first run stores the model beside the trees, and later ones load it, as a user's would.
"""

import os
import sys
from pathlib import Path

from supar import CRFConstituencyParser
from supar.utils import Config

from serving import serve_requests

encoder, trees = sys.argv[1:]
model = Path(trees).with_name("supar-model")
if not model.exists():
    settings = {"encoder": "bert", "bert": encoder, "train": trees, "path": str(model), "build": True, "feat": None}
    CRFConstituencyParser.build(**Config(path=Path(__file__).with_name("supar.ini")).update(settings)).save(model)
os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # for the pickle that was just written, and no other
parser = CRFConstituencyParser.load(str(model))


def parse_sentences(sentences: list[list[str]], batch_size: int) -> list[str]:
    parses = parser.predict(sentences, batch_size=batch_size, buckets=32, mbr=True, verbose=False)
    return [tree.pformat(sys.maxsize) for tree in parses.trees]


parse_sentences([["It", "works", "."]], 1)
serve_requests(parse_sentences)
