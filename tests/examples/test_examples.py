import re
import runpy
from collections import Counter

import numpy as np
import pytest

from kortspil.envs import partners_v0
from tests.examples.scripts import EXAMPLES, run_example, win_rate, wins_more


def test_a_random_game_of_klondike_is_played_to_its_end(tmp_path):
    output = run_example("random_klondike", tmp_path)
    assert re.search(r"^[A2-9TJQK][CDHS] F$", output, re.MULTILINE)
    assert re.fullmatch(r"(Won|Lost), with \d+% of the cards.*", output.splitlines()[-1])


def test_a_random_game_of_partners_pays_by_team(tmp_path):
    paid = dict(re.findall(r"player_(\d) gets (\S+)", run_example("random_partners", tmp_path)))
    assert [paid[seat] for seat in "0123"] in (["+1", "-1"] * 2, ["-1", "+1"] * 2)


def test_the_custom_agent_beats_random(tmp_path):
    assert wins_more(run_example("custom_agent", tmp_path, "--games", 1000), "Digger", "random")


def test_the_custom_search_beats_random(tmp_path):
    output = run_example("custom_search", tmp_path, "--games", 4, "--opponent", "random")
    assert win_rate(output, "Rollouts against random")[0] > 50


def test_the_custom_search_meets_only_hands_that_fit_the_gift_and_the_cards_seen():
    env = partners_v0.env()
    env.reset(seed=3)
    search = runpy.run_path(str(EXAMPLES / "custom_search.py"))["Rollouts"](env.game_spec, seed=0)
    searched, gifts, guesses = [], 0, 0
    search.roll_out = lambda position, *_, **__: searched.append(position) or 0.0
    rng = np.random.default_rng(0)
    for agent in env.agent_iter(100):
        observation, mask = env.observe(agent).values()
        searched.clear()
        search.act(observation, mask)
        real = seen_from_the_mover(env.position())
        for sampled in map(seen_from_the_mover, searched):
            assert sampled["hands"][0] == real["hands"][0]
            assert list(map(len, sampled["hands"])) == list(map(len, real["hands"]))
            assert (sampled["played"], sampled["folded"]) == (real["played"], real["folded"])
            assert unplayed(sampled) == unplayed(real)
            if real["phase"] != "exchange" and real["gift_held"][0]:
                assert real["given"][0] in sampled["hands"][2]
                gifts += 1
            guesses += sampled["hands"] != real["hands"]
        env.step(rng.choice(np.flatnonzero(mask)))
    assert min(gifts, guesses) > 50


def seen_from_the_mover(position):
    turn, by_seat = position["turn"], ("hands", "played", "folded", "given", "gift_held")
    return position | {key: position[key][turn:] + position[key][:turn] for key in by_seat}


def unplayed(position):
    return Counter(card for cards in (position["deck"], *position["hands"]) for card in cards)


@pytest.mark.slow
def test_sb3_learns_klondike(tmp_path):
    output = run_example("sb3_klondike", tmp_path)
    assert wins_more(output, "trained", "random")


def test_sb3_learns_partners_and_its_saved_model_plays(tmp_path):
    output = run_example("sb3_partners", tmp_path, "--steps", 30_000, "--games", 100)
    assert win_rate(output, "runs/partners.zip against greedy")[1] > 5  # Random play wins none.
