"""The error check of the back ends that compute on the device of the scores."""

import math

from torch import Tensor

from headspan.chart.batches import EMPTY_FOREST, NOT_FINITE
from headspan.errors import ChartError


def check_values(values: Tensor) -> None:
    """Check the results of an inside pass. This synchronizes with the device once.

    Args:
        values: [batch]. NaN marks a sentence with a score of NaN or +inf, and -inf a sentence with no allowed tree.

    Raises:
        ChartError: A value is not finite. The message names the first such sentence.
    """
    for index, value in enumerate(values.tolist()):
        if not math.isfinite(value):
            raise ChartError(f"sentence {index} of the batch: {EMPTY_FOREST if value < 0 else NOT_FINITE}")
