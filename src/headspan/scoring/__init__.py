"""Bracket scores, counted as EVALB counts them."""

from headspan.scoring import breakdowns
from headspan.scoring.counting import Counts, count_sentence
from headspan.scoring.parameters import DEFAULT_PARAMETERS, PARAMETER_SETS, Parameters, load_parameters
from headspan.scoring.results import Problem, Score
from headspan.scoring.treebanks import score_files

__all__ = [
    "DEFAULT_PARAMETERS",
    "PARAMETER_SETS",
    "Counts",
    "Parameters",
    "Problem",
    "Score",
    "breakdowns",
    "count_sentence",
    "load_parameters",
    "score_files",
]
