"""The base of the built-in agents that keep something through a series of games."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from kortspil.agents.protocol import BatchAgent
from kortspil.envs.arrays import Array, Ints
from kortspil.envs.chance import derive_each
from kortspil.envs.spec import Spec

_SERIES_DRAW = 1  # A decision's key is draw 0 under its row's.


class SeriesAgent(BatchAgent):
    """Has one memory for each row, made anew when a series begins there, or on its first use."""

    memory_type: ClassVar[np.dtype[np.generic]]

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        super().__init__(spec, seed)
        self._memories = np.zeros(0, self.memory_type)

    @abstractmethod
    def new_memories(self, keys: Ints) -> Array:
        """One memory for each key. All chance in it comes from that key."""

    def begin_series(self, rows: Ints) -> None:
        rows = self._with_room_for(rows)
        self.memories_for(rows)[rows] = self._drawn(rows)

    def memories_for(self, rows: Ints) -> Array:
        """All rows' memories, among which these rows have theirs."""
        self._with_room_for(rows)
        if len(self._memories) < len(self._keys):
            new_rows = np.arange(len(self._memories), len(self._keys))
            self._memories = np.concatenate([self._memories, self._drawn(new_rows)])
        return self._memories

    def reuse_keys(self, rows: Ints) -> None:
        """Lets these rows' next decisions have the keys of their last."""
        self._keys[rows] -= 1

    def upcoming_line(self) -> tuple[Ints, Ints]:
        """The rows and keys that `choose` will get at the next call of `act`."""
        rows = self._with_room_for(np.array([self.own_row]))
        return rows, derive_each(self._keys[rows], 0)

    def _drawn(self, rows: Ints) -> Array:
        return self.new_memories(derive_each(self._keys[rows], _SERIES_DRAW))
