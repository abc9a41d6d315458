"""Who shares an instance, and with which seeds. No agent of a user's sees two seats of one game."""

import io
import pickle
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from kortspil.agents.base import AGENT_SEEDS, Agent, Player, RowMemory
from kortspil.agents.faults import BatchError, action_from, actions_from, blaming
from kortspil.agents.loading import ResolvedAgent
from kortspil.agents.waiting import WaitingAgent
from kortspil.envs.arrays import Bytes, Flags, Ints
from kortspil.envs.core.games import Games
from kortspil.envs.core.rng import derive
from kortspil.envs.core.spec import TEAMS, Spec
from kortspil.errors import AgentError

_SEAT_DRAWS = -100  # The first counter, under a game's key, of its seats' seeds.


def seat_seeds(games: Games, rows: Ints) -> Ints:
    """A seed for each seat of these games."""
    return games.draw_numbers(rows, _SEAT_DRAWS, games.spec.seats) % AGENT_SEEDS


def team_seed(seed: int, team: int) -> int:
    """What an agent with `reseed` is built with in an evaluation under `seed`."""
    return derive(seed, -1 - TEAMS - team) % AGENT_SEEDS


def is_ours(player: object) -> bool:
    """Whether its class is one of this package's, which keep their seats' cards apart."""
    agent = player.agent if isinstance(player, WaitingAgent) else player
    return type(agent).__module__.startswith("kortspil.")


def seated(agent: ResolvedAgent, spec: Spec, seed: int = 0, spare_key: int | None = None) -> Player:
    """The player for all of an agent's seats in a batch, whose rows are game × seats + seat.

    With `act_batch` and no `reseed`, its seeds come from `spare_key`, by default `seed`.
    """
    first = agent.build(spec, seed)
    build = partial(agent.build, spec)
    if not hasattr(first, "act_batch"):
        if spec.seats > 1:
            agent.require_copies()
        return InstancePerGame(build, seed)
    if not agent.can_copy:
        return first if is_ours(first) else OneInstance(first, agent.label)
    original = agent.original
    if is_ours(first):  # One instance serves all seats.
        return first if original is None else InstancePerSeat(build, [seed], original)
    if hasattr(first, "reseed"):
        return InstancePerSeat(build, [seed] * spec.seats, original)
    key = seed if spare_key is None else spare_key
    seeds = [derive(key, seat) % AGENT_SEEDS for seat in range(spec.seats)]
    return InstancePerSeat(build, seeds, original)


def refuse_shared_instances(players: Sequence[Player], seatings: Ints, spec: Spec) -> None:
    """Refuses two seats of a game to one instance, unless the rules give both to one player."""
    for player in players:
        if isinstance(player, OneInstance):
            same = [getattr(other, "agent", None) is player.agent for other in players]
            held = np.unique(np.isin(seatings, np.flatnonzero(same)), axis=0)
            if any(len(set(np.compress(seats, spec.owners))) > 1 for seats in held):
                raise AgentError(
                    f"Agent {player.label!r} cannot be copied, so one instance would see the hands "
                    "of two seats. Give its class instead, or a __deepcopy__ that makes a new one."
                )


def begin_games(player: Player, rows: Ints, seeds: Ints, new_series: Flags) -> None:
    """Tells a player, as far as it wants to know, that games begin in these rows."""
    if isinstance(player, Delegate):
        player.begin_games(rows, seeds, new_series)
        return
    if hasattr(player, "reseed"):
        player.reseed(rows, seeds)
    if hasattr(player, "begin_series") and new_series.any():
        player.begin_series(rows[new_series])


def instance_in(player: Player, row: int) -> Any:
    """The agent itself that plays a row, such as to ask for its `scores`."""
    if isinstance(player, Delegate):
        return instance_in(player.player(player.numbers(np.array([row])).item()), row)
    return player.instance(row) if isinstance(player, InstancePerGame) else player


class Delegate:
    """A player that hands each row on to one of several others, by default to the first."""

    _players: list[Player]

    def numbers(self, rows: Ints) -> Ints:
        """Which of them plays each row."""
        return np.zeros(len(rows), np.int64)

    def player(self, number: int) -> Player:
        return self._players[number]

    def begin_games(self, rows: Ints, seeds: Ints, new_series: Flags) -> None:
        for number, indices in self._shares(rows):
            with blaming(indices):
                begin_games(self.player(number), rows[indices], seeds[indices], new_series[indices])

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        actions = np.empty(len(rows), np.int64)
        for number, indices in self._shares(rows):
            # Copies, since a view would lead back to the other seats' observations.
            share = observations[indices], masks[indices], rows[indices], starts[indices]
            with blaming(indices):
                actions[indices] = actions_from(self.player(number).act_batch(*share), len(indices))
        return actions

    def _shares(self, rows: Ints) -> Iterator[tuple[int, Ints]]:
        numbers = self.numbers(rows)
        for number in sorted(set(numbers.tolist())):
            yield number, (numbers == number).nonzero()[0]


