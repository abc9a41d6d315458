"""No agent can fake cooperation through a shared instance, or learn from other games."""

import threading

import gymnasium as gym
import numpy as np
import pytest

import kortspil

SHORT = "PartnersShortSeat-v0"
SEATS_SEEN = []


class Telepath:
    """Notes how many seats of one game an instance has been shown."""

    def __init__(self):
        self.seats = {}

    def act_batch(self, observations, masks, rows, starts):
        assert observations.base is None
        for game, seat, is_first in zip(*np.divmod(rows, 4), starts, strict=True):
            self.seats[game] = self.seats.get(game, set()) | {seat}
            SEATS_SEEN.append((len(self.seats[game]), is_first))
        return masks.argmax(axis=1)


class Veteran:
    """Plays otherwise once it has had a game."""

    games = 0

    def reset(self):
        self.games += 1

    def act(self, observation, mask):
        return np.flatnonzero(mask)[-1 if self.games > 1 else 0]


class Novice(Veteran):
    def reset(self):
        pass


def played(agent, **settings):
    return kortspil.evaluate(SHORT, agent, opponent="random", games=8, **settings)


def in_a_seat_environment(agent):
    envs = gym.make_vec(SHORT, 4, partner=agent, opponents=agent)
    _, info = envs.reset(seed=0)
    for _ in range(10):
        *_, info = envs.step(info["action_mask"].argmax(axis=1))


@pytest.mark.parametrize("play", [played, in_a_seat_environment])
@pytest.mark.parametrize("form", [lambda: Telepath, Telepath], ids=["class", "object"])
def test_an_instance_never_sees_two_seats_of_a_game(play, form):
    SEATS_SEEN.clear()
    play(form())
    assert set(SEATS_SEEN) == {(1, True), (1, False)}


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("agent", [Veteran, Veteran()], ids=["class", "object"])
def test_nothing_carries_over_to_the_next_game(agent, batch):
    assert (played(agent, batch=batch).per_game == played(Novice).per_game).all()


def test_an_object_that_cannot_be_copied_plays_with_a_note():
    agent = Telepath()
    agent.lock = threading.Lock()
    assert any("copied" in note for note in played(agent).notes)
    assert not played(Telepath()).notes
