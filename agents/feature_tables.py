"""Numbers for a value network's features."""

import math

import numpy as np

from kortspil.agents.value_network import Features


class FeatureTables:
    """Hands out the numbers from `first` up. `count` is the first that is still free."""

    def __init__(self, first: int = 0) -> None:
        self.count = first

    def new(self, *shape: int) -> Features:
        """New features, one for each combination of some small numbers."""
        first, self.count = self.count, self.count + math.prod(shape)
        return np.arange(first, self.count, dtype=np.int32).reshape(shape)
