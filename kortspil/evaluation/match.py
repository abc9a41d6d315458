"""A match, and how a worker plays one batch of it."""

import json
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, Self

import numpy as np
from threadpoolctl import threadpool_limits

from kortspil.agents.arena import Arena
from kortspil.agents.base import Player
from kortspil.agents.faults import AnswerError, BatchError
from kortspil.agents.loading import ResolvedAgent
from kortspil.agents.partners.relabelling import Relabelled
from kortspil.agents.seating import (
    Delegate,
    InstancePerGame,
    seated,
    team_seed,
)
from kortspil.envs.arrays import Array, Ints
from kortspil.envs.core.games import checked_limit
from kortspil.envs.core.rng import derive
from kortspil.envs.core.spec import LOST, TEAMS, WON
from kortspil.errors import AgentError, InputError
from kortspil.evaluation.behaviour import TALLY, BehaviourCounter, total
from kortspil.evaluation.deals import Batch
from kortspil.evaluation.env_config import OURS, THEIRS, EnvConfig
from kortspil.evaluation.hindsight import Review, review_game
from kortspil.evaluation.process import Clock, SharedGenerators
from kortspil.records.games import RESULTS, Record, header_of
from kortspil.solver import Limits

GAME = np.dtype(
    [
        ("deal", np.int64),
        ("seat", np.int8),  # The agent's. Its partner sits two further on.
        ("outcome", np.int8),  # For the agent's team.
        ("moves", np.int64),
        ("illegal_moves", np.int64),
        ("opponent_illegal_moves", np.int64),
    ]
)
_MOST_FAULTS = 5  # That are spelt out. All are counted.

# An agent that has only `act` needs an instance for each seat of each game under way. In Partners
# a few games at once still pay, since the other agents act in batches.
_GAMES_AT_ONCE_WITH_ACT = {"klondike": 1, "partners": 8}

_RELABELLED_SEATS = (2, 3)  # One of ours, on either side of the table.
_RELABELLING_DRAW = -5  # Those from -1 to -4 seed the sides and the teams.


class Counter(Protocol):
    """A watcher of an arena that counts something in each of its games."""

    counts: Ints  # By row, and then by what is counted.

    def __call__(self, rows: Ints, actions: Ints) -> None: ...


@dataclass(frozen=True)
class Match:
    """An agent alone in Klondike, or with a partner against a team of opponents.

    Args:
        partner: By default, the agent again.
        relabelled: Whether the partner's signs pass through a new permutation in each series.
        counter: Makes a `Counter` from an arena whose games have just been seated, and the agent's
            seat. Its counts come back as `Evaluation.counts`.
        recorded: The outcomes of the games to record.
        solver: The limits of the solver, if it is to review each game.
    """

    config: EnvConfig
    agent: ResolvedAgent
    partner: ResolvedAgent | None = None
    opponent: ResolvedAgent | None = None
    relabelled: bool = False
    counter: Callable[[Arena, int], Counter] | None = None
    recorded: tuple[int, ...] = ()
    solver: Limits | None = None

    def __post_init__(self) -> None:
        if self.config.sides == 1 and (self.partner or self.opponent):
            raise InputError("Klondike is played alone: it has no partner and no opponent.")
        if self.partner and self.partner.source != self.agent.source:
            spec = self.config.spec()
            if len(set(spec.owners)) < spec.seats:
                raise InputError("With fewer than four players, an agent is its own partner.")

    def roles(self) -> list[tuple[ResolvedAgent, int]]:
        """Who plays each seat, counted on from the agent's, and in which team."""
        if self.opponent is None:
            return [(self.agent, OURS)]
        opponent = self.opponent, THEIRS
        return [(self.agent, OURS), opponent, (self.partner or self.agent, OURS), opponent]


