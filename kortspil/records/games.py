"""Game records: JSON Lines that replay exactly. See docs/records.md for the format."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from kortspil.agents.loading import ResolvedAgent
from kortspil.envs.arrays import Bytes
from kortspil.envs.catalog import GAMES, GYMNASIUM_IDS, PETTINGZOO_IDS, build_spec
from kortspil.envs.core.games import NO_LIMIT, Games
from kortspil.envs.core.rng import KEY_BITS, Stream
from kortspil.envs.core.spec import LIVE, LOST, TEAMS, TRUNCATED, WON, Position, Spec
from kortspil.errors import InputError, quoted
from kortspil.files import located, read_json_lines
from kortspil.settings import Amount, Count, Settings, known_spelling, lower_keys, lowered

VERSION = 2  # Version 1 is the same without the fields that may be left out, but for `position`.
HUMAN = "human"
RESULTS = {WON: "won", LOST: "lost", TRUNCATED: "truncated"}

_Key = Annotated[int, Field(ge=0, lt=1 << KEY_BITS)]
_OPPOSITES = {"won": "lost", "lost": "won"}
_CASELESS = ("game", "stream", "arguments")


class Identity(Settings):
    """The agent behind a name at the table."""

    shown: str  # What the page called it.
    agent: str  # As it was written, options included.
    weights: str | None = None  # Their SHA-256, if it has any that we can see.

    @classmethod
    def of(cls, agent: ResolvedAgent, spec: Spec) -> Self:
        model = agent.model_in(spec)
        return cls(
            shown=_as_text(agent.label),
            agent=_as_text(agent.written),
            weights=agent.weights_digest or (model.digest if model else None),
        )


class Header(Settings):
    """See docs/records.md."""

    version: int = VERSION
    game: str
    env: str
    arguments: dict[str, Any]
    stream: Literal["training", "selection", "evaluation"]
    seed: _Key
    deal: _Key  # The game's number under its seed.
    position: Position | None = None  # Where it starts, unless it is dealt from the seed.
    agents: list[str]  # By seat.
    repeat: _Key | None = None  # How many games of its series came before, if any did.
    max_episode_steps: Count | None = None  # Unless it is the game's own.
    # From an evaluation.
    seat: _Key | None = None  # The evaluated agent's.
    csv_game: _Key | None = None
    # From the table.
    started: str | None = None
    participant: str | None = None
    series: str | None = None  # Shared by a participant's games with one partner.
    players: list[Identity | None] | None = None  # By seat. A person has none.
    adviser: Identity | None = None

    @property
    def spec(self) -> Spec:
        return build_spec(self.game, self.arguments)

    @property
    def is_of_evaluation(self) -> bool:
        return self.seat is not None or self.stream != "training"

    def start(self) -> Games:
        """A batch of one game, at this game's first decision."""
        games = self.spec.new_games()
        games.start(games.rows, self.seed, self.deal, Stream.named(self.stream), self.position)
        return games

    @model_validator(mode="after")
    def _check_seats(self) -> Self:
        seats = len(self.agents)
        if self.players is not None and len(self.players) != seats:
            raise ValueError("'players' has one entry for each of 'agents'.")
        if self.seat is not None and self.seat >= seats:
            raise ValueError(f"'agents' names nobody for seat {self.seat}.")
        return self


def header_of(
    games: Games,
    env_id: str,
    agents: Sequence[str],
    position: Position | None = None,
    row: int = 0,
    **more: Any,
) -> Header:
    """The header of the game in a row. `position` is the one that it was started from, if any."""
    stream, seed, number = games.deal_of(row)
    has_own_limit = games.limit not in (NO_LIMIT, GAMES[games.spec.game].max_episode_steps)
    return Header(
        game=games.spec.game,
        env=env_id,
        arguments=games.spec.arguments,
        stream=stream.name.lower(),  # type: ignore[arg-type]
        seed=seed,
        deal=number,
        position=position,
        agents=list(map(_as_text, agents)),
        max_episode_steps=games.limit if has_own_limit else None,
        **more,
    )


def parse_header(line: dict[str, Any]) -> Header:
    """From a line whose own keys are in lower case."""
    if line.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"This record has version {quoted(line.get('version'))}, "
            f"and this release reads versions 1 to {VERSION}."
        )
    words = {key: lowered(line[key]) for key in _CASELESS if key in line}
    words |= {key: lowered(line[key], words=False) for key in ("players", "adviser") if key in line}
    if isinstance(env_id := line.get("env"), str):
        words["env"] = known_spelling(env_id, GYMNASIUM_IDS | PETTINGZOO_IDS)
    return Header.parse(line | words)


