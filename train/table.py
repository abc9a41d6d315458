"""Endless games for a learner that is itself a player, and so learns from every seat it has."""

from typing import NamedTuple

import numpy as np

from kortspil.agents.arena import Arena
from kortspil.agents.loading import load_player
from kortspil.agents.protocol import Player
from kortspil.envs.arrays import Flags, Ints
from kortspil.envs.games import Games
from kortspil.envs.outcomes import LIVE, TEAMS, TRUNCATED, WON
from kortspil.train.lineup import SELF, Lineup

_LEARNER = 0  # Its index among the arena's players.


class Endings(NamedTuple):
    """The learner's trajectories that have just ended, one line for each game and seat."""

    rows: Ints  # As `act_batch` numbers them.
    won: Flags
    truncated: Flags


class Table:
    """Seats `player` in seat 0 and wherever the lineup says `self`, and deals on for ever."""

    def __init__(
        self, games: Games, player: Player, lineup: Lineup, seed: int, max_steps: int | None
    ) -> None:
        names = [SELF, *(name for name in lineup.names if name != SELF)]
        others = [
            load_player(lineup.agent(name), games.spec, seed, trust=lineup.trust)
            for name in names[1:]
        ]
        self.games = games
        self.arena = Arena(games, [player, *others], names)
        self.decisions = 0  # The learner's, in all its seats.
        self._partners = [names.index(name) for name in lineup.partner]
        self._opponents = [names.index(name) for name in lineup.opponents]
        self._max_steps = max_steps
        self._rng = np.random.default_rng(seed)
        games.start(games.rows, seed + games.rows)
        self._seat(games.rows)

    def play_round(self) -> Endings:
        """Plays one move in every game, and deals anew where that was the last."""
        games, ledger = self.games, self.games.ledger
        movers = self.arena.seating[games.rows, ledger["turn"]]
        self.decisions += int(np.count_nonzero(movers == _LEARNER))
        self.arena.play_round(games.rows)
        if self._max_steps is not None:
            too_long = (ledger["steps"] >= self._max_steps) & (ledger["outcome"] == LIVE)
            games.truncate(np.flatnonzero(too_long))
        over = np.flatnonzero(ledger["outcome"] != LIVE)
        lines, seats = np.nonzero(self.arena.seating[over] == _LEARNER)
        outcomes = ledger["outcome"][over[lines]]
        if len(over):
            games.start_next(over)
            self._seat(over)
        rows = over[lines] * games.spec.seats + seats
        return Endings(rows, outcomes == WON + seats % TEAMS, outcomes == TRUNCATED)

    def _seat(self, rows: Ints) -> None:
        owners = np.array(self.games.spec.owners)
        partners = self._rng.choice(self._partners, (len(rows), 1))
        opponents = self._rng.choice(self._opponents, (len(rows), 1))
        seating = np.where(np.arange(len(owners)) % TEAMS == 0, partners, opponents)
        seating[:, owners == 0] = _LEARNER
        self.arena.seat(rows, seating)
