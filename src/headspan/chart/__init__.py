"""Charts on NumPy arrays: CKY over spans, and Eisner-Satta over spans and arcs.

These functions take one sentence. They call `headspan.chart.batches`, which the parser and `headspan.crf` also use.
"""

from headspan.chart.algorithms import Derivation, Marginals, best_tree, inside_outside, sample_trees
from headspan.chart.arrays import Floats, Indices
from headspan.chart.pruning import EXACT_LENGTH, prune
from headspan.chart.threads import map_in_threads
from headspan.kernels.threads import available_threads

__all__ = [
    "EXACT_LENGTH",
    "Derivation",
    "Floats",
    "Indices",
    "Marginals",
    "available_threads",
    "best_tree",
    "inside_outside",
    "map_in_threads",
    "prune",
    "sample_trees",
]
