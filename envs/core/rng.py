"""Seeds, streams of deals, and random numbers.

Every random number is a pure function of a key and a counter, so nothing that is drawn can shift
what is drawn elsewhere.
"""

import hashlib
import operator
import secrets
from enum import IntEnum
from typing import Any

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Ints
from kortspil.envs.jit.intrinsics import count_bits, lowest_bit
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.jit.simd import SET_SIZE, flagged, load
from kortspil.errors import InputError, quoted, unknown

KEY_BITS = 61  # A deal's key holds its stream above these bits.
_KEY_MASK = (1 << KEY_BITS) - 1
_FRACTION_BITS = 53

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = (np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB))
_SHIFTS = (np.uint64(30), np.uint64(27), np.uint64(31))


class Stream(IntEnum):
    """What deals are for. No seed makes two streams share a key."""

    TRAINING = 0
    SELECTION = 1
    EVALUATION = 2

    @classmethod
    def named(cls, name: object) -> "Stream":
        """From its name in any letter case, or from itself."""
        if isinstance(name, cls):
            return name
        if str(name).upper() not in cls.__members__:
            raise InputError(unknown("stream", name, map(str.lower, cls.__members__)))
        return cls[str(name).upper()]


def checked_seed(seed: Any, name: str = "seed") -> int:
    """Any whole number from 0 up as one that fits a key, and a fresh one for `None`."""
    if seed is None:
        return secrets.randbits(KEY_BITS - 1)
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The {name} must be a whole number from 0 up, not {quoted(seed)}.")
    number = operator.index(seed)
    if number <= _KEY_MASK:
        return number
    return int.from_bytes(hashlib.sha256(hex(number).encode()).digest()) & _KEY_MASK


@kernel
def _scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> _SHIFTS[0])) * _MULTIPLIERS[0]
    bits = (bits ^ (bits >> _SHIFTS[1])) * _MULTIPLIERS[1]
    return bits ^ (bits >> _SHIFTS[2])


@kernel
def derive(key: int, counter: int) -> int:
    """The counter-th random number under a key. It serves as a key in its turn."""
    start = _scramble(np.uint64(key) + _GOLDEN_GAMMA)
    return int(np.int64(_scramble(start + np.uint64(counter) * _GOLDEN_GAMMA))) & _KEY_MASK


@kernel
def below(key: int, counter: int, limit: int) -> int:
    return derive(key, counter) % limit


@kernel
def uniform(key: int, counter: int) -> float:
    """A random number from 0 up to, but not including, 1."""
    return (derive(key, counter) >> (KEY_BITS - _FRACTION_BITS)) / (1 << _FRACTION_BITS)


@kernel
def deal_key(stream: int, seed: int, game: int) -> int:
    return (stream << KEY_BITS) | derive(seed, game)


@kernel
def shuffle(items: Array, key: int) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = below(key, last, last + 1)
        items[last], items[other] = items[other], items[last]


@kernel
def pick_legal(mask: Bytes, key: int) -> int:
    """One of the actions that a mask allows, each as likely as the next."""
    count = 0
    for first in range(0, len(mask), SET_SIZE):
        count += count_bits(_legal_from(mask, first))
    skipped = below(key, 0, max(count, 1))
    for first in range(0, len(mask), SET_SIZE):
        legal = _legal_from(mask, first)
        if skipped < count_bits(legal):
            for _ in range(skipped):
                legal &= legal - 1
            return first + lowest_bit(legal)
        skipped -= count_bits(legal)
    return 0


@kernel(inline=True)
def _legal_from(mask: Bytes, first: int) -> int:
    """As many actions as a bit set holds, counted from `first`."""
    if len(mask) < SET_SIZE:
        raise InputError("This is too short to be a game's mask.")
    early = max(first + SET_SIZE - len(mask), 0)  # The last load must end with the mask.
    legal = np.uint64(flagged(load(mask, first - early, SET_SIZE)))
    return int(np.int64(legal >> np.uint64(early)))


@kernel(allocates=True)
def derive_each(keys: Ints, counter: int) -> Ints:
    derived = np.empty(len(keys), np.int64)
    for line in range(len(keys)):
        derived[line] = derive(keys[line], counter)
    return derived
