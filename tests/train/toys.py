"""Tasks for mappo that are small enough to know the answer to."""

from types import SimpleNamespace

import numpy as np

from kortspil.train.task import Endings, LastViews

GAMES, LENGTH = 32, 4


class Toy:
    """A task and its table in one: one seat, two actions, and games of `LENGTH` moves."""

    spec = SimpleNamespace(game="toy", seats=1, action_count=2, layout=SimpleNamespace(size=3))
    n_envs, seed, steps, threads = GAMES, 0, 10**9, 1
    truncates = False

    def __init__(self, repeats=1):
        self.repeats, self.moves = repeats, 0
        self.rng, self.rows = np.random.default_rng(0), np.arange(GAMES)
        self.rows_to_decide = self.rows
        blank = np.ones((GAMES, 3), np.int8), np.ones((GAMES, 2), np.int8)
        self.games = SimpleNamespace(rows=self.rows, observe=lambda _: blank)

    def table(self, player):
        self.player = player
        return self

    @property
    def series_starts(self):
        return np.full(GAMES, self.moves < LENGTH)

    def play_round(self, learner_waits):
        masks, starts = np.ones((GAMES, 2), np.int8), np.full(GAMES, self.moves % LENGTH == 0)
        self.rewards = self.pay(self.player.act_batch(self.observe(), masks, self.rows, starts))
        self.moves = (self.moves + 1) % (LENGTH * self.repeats)
        ended = self.rows[: 0 if self.moves % LENGTH else GAMES]
        return Endings(ended, self.rewards[ended] > 0, np.full(len(ended), self.truncates))


class Recall(Toy):
    """A series' first observation shows a cue, and only its last action pays: if it is the cue."""

    def observe(self):
        observations = np.zeros((GAMES, 3), np.int8)
        if self.moves == 0:
            self.cues = self.rng.integers(2, size=GAMES)
            observations[self.rows, self.cues] = 1
        observations[:, 2] = self.is_last
        return observations

    def pay(self, actions):
        return np.where(actions == self.cues, 1.0, -1.0) * self.is_last

    @property
    def is_last(self):
        return self.moves == LENGTH * self.repeats - 1


class Wages(Toy):
    """Each move pays 1, and nothing shows how long the game has lasted."""

    def __init__(self, truncates):
        super().__init__()
        self.truncates = truncates
        self.last_views = LastViews(self.rows, self.observe(), None)

    def observe(self):
        return np.ones((GAMES, 3), np.int8)

    def pay(self, actions):
        return np.ones(GAMES)
