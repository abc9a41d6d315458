"""The native Gymnasium vector environment, for both games."""

import sys
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from kortspil.envs.arrays import Array, Bytes, Flags, Ints
from kortspil.envs.chance import checked_seed
from kortspil.envs.episodes import Episodes
from kortspil.envs.games import checked_count
from kortspil.envs.kernel import kernel
from kortspil.envs.outcomes import LIVE, LOST, TRUNCATED, WON
from kortspil.envs.rendering import RENDER_METADATA, Renderer
from kortspil.envs.spaces import observation_space_for
from kortspil.envs.start import plan_start
from kortspil.errors import InputError, unknown

Info = dict[str, Any]


class GamesVectorEnv(VectorEnv[Bytes, Array, Array]):
    """Many games that one compiled call steps. Row i under seed s is the single game of s + i.

    With `copy=False`, each step writes its observations and masks over those of the last.
    """

    def __init__(
        self,
        episodes: Episodes,
        *,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        render_mode: str | None = None,
        render_all_cards: bool = False,
    ) -> None:
        self.episodes = episodes
        self.games = episodes.games
        self.game_spec = self.games.spec
        self.num_envs = self.games.size
        self.render_mode = render_mode
        self.metadata = RENDER_METADATA | {"autoreset_mode": _checked_mode(autoreset_mode)}
        self.single_observation_space = observation_space_for(self.game_spec)
        self.single_action_space = Discrete(self.game_spec.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        limit = sys.maxsize if max_episode_steps in (None, -1) else max_episode_steps
        self._limit = checked_count("max_episode_steps", limit, sys.maxsize)
        self._buffers = None if copy else self.games.new_buffers(self.num_envs)
        self._renderer = Renderer(render_mode, render_all_cards)
        self._steps = np.zeros(self.num_envs, np.int64)
        self._awaiting_reset = self.games.rows[:0]

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: Info | None = None
    ) -> tuple[Bytes, Info]:
        rows, seeds = self.games.rows, self._seed_for_each(seed)
        if isinstance(options, dict) and "reset_mask" in options:
            options = dict(options)
            rows = self._rows_in(options.pop("reset_mask"))
        self.episodes.start(plan_start(self.games, rows, [seeds[row] for row in rows], options))
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._steps[rows] = 0
        self._awaiting_reset = np.setdiff1d(self._awaiting_reset, rows)
        return self._observe()

    def step(self, actions: Any) -> tuple[Bytes, Array, Flags, Flags, Info]:
        self._play(self.games.checked_actions(actions, self.num_envs))
        rewards = np.empty(self.num_envs)
        terminated, truncated = np.empty(self.num_envs, bool), self._steps >= self._limit
        _settle(self.games.ledger, self.episodes.teams, rewards, terminated, truncated)

        ended = terminated | truncated
        final: Info = {}
        if self.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP:
            self._awaiting_reset = ended.nonzero()[0]
        elif self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP and ended.any():
            final = self._final_info(ended)
            self._start_next(ended.nonzero()[0])
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, info | final

    def action_masks(self) -> Bytes:
        """The mask of every game."""
        return self.games.masks.copy()

    def fields(self, observations: Any) -> dict[str, Any]:
        """The observations' parts by name, as views."""
        return self.game_spec.fields(observations)

    def render(self) -> tuple[Any, ...]:
        self.games.require_started(0)
        turns = self.games.ledger["turn"].tolist()
        return tuple(self._renderer.render(self.games, row, seat) for row, seat in enumerate(turns))

    def close_extras(self, **_: Any) -> None:
        self._renderer.close()

    def _play(self, actions: Ints) -> None:
        rows = self.games.rows
        if len(self._awaiting_reset):
            rows = (self.games.ledger["outcome"] == LIVE).nonzero()[0]
            actions = actions[rows]
        self.episodes.play(rows, actions)
        self._steps += 1
        if len(self._awaiting_reset):
            self._start_next(self._awaiting_reset)

    def _start_next(self, rows: Ints) -> None:
        self.episodes.start_next(rows)
        self._steps[rows] = 0

    def _observe(self) -> tuple[Bytes, Info]:
        observations, masks = self.games.observe(self.games.rows, out=self._buffers)
        return observations, self._info(masks, np.ones(self.num_envs, bool))

    def _info(self, masks: Bytes, present: Flags) -> Info:
        ledger = self.games.ledger
        info = {
            "action_mask": masks,
            "is_success": ledger["outcome"] == WON + self.episodes.teams,
            "illegal_action": ledger["illegal"].copy(),
            **self.episodes.details(),
        }
        return info | {f"_{key}": present.copy() for key in info}

    def _final_info(self, ended: Flags) -> Info:
        rows = ended.nonzero()[0]
        observations, masks = self.games.observe(rows)
        final_observations = np.full(self.num_envs, None, object)
        for row, observation in zip(rows.tolist(), observations, strict=True):
            final_observations[row] = observation
        final_masks = np.zeros_like(self.games.masks)
        final_masks[rows] = masks
        return {
            "final_obs": final_observations,
            "_final_obs": ended.copy(),
            "final_info": self._info(final_masks, ended),
            "_final_info": ended.copy(),
        }

    def _seed_for_each(self, seed: Any) -> list[Any]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, list | tuple | np.ndarray):
            checked_seed(seed)
            return list(range(seed, int(seed) + self.num_envs))
        if len(seed) != self.num_envs:
            raise InputError(f"Expected one seed or {self.num_envs}, not {len(seed)}.")
        return list(seed)

    def _rows_in(self, reset_mask: Any) -> Ints:
        flags = np.asarray(reset_mask)
        if flags.shape != (self.num_envs,) or flags.dtype != bool or not flags.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one or more true.")
        for row in np.flatnonzero(~flags)[:1]:
            self.games.require_started(row)
        return np.flatnonzero(flags)


@kernel
def _settle(
    ledger: Array, teams: Bytes, rewards: Array, terminated: Flags, truncated: Flags
) -> None:
    """Collects the learner's rewards and endings. `truncated` comes marking those at the limit."""
    for row in range(len(ledger)):
        entry = ledger[row]
        rewards[row], entry.reward = entry.reward * (1 - 2 * teams[row]), 0.0
        terminated[row] = entry.outcome == WON or entry.outcome == LOST
        if truncated[row] and entry.outcome == LIVE:
            entry.outcome = TRUNCATED
        truncated[row] |= entry.outcome == TRUNCATED


def _checked_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        known = [each.value for each in AutoresetMode]
        raise InputError(unknown("autoreset_mode", mode, known)) from None


def split_vector_arguments(arguments: Info) -> tuple[Info, Info]:
    """What `make_vec` was given, as the vector environment's own arguments and the game's."""
    own = GamesVectorEnv.__init__.__kwdefaults__ or {}
    return (
        {name: value for name, value in arguments.items() if name in own},
        {name: value for name, value in arguments.items() if name not in own},
    )
