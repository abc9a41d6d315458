import copy
import pickle
from functools import partial
from threading import get_ident

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from kortspil.envs.partners.state import CARD_NAMES
from kortspil.errors import InputError
from tests.envs.partners import twin
from tests.envs.partners.helpers import DONE, position

SHORT = "kortspil:PartnersShortSeat-v0"


class Counting:
    """Plays by how many moves it has made in this game."""

    def reset(self):
        self.moves = 0

    def act(self, observation, mask):
        self.moves += 1
        return int(np.flatnonzero(mask)[self.moves % mask.sum()])


class Drawing:
    def __init__(self, spec, seed):
        self.rng = np.random.default_rng(seed)

    def act(self, observation, mask):
        return int(self.rng.choice(np.flatnonzero(mask)))


class Failing:
    def act(self, observation, mask):
        raise RuntimeError("out of ideas")


def play_out(env, info):
    """The observations, the return and the last info of a game of first legal moves."""
    observations, total, ended = [], 0.0, False
    while not ended:
        observation, reward, terminated, truncated, info = env.step(info["action_mask"].argmax())
        observations.append(observation.tobytes())
        total, ended = total + reward, terminated or truncated
    return observations, total, info


@pytest.mark.parametrize("env_id", ["kortspil:PartnersSeat-v0", SHORT])
def test_gymnasiums_checks(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)


def test_sb3s_checks():
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(gym.make(SHORT))


@pytest.mark.slow
def test_maskable_ppo_makes_no_illegal_move_on_spawned_workers():
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.vec_env import SubprocVecEnv

    envs = SubprocVecEnv([partial(gym.make, SHORT, on_illegal="raise")] * 2, "spawn")
    try:
        model = MaskablePPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=0).learn(256)
    finally:
        envs.close()
    assert model.num_timesteps == 256


@pytest.mark.parametrize("rules", [{}, {"reward": "progress"}, {"players": 2}, {"players": 3}])
def test_the_return_is_the_teams_result_in_every_seat(rules):
    env, met = gym.make(SHORT, partner="random", opponents="random", **rules), set()
    for seed in range(24):
        _, total, info = play_out(env, env.reset(seed=seed)[1])
        won = twin.won(env.unwrapped.position()["pieces"], info["seat"])
        assert (total, info["is_success"]) == (1 if won else -1, won)
        met |= {info["seat"], "won" if won else "lost"}
    assert met == {0, 1, 2, 3, "won", "lost"}


def test_the_last_observation_is_the_learners_own():
    start = position(["5", "6"], [10], [55, 58, 59, 60], [], DONE)
    start["hands"][1] = ["2", "9"]
    env = gym.make(SHORT, seat=0).unwrapped
    env.reset(seed=0, options={"position": start})
    observation, reward, terminated, _, _ = env.step(env.parse_move("5 10 +5"))
    assert (reward, terminated) == (-1, True)
    assert env.fields(observation)["hands"].nonzero()[1].tolist() == [7]


def test_partner_and_opponents_are_drawn_from_their_lists():
    env = gym.make(SHORT, partner=["random", "pal=greedy"], opponents=["greedy", Counting], seat=3)
    infos = [env.reset(seed=seed)[1] for seed in range(30)]
    assert {(info["seat"], info["partner"], info["opponents"]) for info in infos} == {
        (3, partner, opponents)
        for partner in ("random", "pal")
        for opponents in ("greedy", "Counting")
    }


def test_the_agents_sit_where_info_says():
    totals = []
    for partner, opponents in (("greedy", "random"), ("random", "greedy")):
        env = gym.make(SHORT, partner=partner, opponents=opponents)
        totals.append(sum(play_out(env, env.reset(seed=seed)[1])[1] for seed in range(20)))
    assert totals[0] > 0 > totals[1]


def test_a_row_of_the_vector_environment_is_the_single_game():
    arguments = {"partner": ["greedy", Counting], "opponents": ["random", Counting]}
    envs = gym.make_vec(SHORT, 3, autoreset_mode="SameStep", **arguments)
    singles = [gym.make(SHORT, **arguments) for _ in range(3)]
    observations, info = envs.reset(seed=10)
    for row, env in enumerate(singles):
        assert np.array_equal(env.reset(seed=10 + row)[0], observations[row])
    games = 0
    for _ in range(200):
        actions = info["action_mask"].argmax(1)
        observations, rewards, terminated, _, info = envs.step(actions)
        for row, env in enumerate(singles):
            observation, reward, ended, _, details = env.step(actions[row])
            if ended:
                games += 1
                assert np.array_equal(observation, info["final_obs"][row])
                observation, details = env.reset()
            assert np.array_equal(observation, observations[row])
            assert (reward, ended) == (rewards[row], terminated[row])
            assert (details["seat"], details["partner"]) == (
                info["seat"][row],
                info["partner"][row],
            )
    assert games >= 3


def test_a_seed_repeats_with_agents_that_keep_their_own_generator():
    env = gym.make(SHORT, opponents=Drawing)
    first, second = (play_out(env, env.reset(seed=1)[1])[0] for _ in range(2))
    assert first == second


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("opponents", ["random", "greedy", Drawing])
def test_a_copy_goes_on_identically(clone, opponents):
    env = gym.make(SHORT, opponents=opponents).unwrapped
    info = env.reset(seed=2)[1]
    other = clone(env)
    assert play_out(other, info)[:2] == play_out(env, info)[:2]


def test_a_masked_action_is_replaced_and_flagged():
    env = gym.make(SHORT)
    info = env.reset(seed=0)[1]
    info = env.step(info["action_mask"].argmin())[-1]
    assert info["illegal_action"] is True
    assert env.step(info["action_mask"].argmax())[-1]["illegal_action"] is False


