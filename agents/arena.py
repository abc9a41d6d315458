"""A batch of games with players in their seats. Every agent acts through one.

The seat environment, a learner's table, evaluations and the browser are views of it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kortspil.agents.base import BatchAgent, Player
from kortspil.agents.faults import AnswerError, Fault, action_from, actions_from, crash_of
from kortspil.agents.loading import ResolvedAgent
from kortspil.agents.seating import (
    InstancePerSeat,
    begin_games,
    instance_in,
    is_ours,
    refuse_shared_instances,
    seat_seeds,
    seated,
)
from kortspil.envs.api.episodes import Start
from kortspil.envs.arrays import Bytes, Flags, Ints
from kortspil.envs.core.games import Games, checked_count
from kortspil.envs.core.rng import Stream
from kortspil.envs.core.spec import LIVE, TEAMS, Position, Spec
from kortspil.envs.core.threads import equal_parts, in_threads, is_worth_sharing, share_out
from kortspil.envs.jit.kernel import kernel
from kortspil.errors import AgentError, InputError

MAX_REPEATS = 1000
OPPONENTS, PARTNER, SEAT = _DRAWS = range(3)  # What matchmaking draws.
_MATCHMAKING_DRAWS = -3  # The first of its counters under a game's key.
CALLER = -1  # In a seating: a seat that the arena leaves to whoever called it.
_LEAST_FOR_A_THREAD = 64  # Decisions. Fewer take less time than waking it does.

Watcher = Callable[[Ints, Ints], None]
"""Is shown rows and their actions just before these are played."""


class Matchmaking(NamedTuple):
    """What each series draws a learner's opponents, partner and seat from.

    Players go by their index in the arena. Whatever is listed twice is drawn twice as often.
    """

    learner: int
    pools: list[Ints]  # By `OPPONENTS`, `PARTNER` and `SEAT`.
    owners: Ints  # Of the seats, as in the spec.

    def draw(self, games: Games, rows: Ints) -> Ints:
        """By pool and row, what the deals that begin these series decide."""
        drawn = games.draw_numbers(rows, _MATCHMAKING_DRAWS, len(self.pools)).T
        for numbers, pool in zip(drawn, self.pools, strict=True):
            numbers[:] = pool[numbers % len(pool)]
        return drawn

    def seating(self, drawn: Ints) -> Ints:
        (opponents, partners, seats), owners = drawn[..., None], self.owners
        on_team = (np.arange(len(owners)) - seats) % TEAMS == 0
        seating: Ints = np.where(on_team, partners, opponents)
        seating[owners == owners[seats]] = self.learner
        return seating


class Arena:
    """Deals and seats a batch of games, counts their series, and lets the players act.

    `seated` makes the players. `seating` gives each seat of each row to one of them, by its index,
    or to `CALLER`. It stays as it is set, unless `matchmaking` draws it for each series. A series
    is `repeats` games with the same players, who keep their memory.
    """

    def __init__(
        self,
        games: Games,
        players: Sequence[Player],
        labels: Sequence[str],
        watchers: Sequence[Watcher] = (),
        *,
        matchmaking: Matchmaking | None = None,
        repeats: int = 1,
    ) -> None:
        self.games = games
        self.players = list(players)
        self.labels = list(labels)
        self.watchers = list(watchers)
        self.repeats = checked_count("repeats", repeats, MAX_REPEATS)
        # By row, for its present game.
        self.seating = np.full((games.size, games.spec.seats), CALLER)
        self.drawn = np.zeros((len(_DRAWS), games.size), np.int64)
        self.repeat = np.zeros(games.size, np.int64)  # The games of its series that came before.
        self.illegal_moves = np.zeros(self.seating.shape, np.int64)
        self.first_illegal: dict[int, Fault] = {}
        # Players know each seat of each game as a row of their own.
        self._player_rows = np.arange(self.seating.size).reshape(self.seating.shape)
        self._starts = np.ones(self.seating.size, bool)
        self._blind = [_is_blind(player) for player in players]
        self._trusted = [_needs_no_checks(player, games.spec) for player in players]
        self._thread_safe = [_is_thread_safe(player) for player in players]
        self._matchmaking = matchmaking
        if matchmaking:  # Now, and not when such a series is first drawn.
            every_draw = np.array([*product(*map(set, matchmaking.pools))]).T
            refuse_shared_instances(players, matchmaking.seating(every_draw), games.spec)
        for player in players:
            if isinstance(player, BatchAgent):
                player.threads = games.threads

    @classmethod
    def for_learner(
        cls,
        games: Games,
        partners: Sequence[ResolvedAgent | None],
        opponents: Sequence[ResolvedAgent | None],
        *,
        learner: Player | None = None,
        seats: Sequence[int] = (0,),
        repeats: int = 1,
        seed: int = 0,
    ) -> Self:
        """Draws each series from these lists, in which `None` is the learner again.

        The learner is the first player, or else the caller.
        """
        agents = [each for each in dict.fromkeys([*partners, *opponents]) if each]
        players = [seated(agent, games.spec, seed) for agent in agents]
        labels = [agent.label for agent in agents]
        if learner is not None:
            players, labels = [learner, *players], ["self", *labels]
        own = CALLER if learner is None else 0
        indices = {agent: index for index, agent in enumerate([None, *agents], own)}
        pools = [np.array([indices[each] for each in pool]) for pool in (opponents, partners)]
        matchmaking = Matchmaking(own, [*pools, np.array(seats)], np.array(games.spec.owners))
        return cls(games, players, labels, matchmaking=matchmaking, repeats=repeats)

    # Dealing and seating.

    def start(
        self,
        rows: Ints,
        seeds: ArrayLike,
        numbers: ArrayLike = 0,
        stream: Stream = Stream.TRAINING,
        positions: Sequence[Position | None] | None = None,
        new_series: bool = True,
    ) -> None:
        """Deals and seats the games of these numbers, or else starts each from its position."""
        if positions is None:
            self.games.start(rows, seeds, numbers, stream)
        else:
            deals = zip(*np.broadcast_arrays(rows, seeds, numbers), positions, strict=True)
            for row, seed, number, position in deals:
                self.games.start(np.array([row]), seed, number, stream, position)
        self.repeat[rows] = 0 if new_series else self.repeat[rows] + 1
        self._seat_dealt(rows)

    def start_next(self, rows: Ints, new_series: bool = False) -> None:
        """Deals and seats each row's next game, which begins a series where the last has ended."""
        self.repeat[rows] = 0 if new_series else (self.repeat[rows] + 1) % self.repeats
        self.games.start_next(rows)
        self._seat_dealt(rows)

    def reset(self, start: Start) -> None:
        """Begins series as an environment's `reset` asks, and plays up to the caller's turn."""
        games, rows = self.games, start.rows
        tables = [self.seating, self.repeat, *self.drawn]
        games_before, tables_before = games.copy_of(rows), [each[rows] for each in tables]
        games.start(*start)
        if len(rows) == games.size and not start.games.any():
            for player in self.players:
                if isinstance(player, InstancePerSeat):
                    player.renew()  # So that a seed repeats, even if it keeps a generator.
        self.repeat[rows] = 0
        self._seat_and_play(rows)
        if start.position is not None and len(games.over(rows)):
            games.restore(rows, games_before)
            for table, before in zip(tables, tables_before, strict=True):
                table[rows] = before
            self.seat(rows, self.seating[rows], self.repeat[rows] == 0)
            raise InputError("From this position the game ends before the learner's seat decides.")
        self.replace_ended(rows)

    def replace_ended(self, rows: Ints) -> None:
        """Deals on where one of these new games has ended before the caller's first turn."""
        self.games.deal_anew(self.games.over(rows), self._seat_and_play)

    def seat(self, rows: Ints, seating: ArrayLike, new_series: ArrayLike = True) -> None:
        """Gives each seat of games just started to a player, by its index, or to `CALLER`."""
        self.seating[rows] = seating
        if not self._matchmaking:
            refuse_shared_instances(self.players, self.seating[rows], self.games.spec)
        self.illegal_moves[rows] = 0
        for row in self.first_illegal.keys() & rows.tolist():
            del self.first_illegal[row]
        player_rows, seats = self._player_rows[rows].ravel(), self.seating.shape[1]
        self._starts[player_rows] = True
        indices, seeds = self.seating.take(player_rows), seat_seeds(self.games, rows).ravel()
        is_new = np.full(len(rows), new_series, bool).repeat(seats)
        for index, player in enumerate(self.players):
            if len(own := (indices == index).nonzero()[0]):
                try:
                    begin_games(player, player_rows[own], seeds[own], is_new[own])
                except Exception as error:
                    begun = player_rows[own] // seats
                    raise crash_of(self.labels[index], self.games, begun, error) from error

    def _seat_dealt(self, rows: Ints) -> None:
        is_new = self.repeat[rows] == 0
        if self._matchmaking:
            new = rows[is_new]
            self.drawn[:, new] = drawn = self._matchmaking.draw(self.games, new)
            self.seating[new] = self._matchmaking.seating(drawn)
        self.seat(rows, self.seating[rows], is_new)

    def _seat_and_play(self, rows: Ints) -> None:
        self._seat_dealt(rows)
        self.play(rows)

    # Playing.

    def play(self, rows: Ints) -> None:
        """Plays until each of these games is over or waits for the caller."""
        threads = self.games.threads
        if threads > 1 and all(self._thread_safe) and not self.watchers and is_worth_sharing(rows):
            # Each thread keeps its games for many rounds, and so in its cache.
            parts = [rows[part] for part in equal_parts(len(rows), threads, _LEAST_FOR_A_THREAD)]
            rows = np.concatenate(in_threads(partial(self._play, _LEAST_FOR_A_THREAD), parts))
        self._play(1, rows)

    def play_round(self, rows: Ints) -> Ints:
        """Plays one move in each of these games where a player is to move, and returns those."""
        return self._round(rows, self.games.outcomes, self.games.turns)

    def step(self, rows: Ints, actions: Ints) -> None:
        """Plays actions under the watchers' eyes. The caller's own moves go through here too."""
        for watcher in self.watchers:
            watcher(rows, actions)
        self.games.step(rows, actions)

    def ask(self, rows: Ints) -> Ints:
        """The actions that the players to move in these games choose. None of them is played."""
        asked, actions = self._ask_all(rows, self.games.outcomes, self.games.turns)
        by_row = dict(zip(asked.tolist(), actions.tolist(), strict=True))
        return np.array([by_row[row] for row in rows.tolist()])

    def instance(self, row: int, seat: int) -> Any:
        """The agent itself that plays a seat, such as to ask for its `scores`."""
        return instance_in(self.players[self.seating[row, seat]], self._player_rows[row, seat])

    def is_first_decision(self, row: int, seat: int) -> bool:
        """Whether the seat's player has not yet been asked in this game."""
        return bool(self._starts[self._player_rows[row, seat]])

    def _play(self, least: int, rows: Ints) -> Ints:
        """Plays rounds while at least so many of the games may go on, and returns those."""
        outcomes, turns = self.games.outcomes, self.games.turns
        while len(rows) >= least:
            rows = self._round(rows, outcomes, turns)
        return rows

    def _round(self, rows: Ints, outcomes: Bytes, turns: Bytes) -> Ints:
        games = self.games
        rows, actions = self._ask_all(rows, outcomes, turns)
        if len(rows) and (self.watchers or not games.step_if_legal(rows, actions)):
            index = 0
            while (index := _next_masked(games.masks, rows, actions, index)) < len(rows):
                self._note_illegal(int(rows[index]), int(actions[index]))
                index += 1
            self.step(rows, actions)
        return rows

    def _ask_all(self, rows: Ints, outcomes: Bytes, turns: Bytes) -> tuple[Ints, Ints]:
        """Those of the rows in which a player is to move, sorted by player, and their actions."""
        found, starts = np.empty((3, len(rows)), np.int64), np.empty(len(rows), bool)
        ends = np.empty(len(self.players), np.int64)
        count = _sort_waiting(
            outcomes, turns, self.seating, self._starts, rows, found, starts, ends
        )
        rows, actions = found[0, :count], found[2, :count]
        first = 0
        for index, end in enumerate(ends.tolist()):
            if first < end:
                own = slice(first, end)
                asked = rows[own], found[1, own], starts[own], actions[own]
                if self.games.threads > 1 and self._thread_safe[index] and not self._blind[index]:
                    ask = partial(self._ask, index)
                    share_out(ask, self.games.threads, *asked, least=_LEAST_FOR_A_THREAD)
                else:
                    self._ask(index, *asked)
            first = end
        return rows, actions

    def _ask(self, index: int, rows: Ints, player_rows: Ints, starts: Flags, out: Ints) -> None:
        player: Any = self.players[index]
        if self._blind[index]:
            observations, masks = np.empty((len(rows), 0), np.int8), self.games.masks.take(rows, 0)
        else:
            observations, masks = self.games.observe(rows)
        try:
            if self._trusted[index]:
                out[:] = player.act_unchecked(observations, masks, player_rows, starts)
            else:
                answer = player.act_batch(observations, masks, player_rows.copy(), starts)
                out[:] = actions_from(answer, len(rows))
        except Exception as error:
            raise crash_of(self.labels[index], self.games, rows, error) from error

    def _note_illegal(self, row: int, action: int) -> None:
        seat = self.games.turns[row]
        label = self.labels[self.seating[row, seat]]
        self.illegal_moves[row, seat] += 1
        try:
            action_from(action, self.games.spec.action_count)
        except AnswerError as error:
            raise crash_of(label, self.games, np.array([row]), error) from None
        if row not in self.first_illegal:
            problem = f"played the illegal move {self.games.format_move(row, action)!r}"
            fault = Fault.at_next_move(self.games, row, label, f"{problem} (action {action})")
            if self.games.spec.rules.on_illegal == "raise":
                raise AgentError(str(fault))
            self.first_illegal[row] = fault


