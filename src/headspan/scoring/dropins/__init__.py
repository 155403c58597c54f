"""EVALB, EVALB_SPMRL and JP-EVALB, with their reports and their numbers. The manual lists their quirks."""

from headspan.scoring.dropins.evalb import Evalb
from headspan.scoring.dropins.jp_evalb import JpEvalb, load_legacy_parameters
from headspan.scoring.dropins.reports import EvalbReport, TooManyErrorsError
from headspan.scoring.dropins.spmrl import Spmrl

__all__ = ["Evalb", "EvalbReport", "JpEvalb", "Spmrl", "TooManyErrorsError", "load_legacy_parameters"]