def _as_text(name: str) -> str:
    """A path need not be valid Unicode."""
    return name.encode(errors="replace").decode()


def result_for(seat: int, result: str | None) -> str | None:
    """A record's result, as that seat's team had it."""
    return _OPPOSITES.get(result, result) if result and seat % TEAMS else result


class Hint(NamedTuple):
    """One that a person asked for."""

    after: int | None  # How many moves had been played, or `None` if some of them were undone.
    move: str  # What was advised.
    time: float | None


class Step(NamedTuple):
    """One move, as the seat that made it met it."""

    number: int  # Counted from 1.
    seat: int
    observation: Bytes
    mask: Bytes
    action: int
    move: str
    rewards: tuple[float, ...]  # What the move paid, by seat.
    next_observation: Bytes  # The same seat's, just after the move.
    terminated: bool
    truncated: bool


@dataclass(frozen=True)
class Record:
    """One recorded game.

    Attributes:
        header: Its rules, its deal and its players.
        actions: Those that were played, without any that were undone.
        result: That of seat 0's team, or `None` if the game was left unfinished.
        times: At the table, each move's seconds since the header's `started`.
        hints: Those that the person at the table asked for.
        undos: How often that person used undo.
    """

    header: Header
    actions: tuple[int, ...]
    result: str | None
    times: tuple[float | None, ...] = ()
    hints: tuple[Hint, ...] = ()
    undos: int = 0

    def replay(self) -> Iterator[Games]:
        """One batch of one game, again and again: before each move, and after the last."""
        games = self.header.start()
        yield games
        for number, action in enumerate(self.actions, 1):
            _play(games, action)
            if number == len(self.actions) and self.result == RESULTS[TRUNCATED]:
                games.truncate(games.rows)
            yield games

    def steps(self) -> Iterator[Step]:
        """Replays the game, move by move."""
        states = self.replay()
        games = next(states)
        for number, action in enumerate(self.actions, 1):
            seat, move = _turn(games), games.format_move(0, action)
            (observation,), (mask,) = games.observe(games.rows)
            games.take_rewards()
            next(states)
            rewards, outcome = tuple(games.take_rewards()[0].tolist()), _outcome(games)
            after = games.observe(games.rows, np.array([seat]))[0][0]
            ending = outcome in (WON, LOST), outcome == TRUNCATED
            yield Step(number, seat, observation, mask, action, move, rewards, after, *ending)

    def text(self) -> str:
        """An evaluation's game as it is stored. The table has `RecordWriter` for its own."""
        moves = zip(self.actions, self.replay(), strict=False)
        lines = [_line(**self.header.model_dump()), *(_move_line(games, it) for it, games in moves)]
        if self.result:
            lines.append(_line(result=self.result))
        return "".join(lines)


