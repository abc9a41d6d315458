"""The spec of Partners, and a batch of its games."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.games import Games
from kortspil.envs.loops import loops_for
from kortspil.envs.partners import batch, notation
from kortspil.envs.partners.actions import ACTIONS, SIGNS
from kortspil.envs.partners.arguments import PartnersRules
from kortspil.envs.partners.observation import (
    LAYOUT,
    LAYOUT_WITH_SIGNS,
    STATE_LAYOUT,
    STATE_LAYOUT_WITH_SIGNS,
    observe,
)
from kortspil.envs.partners.position import read_position, write_position
from kortspil.envs.partners.sampling import sample_state
from kortspil.envs.partners.state import OVER
from kortspil.envs.spec import Position, Spec


class PartnersSpec(Spec):
    """Partners under one set of rules. Only signs change its observations and actions."""

    game = "partners"
    rules_type = PartnersRules
    rules: PartnersRules
    layout = LAYOUT
    state_layout = STATE_LAYOUT
    action_count = ACTIONS

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.owners = self.rules.owners
        if self.rules.signs:
            self.layout, self.state_layout = LAYOUT_WITH_SIGNS, STATE_LAYOUT_WITH_SIGNS
            self.action_count = ACTIONS + SIGNS

    @property
    def without_signs(self) -> "PartnersSpec":
        return PartnersSpec(**self.arguments | {"signs": 0}) if self.rules.signs else self

    @cached_property
    def state_space(self) -> Box:
        return self.state_layout.space()

    def new_games(self, size: int = 1, threads: int = 1) -> "PartnersGames":
        return PartnersGames(self, size, threads)

    def sample_position(self, observation: Bytes, key: int) -> Position:
        states = self.rules.blank_state()
        sample_state(observation, states[0], key)
        position = write_position(states[0])
        if states[0]["phase"] != OVER:
            read_position(position, self.rules.blank_state(), key)  # Refuses a made-up observation.
        return position


class PartnersGames(Games):
    spec: PartnersSpec
    _loops = loops_for(PartnersSpec.game, batch.begin, batch.step, observe)

    def __init__(self, spec: PartnersSpec, size: int = 1, threads: int = 1) -> None:
        self._blank = spec.rules.blank_state()
        super().__init__(spec, self._blank, size, threads)

    def observe_state(self, rows: Ints, seats: ArrayLike | None = None) -> Bytes:
        """Lines of `spec.state_layout` for critics, from `seats`, by default those to move."""
        seats = self._seats(rows, seats)
        lines = np.empty((len(rows), self.spec.state_layout.size), np.int8)
        batch.observe_state_rows(self.states, rows, seats, lines)
        return lines

    def parse_position(self, position: Position, key: int) -> Array:
        return read_position(position, self._blank, key)

    def position(self, row: int) -> Position:
        return write_position(self.states[row])

    def parse_move(self, row: int, text: str) -> int:
        return notation.parse_move(self.states[row], text)

    def format_move(self, row: int, action: int) -> str:
        return notation.format_move(self.states[row], action)
