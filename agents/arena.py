"""The one loop in which agents act."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kortspil.agents.protocol import LineError, Player
from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.chance import Stream, derive
from kortspil.envs.games import Games
from kortspil.envs.kernel import kernel
from kortspil.envs.outcomes import LIVE
from kortspil.errors import AgentError as AgentError
from kortspil.errors import InputError

CALLER = -1  # In a seating: a seat that the arena leaves to whoever called it.
_SEAT_SEEDS = -100  # Counters under a deal's key from here up, clear of those that deal cards.
_SEED_MASK = (1 << 32) - 1  # Too few bits to work back to the key.

Watcher = Callable[[Ints, Ints], None]
"""Is shown rows and their actions just before these are played."""


class Fault(NamedTuple):
    """What an agent did wrong, and where that can be seen again."""

    agent: str
    problem: str
    stream: str
    seed: int
    game: int
    move: int  # Counted from 1, over all seats.

    def __str__(self) -> str:
        return (
            f"Agent {self.agent!r} {self.problem} at move {self.move} of "
            f"{self.stream} game {self.game} under seed {self.seed}."
        )


class Arena:
    """Lets players act in a batch of games, each in all of its seats and games at once."""

    def __init__(
        self,
        games: Games,
        players: Sequence[Player],
        labels: Sequence[str],
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self.games = games
        self.players = list(players)
        self.labels = list(labels)
        self.watchers = list(watchers)
        self.seating = np.full((games.size, games.spec.seats), CALLER)
        self.illegal_moves = np.zeros(self.seating.shape, np.int64)  # In each row's present game.
        self.first_illegal: dict[int, Fault] = {}  # By row, likewise.
        # A chair is one seat of one row.
        self._chairs = np.arange(self.seating.size).reshape(self.seating.shape)
        self._starts = np.ones(self.seating.size, bool)

    def seat(self, rows: Ints, seating: ArrayLike) -> None:
        """Gives each seat of games just started to a player, by its index, or to `CALLER`."""
        self.seating[rows] = seating
        self.illegal_moves[rows] = 0
        for row in self.first_illegal.keys() & rows.tolist():
            del self.first_illegal[row]
        chairs = self._chairs[rows].ravel()
        self._starts[chairs] = True
        seeds, indices = np.empty_like(chairs), self.seating.take(chairs)
        _seed_chairs(self.games.ledger, self.games.spec.seats, chairs, seeds)
        for index, player in enumerate(self.players):
            if hasattr(player, "reseed") and len(taken := (indices == index).nonzero()[0]):
                player.reseed(chairs[taken], seeds[taken])

    def play(self, rows: Ints, max_steps: int | None = None) -> None:
        """Plays until each of these games is over or waits for the caller."""
        while len(rows := self.play_round(rows)):
            if max_steps is not None:
                entries = self.games.ledger[rows]
                self.games.truncate(
                    rows[(entries["steps"] >= max_steps) & (entries["outcome"] == LIVE)]
                )

    def play_round(self, rows: Ints) -> Ints:
        """Plays one move in each of these games where a player is to move, and returns those."""
        found = np.empty((2, len(rows)), np.int64)
        count = _find_waiting(self.games.ledger, self.seating, rows, found)
        rows, chairs = found[0, :count], found[1, :count]
        if not count:
            return rows
        if len(self.players) == 1:
            actions = self._ask(0, rows, chairs)
        else:
            actions, indices = np.empty_like(rows), self.seating.take(chairs)
            for index in np.flatnonzero(np.bincount(indices)).tolist():
                lines = indices == index
                actions[lines] = self._ask(index, rows[lines], chairs[lines])
        self.step(rows, actions)
        return rows

    def step(self, rows: Ints, actions: Ints) -> None:
        """Plays actions under the watchers' eyes. The caller's own moves go through here too."""
        for watcher in self.watchers:
            watcher(rows, actions)
        self.games.step(rows, actions)

    def _ask(self, index: int, rows: Ints, chairs: Ints) -> Ints:
        observations, masks = self.games.observe(rows)
        starts = self._starts[chairs]
        self._starts[chairs] = False
        try:
            answer = self.players[index].act_batch(observations, masks, chairs, starts)
        except Exception as error:
            raise self._crash(index, rows, error) from error
        actions = self._checked(index, rows, answer)
        line = 0
        while (line := _next_masked(self.games.masks, rows, actions, line)) < len(rows):
            self._note_illegal(index, int(rows[line]), int(actions[line]))
            line += 1
        return actions

    def _checked(self, index: int, rows: Ints, answer: Any) -> Ints:
        if isinstance(answer, list) and len(answer) == len(rows):
            lines = zip(rows.tolist(), answer, strict=True)
            return np.array([self._checked_one(index, row, action) for row, action in lines])
        try:
            return self.games.checked_actions(answer, len(rows))
        except InputError as error:
            raise AgentError(f"{self._fault(index, rows[0], 'gave no actions')} {error}") from None

    def _checked_one(self, index: int, row: int, action: Any) -> int:
        try:
            return self.games.checked_action(action)
        except InputError as error:
            raise AgentError(f"{self._fault(index, row, 'gave no action')} {error}") from None

    def _note_illegal(self, index: int, row: int, action: int) -> None:
        self.illegal_moves[row, self.games.ledger["turn"][row]] += 1
        action = self._checked_one(index, row, action)
        if row not in self.first_illegal:
            problem = f"played the illegal move {self.games.format_move(row, action)!r}"
            fault = self._fault(index, row, f"{problem} (action {action})")
            if self.games.spec.rules.on_illegal == "raise":
                raise AgentError(str(fault))
            self.first_illegal[row] = fault

    def _crash(self, index: int, rows: Ints, error: BaseException) -> AgentError:
        if isinstance(error, LineError) and error.__cause__:
            rows, error = rows[error.line : error.line + 1], error.__cause__
        fault = self._fault(index, rows[0], f"raised {type(error).__name__}: {error}")
        others = f" It was asked about {len(rows) - 1} more games at once." if len(rows) > 1 else ""
        return AgentError(f"{fault}{others}")

    def _fault(self, index: int, row: int, problem: str) -> Fault:
        entry = self.games.ledger[row]
        stream = Stream(entry["stream"]).name.lower()
        deal = int(entry["seed"]), int(entry["game"])
        return Fault(self.labels[index], problem, stream, *deal, int(entry["steps"]) + 1)


@kernel
def _seed_chairs(ledger: Array, seats: int, chairs: Ints, seeds: Ints) -> None:
    for line in range(len(chairs)):
        row, seat = divmod(chairs[line], seats)
        seeds[line] = derive(ledger[row].key, _SEAT_SEEDS + seat) & _SEED_MASK


@kernel
def _find_waiting(ledger: Array, seating: Ints, rows: Ints, found: Ints) -> int:
    """Counts the rows in which a player is to move. Lists them, and their chairs, in `found`."""
    count = 0
    for row in rows:
        entry = ledger[row]
        found[0, count], found[1, count] = row, row * seating.shape[1] + entry.turn
        count += (entry.outcome == LIVE) & (seating[row, entry.turn] != CALLER)
    return count


@kernel
def _next_masked(masks: Bytes, rows: Ints, actions: Ints, first: int) -> int:
    """The next line whose action is masked or out of range, or else the number of lines."""
    for line in range(first, len(rows)):
        if not (0 <= actions[line] < masks.shape[1] and masks[rows[line], actions[line]]):
            return line
    return len(rows)