@dataclass(frozen=True)
class Played:
    """The results of some games of a match, which are numbered by series, repeat and side."""

    numbers: Ints
    games: Array  # Of `GAME`.
    counts: Ints  # For each game, those of the match's counter.
    tallies: Array  # Of our behaviour and theirs.
    faults: dict[int, str]  # By number, as are the records.
    seconds: float
    records: dict[int, str] = field(default_factory=dict)
    reviews: dict[int, Review] = field(default_factory=dict)  # By deal.

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """All their games, in the order of their numbers."""
        numbers = np.concatenate([part.numbers for part in parts])
        order = numbers.argsort()
        return cls(
            numbers[order],
            np.concatenate([part.games for part in parts])[order],
            np.concatenate([part.counts for part in parts])[order],
            total(part.tallies for part in parts),
            dict(sorted(item for part in parts for item in part.faults.items())[:_MOST_FAULTS]),
            sum(part.seconds for part in parts),
            dict(sorted(item for part in parts for item in part.records.items())),
            dict(item for part in parts for item in part.reviews.items()),
        )


def play_batch(matches: Sequence[Match], task: tuple[int, Batch]) -> Played:
    """Plays a batch of the match with that index, from each side of the table."""
    match, batch = matches[task[0]], task[1]
    return Played.join([_Side(match, batch, side).play() for side in range(match.config.sides)])