def test_a_position_that_ends_before_the_learners_turn_is_refused():
    env = gym.make(SHORT).unwrapped
    seed_of = {env.reset(seed=seed)[1]["seat"]: seed for seed in range(20)}
    info, before = env.reset(seed=seed_of[2])[1], env.position()
    won_at_once = position(["2"], [55, 58, 59, 60], [], DONE)
    with pytest.raises(InputError, match="ends before"):
        env.reset(seed=seed_of[1], options={"position": won_at_once})
    assert env.position() == before
    env.step(info["action_mask"].argmax())
    assert env.position()["turn"] == 2


def test_games_that_end_before_the_learners_turn_are_skipped():
    env = gym.make("kortspil:PartnersSeat-v0", exchange="none", max_deals=1)
    for seed in range(20):
        assert play_out(env, env.reset(seed=seed)[1])[1] == 0


def test_a_failing_agent_is_reported_with_its_game():
    env = gym.make(SHORT, opponents=Failing)
    with pytest.raises(InputError, match=r"'Failing' raised RuntimeError.*under seed 5"):
        play_out(env, env.reset(seed=5)[1])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"seat": 4}, "seat: "),
        ({"seat": 1.0}, "seat: "),
        ({"partner": []}, "empty"),
        ({"opponents": "gredy"}, "Did you mean 'greedy'"),
        ({"opponent": "greedy"}, "Did you mean 'opponents'"),
        ({"trust": "no"}, "trust"),
    ],
)
def test_a_wrong_argument_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(SHORT, **arguments)


def test_numbers_in_place_of_labels_let_info_become_tensors():
    torch = pytest.importorskip("torch")
    pytest.importorskip("array_api_compat")
    envs = gym.make_vec(SHORT, 8, partner="random", opponents=["greedy"], info_labels=False)
    wrapped = gym.wrappers.vector.NumpyToTorch(envs)
    _, info = wrapped.reset(seed=0)
    *_, info = wrapped.step(torch.argmax(info["action_mask"], dim=1))
    names = np.array(envs.episodes.labels)
    assert {*names[info["partner"]], *names[info["opponents"]]} == {"random", "greedy"}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("more", [{}, {"repeats": 2}, {"max_deals": 2}])
def test_each_episode_pays_step_for_step_as_in_the_single_environment(mode, more):
    arguments = {"reward": "progress", "exchange": "random"} | more
    envs = gym.make_vec(SHORT, 3, autoreset_mode=mode, **arguments)
    singles = [gym.make(SHORT, **arguments) for _ in range(3)]
    for row, env in enumerate(singles):
        env.reset(seed=row)
    (_, info), only_resets, episodes = envs.reset(seed=0), np.zeros(3, bool), 0
    for _ in range(250):
        actions = info["action_mask"].argmax(1)
        _, rewards, terminated, truncated, info = envs.step(actions)
        for row, env in enumerate(singles):
            assert rewards[row] == (0 if only_resets[row] else env.step(actions[row])[1])
            if terminated[row] or truncated[row]:
                episodes += 1
                env.reset()
        only_resets = (terminated | truncated) & (mode == "NextStep")
    assert episodes >= 6


def test_the_state_is_the_learners_view_with_every_hand_shown():
    envs, env = gym.make_vec(SHORT, 4), gym.make(SHORT).unwrapped
    for unstarted in (envs, env):
        with pytest.raises(gym.error.ResetNeeded):
            unstarted.state()
    envs.reset(seed=0)
    for row in range(4):
        observation, info = env.reset(seed=row)
        assert env.state() in env.state_space
        assert np.array_equal(env.state(), envs.state()[row])
        hands = env.game_spec.state_layout.views(env.state())["hands"]
        assert np.array_equal(hands[0], env.fields(observation)["hands"][0])
        dealt = np.roll(env.position()["hands"], -info["seat"], axis=0)
        assert hands.tolist() == [[list(hand).count(card) for card in CARD_NAMES] for hand in dealt]


def test_a_truncated_game_gives_its_last_observation_and_state():
    cut = gym.make_vec(SHORT, 2, autoreset_mode="SameStep", max_episode_steps=3)
    whole = gym.make_vec(SHORT, 2)
    cut.reset(seed=0), whole.reset(seed=0)
    for _ in range(3):
        actions = whole.action_masks().argmax(1)
        info, observations = cut.step(actions)[-1], whole.step(actions)[0]
    assert info["_final_state"].all()
    assert np.array_equal([*info["final_obs"]], observations)
    assert np.array_equal([*info["final_state"]], whole.state())


@pytest.mark.parametrize(
    ("env_id", "partner"),
    [
        (SHORT, "random"),
        (SHORT, "heuristic"),
        (SHORT, ["heuristic", "ppo"]),  # Only the first may be asked in several threads.
        ("PartnersSignsSeat-v0", "signs-v0-train"),
    ],
)
def test_threads_serve_the_built_in_agents_and_change_no_game(env_id, partner, monkeypatch):
    one, two = (gym.make_vec(env_id, 600, threads=count, partner=partner) for count in (1, 2))
    threads, player = set(), two.episodes.arena.players[0]
    choose = player.choose
    monkeypatch.setattr(player, "choose", lambda *a: threads.add(get_ident()) or choose(*a))
    one.reset(seed=0), two.reset(seed=0)
    for _ in range(12):
        actions = one.action_masks().argmax(1)
        assert np.array_equal(one.step(actions)[0], two.step(actions)[0])
    assert len(threads) > 1
    assert np.array_equal(one.state(), two.state())