class Population(Delegate):
    """Plays each series with one of its members, which takes all its seats in one team."""

    def __init__(self, spec: Spec, seed: int, members: Sequence[ResolvedAgent]) -> None:
        self.spec = spec
        self._players = [seated(member, spec, seed) for member in members]
        self._drawn = RowMemory(np.int64)

    def numbers(self, rows: Ints) -> Ints:
        return self._drawn[rows]

    def begin_games(self, rows: Ints, seeds: Ints, new_series: Flags) -> None:
        games, seats = np.divmod(rows[new_series], self.spec.seats)
        teams = games * TEAMS + seats % TEAMS
        _, first_seats, team_of = np.unique(teams, return_index=True, return_inverse=True)
        self._drawn[rows[new_series]] = seeds[new_series][first_seats[team_of]] % len(self._players)
        super().begin_games(rows, seeds, new_series)


class OneInstance(Delegate):
    """Plays an agent that cannot be copied. An arena gives it no two seats of one game."""

    def __init__(self, agent: Player, label: str) -> None:
        self.agent, self.label, self._players = agent, label, [agent]


class InstancePerSeat(Delegate):
    """Plays an agent that has `act_batch`, with an instance for each seat of all games.

    If the instances are copies of an `original` that its owner changes, a series that begins after
    a change gets new copies. Series under way keep theirs, which may remember things about them.
    """

    def __init__(
        self, build: Callable[[int], Player], seeds: list[int], original: object = None
    ) -> None:
        self._build, self._seeds, self._original = build, seeds, original
        self._instances: dict[int, Player] = {}  # By version × seats + seat.
        self._version = 0
        self._snapshot: bytes | None = None  # Of the original, in that version.
        self._versions = RowMemory(np.int64)

    def numbers(self, rows: Ints) -> Ints:
        seats = len(self._seeds)
        numbers: Ints = self._versions[rows] * seats + rows % seats
        return numbers

    def player(self, number: int) -> Player:
        if number not in self._instances:
            self._instances[number] = self._build(self._seeds[number % len(self._seeds)])
        return self._instances[number]

    def begin_games(self, rows: Ints, seeds: Ints, new_series: Flags) -> None:
        if self._original is not None and new_series.any():
            self._follow_original(rows[new_series])
        super().begin_games(rows, seeds, new_series)

    def renew(self) -> None:
        """Starts over with new instances, so that what follows can be repeated."""
        self._instances.clear()

    def _follow_original(self, rows: Ints) -> None:
        # Copying for every series would split the batch among as many instances as it has games.
        before, self._snapshot = self._snapshot, _Snapshot.of(self._original)
        self._version += before is None or before != self._snapshot
        self._versions[rows] = self._version
        in_play = self.numbers(np.arange(len(self._versions.values))).tolist()
        for number in self._instances.keys() - in_play:
            del self._instances[number]


class _Snapshot(pickle.Pickler):
    """Pickles an object only to see whether it has changed. The result is never loaded."""

    _CODE = type, FunctionType, ModuleType
    # These change whenever the owner merely lets the object play.
    _STATE_OF_PLAY = np.random.Generator, random.Random, RowMemory, Delegate, gym.Env, VectorEnv

    @classmethod
    def of(cls, original: object) -> bytes | None:
        """`None` if it cannot be told."""
        with suppress(Exception):  # Pickling runs the object's own code.
            cls(pickled := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(original)
            return pickled.getvalue()
        return None

    def reducer_override(self, part: object) -> Any:
        if isinstance(part, self._CODE + self._STATE_OF_PLAY) and part is not int:
            return int, (id(part),)  # Only which one it is.
        return NotImplemented


class InstancePerGame:
    """Plays an agent that has only `act`, with a fresh instance for each seat of each series."""

    def __init__(self, build: Callable[[int], Agent], seed: int) -> None:
        """`seed` serves rows that are never given one of their own."""
        self._build, self._seed = build, seed
        self._seeds: dict[int, int] = {}
        self._instances: dict[int, Agent] = {}

    def reseed(self, rows: Ints, seeds: Ints) -> None:
        self._seeds.update(zip(rows.tolist(), seeds.tolist(), strict=True))

    def begin_series(self, rows: Ints) -> None:
        for index, row in enumerate(rows.tolist()):
            self._instances.pop(row, None)
            with blaming(np.array([index])):
                self.instance(row)

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        actions = np.empty(len(rows), np.int64)
        for index, row in enumerate(rows.tolist()):
            try:
                agent = self.instance(row)
                if starts[index] and hasattr(agent, "reset"):
                    agent.reset()
                # Copies, since a view would lead back to the other seats' observations.
                action = agent.act(observations[index].copy(), masks[index].copy())
                actions[index] = action_from(action, masks.shape[1])
            except Exception as error:
                raise BatchError(np.array([index])) from error
        return actions

    def instance(self, row: int) -> Agent:
        if row not in self._instances:
            spare = derive(self._seed, row) % AGENT_SEEDS
            self._instances[row] = self._build(self._seeds.get(row, spare))
        return self._instances[row]
