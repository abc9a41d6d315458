"""The Gymnasium environment of one game."""

from typing import Any

import gymnasium as gym
import numpy as np

from kortspil.envs.arrays import Bytes
from kortspil.envs.episodes import Episodes
from kortspil.envs.one_game import OneGame
from kortspil.envs.outcomes import LOST, NOT_STARTED, TRUNCATED, WON
from kortspil.envs.rendering import RENDER_METADATA, Renderer
from kortspil.envs.spaces import observation_space_for
from kortspil.envs.start import plan_start

Info = dict[str, Any]


class SingleEnv(OneGame, gym.Env[Bytes, np.int64]):
    """One row of a batch, behind Gymnasium's interface."""

    metadata = RENDER_METADATA

    def __init__(self, episodes: Episodes, render_mode: str | None, render_all_cards: bool) -> None:
        super().__init__(episodes.games)
        self.episodes = episodes
        self.render_mode = render_mode
        self.observation_space = observation_space_for(self.game_spec)
        self.action_space = gym.spaces.Discrete(self.game_spec.action_count)
        self._renderer = Renderer(render_mode, render_all_cards)
        self._action = np.zeros(1, np.int64)
        self._team = 0
        self._details: Info = {}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Bytes, Info]:
        if seed is None and options is None and self.games.ledger["outcome"][0] != NOT_STARTED:
            self.episodes.start_next(self.games.rows)
        else:
            self.episodes.start(plan_start(self.games, self.games.rows, [seed], options))
            super().reset(seed=None if seed is None else int(seed))
        self._team = self.episodes.teams.item(0)
        self._details = {key: values.item(0) for key, values in self.episodes.details().items()}
        return self._observe(won=False, illegal=False)

    def step(self, action: Any) -> tuple[Bytes, float, bool, bool, Info]:
        games = self.games
        self._action[0] = games.checked_action(action)
        self.episodes.play(games.rows, self._action)
        outcome, _, illegal, reward, *_ = games.ledger.item(0)
        if reward:
            games.ledger["reward"] = 0.0
            reward = -reward if self._team else reward
        observation, info = self._observe(outcome == WON + self._team, bool(illegal))
        return observation, reward, outcome in (WON, LOST), outcome == TRUNCATED, info

    def render(self) -> Any:
        self.games.require_started(0)
        return self._renderer.render(self.games, 0, int(self.games.ledger["turn"][0]))

    def close(self) -> None:
        self._renderer.close()

    def _observe(self, won: bool, illegal: bool) -> tuple[Bytes, Info]:
        observations, masks = self.games.observe(self.games.rows)
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": masks[0], "is_success": won, "illegal_action": illegal}
        return observations[0], info | self._details if self._details else info
