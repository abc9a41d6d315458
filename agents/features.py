"""The hand-crafted features that `CardPolicy` reads, for networks and learners of your own."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate, pairwise
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from kortspil.envs.arrays import Array, Bytes, Floats, Ints, record_dtype
from kortspil.envs.core.spec import Spec
from kortspil.envs.core.threads import equal_parts, in_threads
from kortspil.envs.jit.kernel import kernel
from kortspil.errors import InputError

__all__ = ["Description", "PolicyFeatures", "features_for", "legal_moves", "unseen_cards"]


_FEATURES = {
    "klondike": "kortspil.agents.klondike.features.policy:features",
    "partners": "kortspil.agents.partners.features.policy:features",
}
_UNSEEN_FIELDS = ("hands", "gifts")
_CHUNK = 512  # The positions whose features stay in the cache while several kernels write them.
_LEAST_FOR_A_THREAD = 96  # Positions.
_FLOAT_SIZE = np.dtype(np.float32).itemsize


class Description(NamedTuple):
    """The features of a batch: a line for each position, and one for each legal move."""

    positions: Floats  # One for each observation.
    lines: Ints  # For each legal move: its observation, in rising order,
    actions: Ints  # its action,
    moves: Floats  # and its own features, followed by how it changes those of the position.


class Extras(NamedTuple):
    """More features, which only some rules have. They come after all others.

    `fill(observations, lines, actions, positions, moves)` writes them.
    """

    position: type
    move: type
    fill: Callable[..., None]


class PolicyFeatures:
    """Describes positions in `position_size` numbers, and moves in `move_size`.

    A game names its features in two record classes of float32 fields, which a kernel fills.
    `fill(states, observations, lines, actions, before, moves, after)` describes each observation in
    `before`, and each move and the position `after` it. It works in two copies of `blank`.
    """

    def __init__(
        self,
        spec: Spec,
        position: type,
        move: type,
        blank: Array,
        fill: Callable[..., None],
        extras: Extras | None = None,
    ) -> None:
        self.spec = spec
        self._blank, self._fill, self._extras = blank, fill, extras
        self._position_types = [position, *([extras.position] if extras else [])]
        self._move_types = [move, position, *([extras.move] if extras else [])]
        self.position_size = sum(map(_width, self._position_types))
        self.move_size = sum(map(_width, self._move_types))

    def __reduce__(self) -> tuple[Any, ...]:
        return features_for, (self.spec,)  # A pickled kernel would compile anew.

    def describe(self, observations: Bytes, masks: Bytes, threads: int = 1) -> Description:
        """The features of a batch of observations, and of the moves that their masks allow."""
        observations, masks = self.spec.checked_observations(observations), np.asarray(masks)
        if masks.shape != (wanted := (len(observations), self.spec.action_count)):
            raise InputError(f"These observations need masks of shape {wanted}, not {masks.shape}.")
        return self.describe_unchecked(observations, masks, threads)

    def describe_unchecked(self, observations: Bytes, masks: Bytes, threads: int) -> Description:
        """`describe` for observations that come straight from the games."""
        lines, actions = legal_moves(masks)
        positions = np.empty((len(observations), self.position_size), np.float32)
        moves = np.empty((len(lines), self.move_size), np.float32)

        def describe_part(part: slice) -> None:
            for start in range(part.start, part.stop, _CHUNK):
                chunk = slice(start, min(start + _CHUNK, part.stop))
                own = slice(*lines.searchsorted([chunk.start, chunk.stop]))
                described = positions[chunk], lines[own] - start, actions[own], moves[own]
                self._write(observations[chunk], Description(*described))

        in_threads(describe_part, equal_parts(len(observations), threads, _LEAST_FOR_A_THREAD))
        return Description(positions, lines, actions, moves)

    def _write(self, observations: Bytes, out: Description) -> None:
        positions, lines, actions, moves = out
        for table in (positions, moves):
            table.view(np.uint8).fill(0)  # Bytes are filled twice as fast as floats.
        before, *more_of_positions = _as_records(positions, self._position_types)
        own, after, *more_of_moves = _as_records(moves, self._move_types)
        self._fill(self._blank.repeat(2), observations, lines, actions, before, own, after)
        _subtract_positions(moves, positions, lines, *map(_width, self._move_types[:2]))
        if self._extras:
            self._extras.fill(observations, lines, actions, *more_of_positions, *more_of_moves)


def features_for(spec: Spec) -> PolicyFeatures:
    """The features of a game under these rules. `agents.spec_of(env)` gives the spec."""
    features: PolicyFeatures = resolve_name(_FEATURES[spec.game])(spec)
    return features


def legal_moves(masks: Bytes) -> tuple[Ints, Ints]:
    """The line and the action of each flag that is set."""
    return np.divmod(np.flatnonzero(masks != 0), masks.shape[1])


def unseen_cards(spec: Any, states: Bytes | None = None) -> Bytes:
    """What a centralised critic reads of Partners' `state()`. Without states it has no lines."""
    if not hasattr(spec, "state_layout"):
        raise InputError("Only Partners has a state() for a centralised critic.")
    if states is None:
        states = np.zeros((0, spec.state_layout.size), np.int8)
    return np.hstack([states[:, spec.state_layout.slices[name]] for name in _UNSEEN_FIELDS])


_dtype = cache(record_dtype)


@cache
def _width(record: type) -> int:
    return _dtype(record).itemsize // _FLOAT_SIZE


def _as_records(table: Floats, records: list[type]) -> list[Array]:
    """Views of a table's columns from left to right, as these records."""
    bounds = pairwise(accumulate(map(_width, records), initial=0))
    return [
        table[:, first:end].view(_dtype(record))[:, 0]
        for record, (first, end) in zip(records, bounds, strict=True)
    ]


@kernel
def _subtract_positions(
    moves: Floats, positions: Floats, lines: Ints, first: int, width: int
) -> None:
    for move, line in enumerate(lines):
        after, before = moves[move][first:], positions[line]
        for index in range(width):
            after[index] -= before[index]