def _is_blind(player: Player) -> bool:
    """Whether it can be spared the observations, which cost more than a move."""
    return is_ours(player) and not getattr(player, "reads_observations", True)


def _is_thread_safe(player: Player) -> bool:
    return is_ours(player) and isinstance(player, BatchAgent) and player.is_thread_safe


def _needs_no_checks(player: Player, spec: Spec) -> bool:
    """Whether it is a built-in agent of this game. Checks cost more than a small round's moves."""
    return is_ours(player) and isinstance(player, BatchAgent) and player.game_spec is spec


@kernel
def _sort_waiting(
    outcomes: Bytes,
    turns: Bytes,
    seating: Ints,
    unstarted: Flags,
    rows: Ints,
    found: Ints,
    starts: Flags,
    ends: Ints,
) -> int:
    """Lists the rows in which a player is to move, and its own row, in `found`. Counts them.

    They are sorted by player, up to its place in `ends`. `starts` marks first decisions.
    """
    count = 0
    for player in range(len(ends)):
        for row in rows:
            if not 0 <= row < len(outcomes):
                raise InputError("A row is out of range.")
            if outcomes[row] == LIVE and seating[row, turns[row]] == player:
                own_row = row * seating.shape[1] + turns[row]
                found[0, count], found[1, count] = row, own_row
                starts[count], unstarted[own_row] = unstarted[own_row], False
                count += 1
        ends[player] = count
    return count


@kernel
def _next_masked(masks: Bytes, rows: Ints, actions: Ints, first: int) -> int:
    """The next index whose action is masked or out of range, or else the number of rows."""
    for index in range(first, len(rows)):
        if not (0 <= actions[index] < masks.shape[1] and masks[rows[index], actions[index]]):
            return index
    return len(rows)
