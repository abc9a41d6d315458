"""Game records: JSON Lines that replay exactly. See docs/evaluation.md for the format."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.envs.arrays import Bytes
from kortspil.envs.catalog import GYMNASIUM_IDS, PETTINGZOO_IDS, build_spec
from kortspil.envs.chance import KEY_BITS, Stream
from kortspil.envs.games import Games
from kortspil.envs.outcomes import LIVE, LOST, TEAMS, TRUNCATED, WON
from kortspil.envs.spec import Position, Spec
from kortspil.errors import InputError, quoted
from kortspil.files import located, read_json_lines
from kortspil.letter_case import known_spelling, lower_keys, lowered
from kortspil.settings import Settings

VERSION = 1
RESULTS = {WON: "won", LOST: "lost", TRUNCATED: "truncated"}

_Key = Annotated[int, Field(ge=0, lt=1 << KEY_BITS)]
_CASELESS = ("game", "stream", "arguments")


class Header(Settings):
    """A game's first line: all that decides its cards, and who played."""

    version: int = VERSION
    game: str
    env: str
    arguments: dict[str, Any]
    stream: Literal["training", "selection", "evaluation"]
    seed: _Key
    deal: _Key  # The game's number under its seed.
    position: Position | None = None  # Where it starts, unless it is dealt from the seed.
    agents: list[str]  # By seat.

    @property
    def spec(self) -> Spec:
        return build_spec(self.game, self.arguments)

    def start(self) -> Games:
        """A batch of one game, at this game's first decision."""
        games = self.spec.new_games()
        games.start(games.rows, self.seed, self.deal, Stream[self.stream.upper()], self.position)
        return games


def header_of(
    games: Games, env_id: str, agents: Sequence[str], position: Position | None = None, row: int = 0
) -> Header:
    """The header of the game in a row. `position` is the one that it was started from, if any."""
    entry = games.ledger[row]
    return Header(
        game=games.spec.game,
        env=env_id,
        arguments=games.spec.arguments,
        stream=Stream(entry["stream"]).name.lower(),  # type: ignore[arg-type]
        seed=int(entry["seed"]),
        deal=int(entry["game"]),
        position=position,
        agents=[
            label.encode(errors="replace").decode() for label in agents
        ],  # Paths may be no text.
    )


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
    """One game. `result` is that of seat 0's team, or `None` if the game was left unfinished."""

    header: Header
    actions: tuple[int, ...]
    result: str | None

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
        states = self.replay()
        games = next(states)
        for number, action in enumerate(self.actions, 1):
            seat, move = _turn(games), games.format_move(0, action)
            (observation,), (mask,) = games.observe(games.rows)
            games.ledger["reward"] = 0.0
            next(states)
            reward, outcome = float(games.ledger["reward"][0]), _outcome(games)
            rewards = tuple(0 - reward if n % TEAMS else reward for n in range(games.spec.seats))
            after = games.observe(games.rows, np.array([seat]))[0][0]
            ending = outcome in (WON, LOST), outcome == TRUNCATED
            yield Step(number, seat, observation, mask, action, move, rewards, after, *ending)

    def text(self) -> str:
        """The record as it is stored."""
        lines = [_header_line(self.header)]
        lines += map(_move_line, self.replay(), self.actions)
        if self.result:
            lines.append(_line(result=self.result))
        return "".join(lines)


class RecordWriter:
    """Appends one game to a file as it is played, so that a crash loses no move."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = Path(path)
        self._append(_header_line(header))

    def move(self, games: Games, action: int) -> None:
        """Call this just before the action is played in row 0."""
        self._append(_move_line(games, action))

    def undo(self, moves: int = 1) -> None:
        self._append(_line(undo=moves))

    def finish(self, games: Games) -> None:
        """Call this once the game is over."""
        self._append(_line(result=RESULTS[_outcome(games)]))

    def _append(self, line: str) -> None:
        with self.path.open("ab", buffering=0) as file:
            size, content = file.tell(), line.encode()
            if file.write(content) < len(content):
                file.truncate(size)
                raise OSError(f"There is no room left for {self.path}.")


def read_records(path: Path | str) -> Iterator[Record]:
    """The games in a file, one at a time. Each is replayed, and refused if it breaks the rules."""
    reader = None
    for number, value in read_json_lines(Path(path)):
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
            reader = _Reader(_parse_header(line))
    if reader:
        yield reader.record()


class _Move(Settings):
    move: str
    seat: int | None = None
    illegal: int | None = None  # The action, since notation may not name a masked one.


class _Undo(Settings):
    undo: int


class _Result(Settings):
    result: str


class _Reader:
    """Plays one game's lines."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._games = header.start()
        self._actions: list[int] = []
        self._earlier: list[tuple[Any, ...]] = []  # The game before each action, for undoing.
        if len(header.agents) != (seats := self._games.spec.seats):
            raise InputError(f"'agents' names one agent for each of the {seats} seats.")

    def record(self) -> Record:
        return Record(self._header, tuple(self._actions), RESULTS.get(_outcome(self._games)))

    def read(self, line: dict[str, Any]) -> None:
        if "undo" in line:
            self._undo(_Undo.parse(line).undo)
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
        self._earlier.append(tuple(each.tobytes() for each in _arrays(games)))
        self._actions.append(action)
        _play(games, action)

    def _undo(self, moves: int) -> None:
        if not 1 <= moves <= len(self._actions):
            raise InputError(f"Cannot undo {quoted(moves)} of {len(self._actions)} moves.")
        for array, content in zip(_arrays(self._games), self._earlier[-moves], strict=True):
            array[:] = np.frombuffer(content, array.dtype).reshape(array.shape)
        del self._actions[-moves:], self._earlier[-moves:]

    def _end(self, result: str) -> None:
        games = self._games
        if result == RESULTS[TRUNCATED] and _outcome(games) == LIVE:
            games.truncate(games.rows)
        if result != (found := RESULTS.get(_outcome(games))):
            state = found or "not over"
            raise InputError(f"The result is given as {quoted(result)}, but the game is {state}.")


def _parse_header(line: dict[str, Any]) -> Header:
    if line["version"] != VERSION:
        raise InputError(
            f"This record has version {quoted(line['version'])}, "
            f"and this release reads version {VERSION}."
        )
    words = {key: lowered(value) for key, value in line.items() if key in _CASELESS}
    if isinstance(env_id := line.get("env"), str):
        words["env"] = known_spelling(env_id, GYMNASIUM_IDS | PETTINGZOO_IDS)
    return Header.parse(line | words)


def _lowered_keys(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"Each line of a record is a JSON object, not {quoted(value)}.")
    return lower_keys(value)


def _header_line(header: Header) -> str:
    return _line(**header.model_dump(exclude={"position"} if header.position is None else None))


def _move_line(games: Games, action: int) -> str:
    illegal = {} if games.masks[0, action] else {"illegal": int(action)}
    return _line(seat=_turn(games), move=games.format_move(0, action), **illegal)


def _line(**values: Any) -> str:
    return json.dumps(values) + "\n"


def _play(games: Games, action: int) -> None:
    games.step(games.rows, np.array([action]))


def _arrays(games: Games) -> tuple[Any, ...]:
    return games.states, games.ledger, games.masks


def _turn(games: Games) -> int:
    return int(games.ledger["turn"][0])


def _outcome(games: Games) -> int:
    return int(games.ledger["outcome"][0])