class RecordWriter:
    """Appends one game to a file as it is played, so that a crash loses no move.

    If the file is not as it was left, say since it was moved away, the whole game is written again.
    """

    def __init__(self, path: Path, header: Header) -> None:
        self.path = Path(path)
        self._written = b""
        self._end: int | None = None
        self._append(_line(**header.model_dump()))

    def move(self, games: Games, action: int, time: float | None = None) -> None:
        """Call this just before the action is played in row 0."""
        self._append(_move_line(games, action, time))

    def hint(self, games: Games, action: int, time: float | None = None) -> None:
        self._append(_line(hint=games.format_move(0, action), time=time))

    def undo(self, moves: int = 1, time: float | None = None) -> None:
        self._append(_line(undo=moves, time=time))

    def finish(self, games: Games) -> None:
        """Call this once the game is over."""
        self._append(_line(result=RESULTS[_outcome(games)]))

    def _append(self, line: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab", buffering=0) as file:
            size, content = file.tell(), line.encode()
            if size != self._end:
                content = b"\n" * bool(size and self._written) + self._written + content
            if file.write(content) < len(content):
                file.truncate(size)
                raise OSError(f"There is no room left for {self.path}.")
        self._written += line.encode()
        self._end = size + len(content)


def read_records(path: Path | str) -> Iterator[Record]:
    """Yields the games of a file, and raises an `InputError` at a move that breaks the rules."""
    return parse_records(path, read_json_lines(Path(path)))


def parse_records(path: Path | str, lines: Iterable[tuple[int, Any]]) -> Iterator[Record]:
    """The same from some of a file's lines, each as its number and its value."""
    reader = None
    for number, value in lines:
        with located(path, number):
            line = _lowered_keys(value)
            if "version" not in line:
                if reader is None:
                    raise InputError("This is no game record: those begin with a 'version'.")
                reader.read(line)
                continue
        if reader:
            yield reader.record()
        with located(path, number):
            reader = _Reader(parse_header(line))
    if reader:
        yield reader.record()


class _Timed(Settings):
    time: Amount | None = None


class _Hint(_Timed):
    hint: str


class _Move(_Timed):
    move: str
    seat: int | None = None
    illegal: int | None = None  # The action, since notation may not name a masked one.


class _Undo(_Timed):
    undo: int


class _Result(Settings):
    result: str


class _Reader:
    """Plays one game's lines."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._games = header.start()
        self._actions: list[int] = []
        self._times: list[float | None] = []
        self._hints: list[Hint] = []
        self._undos = 0
        self._earlier: list[Games] = []  # The game before each action, for undoing.
        if len(header.agents) != (seats := self._games.spec.seats):
            raise InputError(f"'agents' names one agent for each of the {seats} seats.")

    def record(self) -> Record:
        result = RESULTS.get(_outcome(self._games))
        times = tuple(self._times) if any(each is not None for each in self._times) else ()
        actions, hints = tuple(self._actions), tuple(self._hints)
        return Record(self._header, actions, result, times, hints, self._undos)

    def read(self, line: dict[str, Any]) -> None:
        if "undo" in line:
            self._undo(_Undo.parse(line).undo)
        elif "hint" in line:
            hint = _Hint.parse(line)
            self._hints.append(Hint(len(self._actions), hint.hint, hint.time))
        elif "result" in line:
            self._end(_Result.parse(line).result.strip().lower())
        else:
            self._move(_Move.parse(line))

    def _move(self, line: _Move) -> None:
        games = self._games
        if _outcome(games) != LIVE:
            raise InputError(f"The game is over, but the move {quoted(line.move)} follows.")
        if line.seat not in (None, _turn(games)):
            raise InputError(f"Seat {_turn(games)} is to move, not seat {quoted(line.seat)}.")
        if line.illegal is None:
            action = games.parse_move(0, line.move)
            if not games.masks[0, action]:
                raise InputError(f"The move {quoted(line.move)} is not legal here.")
        elif games.masks[0, action := games.checked_action(line.illegal)]:
            raise InputError(f"Action {action} is marked as illegal, but it is legal here.")
        self._earlier.append(games.copy_of(games.rows))
        self._times.append(line.time)
        self._actions.append(action)
        _play(games, action)

    def _undo(self, moves: int) -> None:
        if not 1 <= moves <= len(self._actions):
            raise InputError(f"Cannot undo {quoted(moves)} of {len(self._actions)} moves.")
        self._undos += 1
        self._games = self._earlier[-moves]
        del self._actions[-moves:], self._times[-moves:], self._earlier[-moves:]
        self._hints = [
            hint._replace(after=None) if (hint.after or 0) > len(self._actions) else hint
            for hint in self._hints
        ]

    def _end(self, result: str) -> None:
        games = self._games
        if result == RESULTS[TRUNCATED] and _outcome(games) == LIVE:
            games.truncate(games.rows)
        if result != (found := RESULTS.get(_outcome(games))):
            state = found or "not over"
            raise InputError(f"The result is given as {quoted(result)}, but the game is {state}.")


def _lowered_keys(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"Each line of a record is a JSON object, not {quoted(value)}.")
    return lower_keys(value)


def _move_line(games: Games, action: int, time: float | None = None) -> str:
    illegal = None if games.masks[0, action] else int(action)
    return _line(seat=_turn(games), move=games.format_move(0, action), illegal=illegal, time=time)


def _line(**values: Any) -> str:
    return json.dumps({key: value for key, value in values.items() if value is not None}) + "\n"


def _play(games: Games, action: int) -> None:
    games.step(games.rows, np.array([action]))


def _turn(games: Games) -> int:
    return int(games.turns[0])


def _outcome(games: Games) -> int:
    return int(games.outcomes[0])
