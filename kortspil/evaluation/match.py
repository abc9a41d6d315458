"""What a worker does: one line-up of agents plays a range of deals."""

import json
import random
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from kortspil.agents.arena import AgentError, Arena
from kortspil.agents.protocol import LineError, OnePerSeat, Player
from kortspil.envs.arrays import Array, Ints
from kortspil.envs.chance import Stream, derive
from kortspil.envs.outcomes import LOST, TEAMS, WON
from kortspil.envs.spec import Position, Spec
from kortspil.errors import InputError
from kortspil.evaluation.behaviour import Onlooker, total
from kortspil.evaluation.clock import Clock
from kortspil.evaluation.conditions import OURS, THEIRS, Conditions
from kortspil.evaluation.entrants import Entrant
from kortspil.evaluation.hindsight import Review, review_game
from kortspil.evaluation.records import RESULTS, Record, header_of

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
MOST_FAULTS = 5  # That are spelt out. All are counted.

_AGENT_SEEDS = 1 << 32  # What NumPy's legacy generator takes.
# An agent that has only `act` needs an instance for each seat of each game under way. In Partners
# a few games at once still pay, since the other agents act in batches.
_GAMES_AT_ONCE_WITH_ACT = {"klondike": 1, "partners": 8}


@dataclass(frozen=True)
class Match:
    conditions: Conditions
    agent: Entrant
    partner: Entrant | None = None  # By default, the agent again.
    opponent: Entrant | None = None

    def __post_init__(self) -> None:
        conditions = self.conditions
        if conditions.sides == 1 and (self.partner or self.opponent):
            raise InputError("Klondike is played alone: it has no partner and no opponent.")
        if self.partner and self.partner.source != self.agent.source:
            spec = conditions.spec()
            if len(set(spec.owners)) < spec.seats:
                raise InputError("With fewer than four players, an agent is its own partner.")

    def roles(self) -> list[tuple[Entrant, int]]:
        """Who plays each seat, counted on from the agent's, and in which team."""
        if self.opponent is None:
            return [(self.agent, OURS)]
        opponent = self.opponent, THEIRS
        return [(self.agent, OURS), opponent, (self.partner or self.agent, OURS), opponent]


class Task(NamedTuple):
    match: int
    stream: Stream
    seed: int
    deals: range
    positions: Sequence[str] | None  # As JSON, one for each deal, unless the seed deals them.


@dataclass(frozen=True)
class Extras:
    """What is wanted beyond the results."""

    recorded: tuple[int, ...] = ()  # The outcomes of the games to record.
    solver_nodes: int | None = None  # If the solver is to review each game.


@dataclass
class Played:
    games: Array  # Of `GAME`, by deal and then by side.
    seconds: float
    faults: list[str]
    tallies: Array | None  # In Partners, of our behaviour and theirs.
    records: list[str] = field(default_factory=list)
    reviews: dict[int, Review] = field(default_factory=dict)  # By deal.


def play_task(matches: Sequence[Match], extras: Extras, task: Task) -> Played:
    match = matches[task.match]
    sides = [_Side(match, task, side, extras) for side in range(match.conditions.sides)]
    for side in sides:
        side.play()
    played = Played(
        np.stack([side.results for side in sides], 1).ravel(),
        sum(side.clock.seconds for side in sides),
        [fault for *_, fault in sorted(chain(*(side.faults for side in sides)))[:MOST_FAULTS]],
        total(chain(*(side.tallies for side in sides))) if match.opponent else None,
    )
    records = chain(*zip(*(side.records for side in sides), strict=True))
    for record, game in zip(records, played.games, strict=False):
        if game["outcome"] in extras.recorded:
            played.records.append(record.text())
        if extras.solver_nodes:
            played.reviews[record.header.deal] = _review(record, extras.solver_nodes)
    return played


def _review(record: Record, nodes: int) -> Review:
    games = record.header.start()
    won = record.result == RESULTS[WON]
    moves = [step.move for step in record.steps()]
    return review_game(games.spec, games.position(0), moves, won, nodes)