class _Side:
    """Plays a batch with our team on one side of the table, and with agents built for it alone."""

    def __init__(self, match: Match, batch: Batch, side: int) -> None:
        self._match, self._batch, self._side = match, batch, side
        self._spec = match.config.spec(side)
        self._generators = SharedGenerators(self._spec)
        self._seating = np.zeros((len(batch.deals), self._spec.seats), np.int64)  # By series.
        self._has_act = False

    def play(self) -> Played:
        first, count, parts = 0, len(self._batch.deals), list[Played]()
        with threadpool_limits(1), self._generators.borrowed(self._key_of(0)), self._reporting():
            arena = self._new_arena(count)
            while series := range(first, min(first + arena.games.size, count)):
                if played := self._play_series(arena, series):
                    parts += played
                    first = series.stop
                else:  # One at a time, and with new instances, which have not seen the deals.
                    arena = self._new_arena(1)
        return Played.join(parts)

    def _key_of(self, series: int) -> int:
        return derive(derive(self._batch.seed, -1 - self._side), self._batch.deals[series, 0])

    def _new_arena(self, size: int) -> Arena:
        roles, players, labels = self._match.roles(), list[Player](), []
        for role in dict.fromkeys(roles):
            own, numbers = self._players_for(*role)
            seats = np.flatnonzero(np.roll([each == role for each in roles], self._side))
            self._seating[:, seats] = len(players) + numbers[:, None]
            players += own
            labels += [role[0].label] * len(own)
        if self._has_act:
            size = min(size, _GAMES_AT_ONCE_WITH_ACT[self._spec.game])
        arena = Arena(self._spec.new_games(size), players, labels)
        arena.games.limit = checked_limit("limit", self._match.config.limit)
        return arena

    def _players_for(self, agent: ResolvedAgent, team: int) -> tuple[list[Player], Ints]:
        """An agent's players, and which of them plays each series."""
        seed = team_seed(self._batch.seed, team)

        def build(number: int) -> Player:
            key = derive(self._key_of(0), team + TEAMS * number)
            return seated(agent, self._spec, seed, spare_key=key)

        players, numbers = [build(0)], np.zeros_like(self._batch.instances)
        self._has_act |= isinstance(players[0], InstancePerGame)
        if isinstance(players[0], Delegate):  # A user's agent could recall another row's deal.
            numbers = np.unique(self._batch.instances, return_inverse=True)[1]
            players += map(build, range(1, numbers.max() + 1))
        if self._match.relabelled and team == OURS:
            key = derive(self._batch.seed, _RELABELLING_DRAW)
            players = [Relabelled(each, self._spec, key, _RELABELLED_SEATS) for each in players]
        return players, numbers

    def _play_series(self, arena: Arena, series: range) -> list[Played] | None:
        """Returns `None` if an agent with `act` drew from a generator that these games share.

        The size of the batch would then have a say in the results.
        """
        before = self._generators.seed(self._key_of(series.start)) if self._has_act else None
        repeats = range(self._batch.deals.shape[1])
        played = [self._play_together(arena, series, repeat) for repeat in repeats]
        stands = not self._has_act or len(series) == 1 or self._generators.state() == before
        return played if stands else None

    def _play_together(self, arena: Arena, series: range, repeat: int) -> Played:
        match, batch = self._match, self._batch
        rows, deals = arena.games.rows[: len(series)], batch.deals[series, repeat]
        positions = [json.loads(batch.positions[at]) for at in series] if batch.positions else None
        arena.seating[rows] = self._seating[series]
        arena.start(rows, batch.seed, deals, batch.stream, positions, new_series=repeat == 0)
        moves = [list[int]() for _ in rows] if match.recorded or match.solver else []
        log = partial(_log_moves, moves) if moves else None
        behaviour = BehaviourCounter(arena.games) if match.opponent else None
        counter = match.counter(arena, self._side) if match.counter else None
        arena.watchers = [watcher for watcher in (log, behaviour, counter) if watcher]
        with (clock := Clock()).running():
            arena.play(rows)
        earlier = (batch.first_series + np.array(series)) * batch.deals.shape[1] + repeat
        numbers = earlier * match.config.sides + self._side
        faults = [(row, fault) for row, fault in arena.first_illegal.items() if row < len(rows)]
        played = Played(
            numbers,
            self._results(arena, deals),
            counter.counts[rows] if counter else np.zeros((len(rows), 0), np.int64),
            np.roll(behaviour.finish(rows), self._side) if behaviour else np.zeros(TEAMS, TALLY),
            {numbers[row]: f"{fault}{self._where()}" for row, fault in faults},
            clock.seconds,
        )
        for row, actions in enumerate(moves):
            labels = [arena.labels[index] for index in arena.seating[row]]
            position = positions[row] if positions else None
            place = {"seat": self._side, "csv_game": int(numbers[row]), "repeat": repeat or None}
            header = header_of(arena.games, match.config.env_id, labels, position, row, **place)
            record = Record(header, tuple(actions), RESULTS[int(arena.games.outcomes[row])])
            if played.games[row]["outcome"] in match.recorded:
                played.records[numbers[row]] = record.text()
            if match.solver:
                played.reviews[header.deal] = review_game(record, match.solver)
        return played

    def _results(self, arena: Arena, deals: Ints) -> Array:
        results, own = np.zeros(len(deals), GAME), slice(len(deals))
        outcomes, illegal = arena.games.outcomes[own], arena.illegal_moves[own]
        if self._side:
            outcomes = np.select([outcomes == WON, outcomes == LOST], [LOST, WON], outcomes)
        results["deal"], results["seat"] = deals, self._side
        results["outcome"], results["moves"] = outcomes, arena.games.moves[own]
        results["illegal_moves"] = illegal[:, self._side :: TEAMS].sum(1)
        results["opponent_illegal_moves"] = illegal.sum(1) - results["illegal_moves"]
        return results

    def _where(self) -> str:
        """What it takes to see a fault again, besides its seed, game and move."""
        if self._batch.positions is not None:
            return " The games are those of the file, counted from 0."
        if self._match.opponent:
            return f" {self._match.agent.label!r} sat in seat {self._side}."
        return ""

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            raise AgentError(f"{error}{self._where()}{_origin(error)}") from error.__cause__
        except SystemExit as stop:
            deals = self._batch.deals.ravel()
            raise AgentError(
                f"An agent called exit({stop.code!r}) in one of the games {deals.min()} to "
                f"{deals.max()} under seed {self._batch.seed}."
            ) from stop


def _log_moves(by_row: list[list[int]], rows: Ints, actions: Ints) -> None:
    for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
        by_row[row].append(action)


def _origin(error: AgentError) -> str:
    """The line at which an agent raised, since a traceback is no message."""
    cause = error.__cause__
    if isinstance(cause, BatchError):
        cause = cause.__cause__
    if cause is None or isinstance(cause, AnswerError | AgentError):
        return ""
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f" The error arose in {frame.filename}, line {frame.lineno}."
