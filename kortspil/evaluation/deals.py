"""Which deals are played, and how they are cut into batches."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kortspil.agents.arena import MAX_REPEATS
from kortspil.envs.arrays import Ints
from kortspil.envs.core.games import checked_count
from kortspil.envs.core.rng import KEY_BITS, Stream, checked_seed
from kortspil.envs.core.spec import Position
from kortspil.envs.klondike.deal_files import read_deals
from kortspil.envs.klondike.position import format_position
from kortspil.errors import InputError, quoted
from kortspil.evaluation.env_config import EnvConfig

DEFAULT_GAMES = 1000
MAX_GAMES = 10_000_000
MAX_BATCH = 65_536
_LAST_FIRST_DEAL = (1 << (KEY_BITS - 1)) - 1
# Unless the user says otherwise, so many batches, within these sizes. The number of workers has no
# say, so that it cannot change a result.
_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH = 16, 8, 256

DealSource = Path | str | Iterable[Position]


class Batch(NamedTuple):
    """The series of a match that one worker plays together."""

    stream: Stream
    seed: int
    first_series: int  # How many of the match's come before these.
    deals: Ints  # By series and repeat.
    positions: list[str] | None  # As JSON, one for each deal, unless the seed deals them.
    instances: Ints  # By series: which copy of an agent plays it, so that none meets a deal twice.


@dataclass(frozen=True)
class Deals:
    """Each of the `numbers` begins one series, and takes each place in a series once.

    For that, series pass their deals round in rotations of `repeats`. The last rotation takes in
    any that are left over.
    """

    stream: Stream
    seed: int
    numbers: range
    batch: int
    positions: list[str] | None  # As JSON, which takes far less memory. None: dealt by the seed.
    file: str | None
    repeats: int = 1

    def batches(self) -> Iterator[Batch]:
        for first in range(0, len(self.numbers), self.batch):
            series = np.arange(first, min(first + self.batch, len(self.numbers)))
            deals, instances = self._rotate(series)
            positions = self.positions and self.positions[first : first + self.batch]
            if positions:
                instances = _earlier_copies(positions)
            yield Batch(self.stream, self.seed, first, deals, positions, instances)

    def identities(self) -> Ints:
        """By series and repeat, numbers that are equal for the same deal or position."""
        if self.positions is None:
            return self._rotate(np.arange(len(self.numbers)))[0]
        numbers = dict(zip(self.positions, self.numbers, strict=True))
        return np.array([[numbers[each]] for each in self.positions])

    def _rotate(self, series: Ints) -> tuple[Ints, Ints]:
        """The deals of these series, and the place of each series in its rotation."""
        count, repeats = len(self.numbers), self.repeats
        firsts = np.minimum(series // repeats, count // repeats - 1) * repeats
        sizes = np.where(firsts + 2 * repeats > count, count - firsts, repeats)
        places = series - firsts
        turns = (places[:, None] + np.arange(repeats)) % sizes[:, None]
        return self.numbers.start + firsts[:, None] + turns, places


def _earlier_copies(positions: list[str]) -> Ints:
    """How often each position has come before, since a file may hold one several times."""
    seen, copies = Counter[str](), []
    for position in positions:
        copies.append(seen[position])
        seen[position] += 1
    return np.array(copies)


def choose_deals(
    config: EnvConfig,
    games: int | None,
    seed: int,
    batch: int | None = None,
    *,
    stream: Stream | str = Stream.EVALUATION,
    first: int = 0,
    source: DealSource | None = None,
    repeats: int = 1,
) -> Deals:
    """Enough deals for that many games: by default 1,000, or all that `source` holds.

    No series meets a deal twice, so there are at least `repeats` of them.
    """
    repeats = checked_count("repeats", repeats, MAX_REPEATS)
    if checked_seed(first, "first deal") != first or first > _LAST_FIRST_DEAL:
        raise InputError(f"The first deal is {_LAST_FIRST_DEAL:,} at most, not {quoted(first)}.")
    if repeats > 1 and config.sides == 1:
        raise InputError("A series is played with one partner, so repeats is for Partners.")
    if games is not None:
        games = checked_count("games", games, MAX_GAMES)
    positions = None if source is None else _read_positions(source, config, first, games)
    if games is None:
        games = DEFAULT_GAMES if positions is None else max(1, len(positions))
    count = math.ceil(checked_count("games", games, MAX_GAMES) / config.sides / repeats)
    count = max(count, repeats)
    if positions is not None and count > len(positions):
        given = f"{first + len(positions):,}" if positions or not first else f"at most {first:,}"
        raise InputError(f"{first + count:,} deals are needed, but {given} are given.")
    if batch is None:
        batch = min(max(math.ceil(count / _BATCHES), _SMALLEST_BATCH), _LARGEST_BATCH)
    return Deals(
        Stream.named(stream),
        checked_seed(seed),
        range(first, first + count),
        checked_count("batch", batch, MAX_BATCH),
        positions,
        str(source) if isinstance(source, Path | str) else None,
        repeats,
    )


def _read_positions(
    source: DealSource, config: EnvConfig, first: int, most: int | None
) -> list[str]:
    """Reads no further than it must, since a list may hold millions."""
    if config.game != "klondike":
        raise InputError("Only Klondike takes its deals from a file or a list.")
    if isinstance(source, Path | str):
        positions = read_deals(source, config.spec(), first=first)
    elif isinstance(source, dict) or not isinstance(source, Iterable):
        raise InputError(f"Deals are a file or a list of positions, not {quoted(source)}.")
    else:  # Written out anew, as a file's are, so that two spellings of a deal are equal.
        parse = config.spec().new_games().parse_position
        positions = (format_position(parse(each, 0)[0]) for each in islice(source, first, None))
    return list(map(json.dumps, islice(positions, most or MAX_GAMES + 1)))