class _Side:
    """Plays a task's deals with our team on one side of the table."""

    def __init__(self, match: Match, task: Task, side: int, extras: Extras) -> None:
        self.clock = Clock()
        self.results = np.zeros(len(task.deals), GAME)
        self.faults: list[tuple[int, int, str]] = []  # Each after its deal and side.
        self.records: list[Record] = []
        self.tallies: list[Array] = []
        self._match, self._task, self._side = match, task, side
        self._spec = match.conditions.spec(side)
        self._keeps_moves = bool(extras.recorded or extras.solver_nodes)
        self._task_seed = derive(derive(task.seed, -1 - side), task.deals.start)

    def play(self) -> None:
        roles = self._match.roles()
        cast_list = list(dict.fromkeys(roles))
        seating = np.roll([cast_list.index(role) for role in roles], self._side)
        players = [self._player(*role) for role in cast_list]
        count = width = len(self._task.deals)
        if any(isinstance(player, OnePerSeat) for player in players):
            width = min(count, _GAMES_AT_ONCE_WITH_ACT[self._spec.game])
        labels = [entrant.label for entrant, _ in cast_list]
        arena = Arena(self._spec.new_games(width), players, labels)
        with _seeded(self._spec, self._task_seed), self._reporting(), self.clock.running():
            for first in range(0, count, width):
                self._play_together(arena, seating, range(first, min(first + width, count)))

    def _player(self, entrant: Entrant, team: int) -> Player:
        """A player with `reseed` plays a game alike in any task. Others get the task's seed."""
        seed = derive(self._task.seed, -1 - TEAMS - team) % _AGENT_SEEDS
        agent = entrant.build(self._spec, seed)
        if hasattr(agent, "reseed") and hasattr(agent, "act_batch"):
            return cast(Player, agent)
        instance = partial(self._instance, entrant, derive(self._task_seed, team))
        first = instance(0)
        return cast(Player, first) if hasattr(first, "act_batch") else OnePerSeat(instance, first)

    def _instance(self, entrant: Entrant, key: int, number: int) -> Any:
        seed = derive(key, number) % _AGENT_SEEDS
        with self.clock.paused(), _seeded(self._spec, seed):
            return entrant.build(self._spec, seed)

    def _play_together(self, arena: Arena, seating: Ints, lines: range) -> None:
        task, games = self._task, arena.games
        rows = games.rows[: len(lines)]
        deals = [task.deals[line] for line in lines]
        positions: list[Position | None] = [None] * len(lines)
        if task.positions is None:
            games.start(rows, task.seed, deals, task.stream)
        else:
            with self.clock.paused():
                positions = [json.loads(task.positions[line]) for line in lines]
                for row, (deal, position) in enumerate(zip(deals, positions, strict=True)):
                    games.start(rows[row : row + 1], task.seed, deal, task.stream, position)
        log = _MoveLog() if self._keeps_moves else None
        onlooker = Onlooker(games) if self._match.opponent else None
        arena.watchers = [watcher for watcher in (log, onlooker) if watcher]
        arena.seat(rows, seating)
        arena.play(rows, self._match.conditions.limit)
        with self.clock.paused():
            self._note_results(arena, rows, self.results[lines.start : lines.stop])
            if log:
                self._note_records(arena, positions, log.by_row(len(rows)))
            if onlooker:
                onlooker.note_endings(rows)
                self.tallies.append(np.roll(onlooker.tallies, self._side))

    def _note_results(self, arena: Arena, rows: Ints, results: Array) -> None:
        entries, illegal = arena.games.ledger[rows], arena.illegal_moves[rows]
        outcomes = entries["outcome"]
        if self._side:
            outcomes = np.select([outcomes == WON, outcomes == LOST], [LOST, WON], outcomes)
        results["deal"], results["seat"] = entries["game"], self._side
        results["outcome"], results["moves"] = outcomes, entries["steps"]
        results["illegal_moves"] = illegal[:, self._side :: TEAMS].sum(1)
        results["opponent_illegal_moves"] = illegal.sum(1) - results["illegal_moves"]
        for row in arena.first_illegal.keys() & rows.tolist():
            fault = arena.first_illegal[row]
            self.faults.append((fault.game, self._side, f"{fault}{self._where()}"))

    def _note_records(
        self, arena: Arena, positions: list[Position | None], actions: list[Ints]
    ) -> None:
        for row, position in enumerate(positions):
            agents = [arena.labels[index] for index in arena.seating[row]]
            header = header_of(arena.games, self._match.conditions.env_id, agents, position, row)
            result = RESULTS[int(arena.games.ledger["outcome"][row])]
            self.records.append(Record(header, tuple(actions[row].tolist()), result))

    def _where(self) -> str:
        """What it takes to see a fault again, besides its seed, game and move."""
        if self._task.positions is not None:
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
            deals = self._task.deals
            raise AgentError(
                f"An agent called exit({stop.code!r}) in one of the games {deals[0]} to "
                f"{deals[-1]} under seed {self._task.seed}."
            ) from stop


class _MoveLog:
    def __init__(self) -> None:
        self._rounds: list[Ints] = [np.zeros((2, 0), np.int64)]

    def __call__(self, rows: Ints, actions: Ints) -> None:
        self._rounds.append(np.stack([rows, actions]))

    def by_row(self, count: int) -> list[Ints]:
        rows, actions = np.concatenate(self._rounds, 1)
        ends = np.bincount(rows, minlength=count).cumsum()
        return np.split(actions[rows.argsort(kind="stable")], ends[:-1])


def _origin(error: AgentError) -> str:
    """The line at which an agent raised, since a traceback is no message."""
    cause = error.__cause__
    if isinstance(cause, LineError):
        cause = cause.__cause__
    if cause is None:
        return ""
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f" The error arose in {frame.filename}, line {frame.lineno}."


@contextmanager
def _seeded(spec: Spec, key: int) -> Iterator[None]:
    """Seeds the shared generators that a user's agent may draw from, and restores them after."""
    seed = key % _AGENT_SEEDS
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]) if torch else nullcontext():
        random.seed(seed)
        np.random.seed(seed)
        spec.action_space.seed(seed)
        if torch:
            torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
