"""Lanes and bit sets against NumPy. The sizes are odd, since those are padded and cut."""

import numba
import numpy as np
import pytest

from kortspil.envs.core.rng import below, pick_legal
from kortspil.envs.jit.intrinsics import sets_meeting
from kortspil.envs.jit.simd import (
    among,
    flagged,
    flags_of,
    lane_order,
    load,
    pick,
    set_of,
    store,
    total,
    where,
)


@pytest.mark.parametrize("count", [9, 52])
def test_lanes_agree_with_numpy(count):
    backwards = lane_order([count, *reversed(range(count - 1))])

    @numba.njit
    def use(values, members, out):
        lanes = load(values, 1, count)
        store(out[0], 0, where(lanes > 20, lanes % 3, 2 * lanes - 1))
        store(out[1], 0, pick(lanes, backwards))
        store(out[2], 0, flags_of(members, count))
        store(out[3], 0, among(lanes, members))
        return flagged(lanes < 30), set_of(lanes), total(lanes - 40)

    rng = np.random.default_rng(count)
    for _ in range(50):
        values, members = rng.integers(0, 63, count + 2, np.int8), int(rng.integers(1 << 63))
        lanes, out = values[1:-1].astype(int), np.full((4, count + 1), -7, np.int8)
        low, all_values, summed = use(values, members, out)
        assert summed == (lanes - 40).sum()
        assert (out[0, :-1] == np.where(lanes > 20, lanes % 3, 2 * lanes - 1)).all()
        assert out[1, :-1].tolist() == [0, *lanes[-2::-1]]
        assert (out[2, :-1] == members >> np.arange(count) & 1).all()
        assert (out[3, :-1] == members >> lanes & 1).all()
        assert (out[:, -1] == -7).all()
        assert low == sum(1 << lane for lane in np.flatnonzero(lanes < 30).tolist())
        assert all_values == sum(1 << value for value in set(lanes.tolist()))


def test_sets_that_meet_are_found():
    meeting = numba.njit(lambda sets, members: sets_meeting(sets, 3, members))
    assert meeting(np.array([0b011, 0b100, 1 << 62, -1]), 1 << 62 | 1) == 0b101


@pytest.mark.parametrize("length", [64, 65, 214, 1042])
def test_a_legal_action_is_picked_by_its_place_among_them(length):
    rng = np.random.default_rng(length)
    for key in range(200):
        mask = (rng.random(length) < rng.choice([0.01, 0.9])).astype(np.int8)
        mask[rng.choice([0, 63, length - 1])] = 1
        assert pick_legal(mask, key) == np.flatnonzero(mask)[below(key, 0, int(mask.sum()))]
