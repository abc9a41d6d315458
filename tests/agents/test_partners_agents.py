import copy
import pickle
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from kortspil import agents
from kortspil.agents.model import shipped_model
from kortspil.agents.networks.value import evaluate
from kortspil.agents.partners.heuristic import STYLES
from kortspil.errors import InputError
from kortspil.train import train
from tests.envs.partners import twin
from tests.envs.partners.helpers import DONE, VARIANTS, is_over, position, random_game, started

QUICK_EXPERT = "expert,nodes=8"
THINKERS = ["heuristic", "value", QUICK_EXPERT, "master,nodes=8"]


def view(env):
    observation = env.observe(env.agent_selection)
    return observation["observation"], observation["action_mask"]


def move_of(agent, start, seed=0, **rules):
    env = started(start, **rules)
    return env.format_move(agents.load(agent, env, seed).act(*view(env)))


def lead(board, seat):
    points = [sum(0 if p < 0 else p + (15 if p <= 56 else 40) for p in places) for places in board]
    return (sum(points[0::2]) - sum(points[1::2])) * (-1 if seat % 2 else 1)


@pytest.mark.parametrize("rules", VARIANTS[:3])
def test_greedy_scores_each_action_by_the_best_lead_that_it_can_leave(rules):
    greedy, bounce = agents.load("greedy", started(**rules)), rules.get("overshoot") != "forbid"
    for env in random_game(2, every=2, **rules):
        now = env.position()
        if now["phase"] != "exchange":
            scores, seat = greedy.scores(*view(env)), now["turn"]
            for move, result in twin.legal_moves(now, bounce).items():
                boards = twin.whole_turns({move: result}, seat, bounce)
                assert scores[env.parse_move(move)] == max(lead(board, seat) for board in boards)
            assert scores[greedy.act(*view(env))] == scores.max()


@pytest.mark.parametrize(
    ("hand", "gifts"),
    [
        (["start/8", "start/13", "5", "7"], {"give start/8", "give start/13"}),
        (["start/8", "start/8", "5", "7"], {"give start/8"}),
        (["start/8", "2", "5", "7"], {"give 2", "give 5", "give 7"}),
        (["start/8"], {"give start/8"}),
    ],
)
def test_greedy_gives_a_start_card_only_when_it_has_two(hand, gifts):
    assert {
        move_of("greedy", position(hand, phase="exchange"), seed) for seed in range(20)
    } == gifts


def test_greedy_breaks_ties_evenly():
    env = started(position(["5"], [1, 10, 20]))
    greedy = agents.load("greedy", env, 0)
    moves = Counter(greedy.act(*view(env)) for _ in range(600))
    assert sorted(moves.values()) == pytest.approx([200] * 3, abs=40)


CAREFUL_MOVES = {
    "gives a start card to a partner who needs one": (
        position(["start/8", "2", "5", "9"], [20], phase="exchange"),
        "give start/8",
    ),
    "goes back four from the start": (position(["-4"], [0, 30]), "-4 0 -4"),
    "keeps a wall": (position(["5"], [0, 20], [], [], [10]), "5 20 +5"),
    "keeps a pair": (position(["3"], [30, 30, 8], [10]), "3 8 +3"),
    "fills the goal from the top": (position(["3", "6"], [54, 20]), "6 54 +6"),
    "gets out of reach": (position(["10"], [40, 6], [20]), "10 40 +10"),
    "spares the partner": (position(["2"], [27, 8], [], [1]), "2 8 +2"),
    "orders its hand so as not to fold": (
        position(["start/13", "5", "6"], [1, 59, 60], [0]),
        "start/13 out",
    ),
}


@pytest.mark.parametrize("habit", CAREFUL_MOVES)
def test_heuristic(habit):
    start, move = CAREFUL_MOVES[habit]
    assert move_of("heuristic", start) == move


def test_the_styles_all_play_differently():
    players = [agents.load(f"heuristic,style={style}", started(), 0) for style in STYLES]
    moves = [[player.act(*view(env)) for env in random_game(1)] for player in players]
    assert len(set(map(tuple, moves))) == len(STYLES)


@pytest.mark.parametrize("agent", ["greedy", *THINKERS])
@pytest.mark.parametrize("rules", VARIANTS)
def test_agents_rate_just_the_legal_actions_under_any_rules(agent, rules):
    player = agents.load(agent, started(**rules), 0)
    for env in random_game(3, every=4, **rules):
        observation, mask = view(env)
        assert np.array_equal(np.isfinite(player.scores(observation, mask)), mask)
        assert mask[player.act(observation, mask)]
        mask[mask.argmax()] = mask.sum() == 1
        assert mask[player.act(observation, mask)]


@pytest.mark.parametrize("agent", THINKERS)
def test_agents_win_with_a_split_seven(agent):
    env = started(position(["7", "2"], [56, 58, 59, 60], [30], [51, 58, 59, 60]))
    player = agents.load(agent, env, 0)
    for _ in range(2):
        env.step(player.act(*view(env)))
    assert is_over(env)
    assert env.position()["pieces"][::2] == [DONE, DONE]


@pytest.mark.parametrize("agent", THINKERS)
def test_agents_make_use_of_an_open_hand(agent):
    def scores(partner_hand, **rules):
        hands = [["start/8", "-4", "5"], ["2"], partner_hand, ["3"]]
        env = started(position([], [20], hands=hands, phase="exchange"), **rules)
        return agents.load(agent, env, 0).scores(*view(env)).tolist()

    assert scores(["start", "7"]) == scores(["6", "9"])
    assert scores(["start", "7"], open_hands="partner") != scores(["6", "9"], open_hands="partner")


def test_expert_without_playouts_is_value():
    value, expert = (agents.load(name, started(), 0) for name in ("value", "expert,nodes=0"))
    for env in random_game(4, every=5):
        assert expert.scores(*view(env)) == pytest.approx(value.scores(*view(env)), abs=1e-5)


def test_master_without_rollouts_is_its_network():
    names = shipped_model("partners-master"), "master,nodes=0"
    network, master = (agents.load(name, started(), 0) for name in names)
    for env in random_game(4, every=5):
        assert master.scores(*view(env)) == pytest.approx(network.scores(*view(env)), abs=1e-5)


@pytest.mark.parametrize("rules", VARIANTS)
def test_masters_features_fit_their_line_and_survive_packing(rules):
    agent = agents.load(shipped_model("partners-master"), started(**rules), 0)
    agent.journal = []
    for env in random_game(7, every=2, **rules):
        agent.act(*view(env))
    weighed = [each for _, each in agent.journal if each.counts[0] and each.values[0] < 1]
    assert len(weighed) > 5
    for decision in weighed:
        features = decision.features[0, : decision.counts[0]]
        assert len(features) == decision.counts[0]
        assert 0 <= features.min() <= features.max() < agent.feature_count
        assert evaluate(agent.network, features) == pytest.approx(decision.values[0], abs=0.005)


@pytest.mark.parametrize("agent", ["expert", "master"])
def test_a_search_changes_some_moves_of_its_network(agent):
    """tests/release holds each agent's moves, on which its measured strength rests."""
    search, network = (agents.load(name, started(), 0) for name in (agent, f"{agent},nodes=0"))
    views = (view(env) for env in random_game(4))
    assert any(search.scores(*each).argmax() != network.scores(*each).argmax() for each in views)


@pytest.mark.parametrize("agent", THINKERS[1:])
def test_threads_change_no_move(agent):
    observations, masks = map(np.array, zip(*map(view, random_game(5)), strict=True))
    batch = observations, masks, np.arange(len(masks)), np.ones(len(masks), bool)
    one, three = (agents.load(agent, started(), 0) for _ in range(2))
    three.threads = 3
    assert len(masks) > 100
    assert np.array_equal(one.act_batch(*batch), three.act_batch(*batch))


@pytest.mark.parametrize("agent", ["greedy", *THINKERS])
def test_a_copy_of_an_agent_plays_alike(agent):
    player = agents.load(agent, started(), 5)
    players = [player, copy.deepcopy(player), pickle.loads(pickle.dumps(player))]
    for env in random_game(5, every=30):
        assert len({each.act(*view(env)) for each in players}) == 1


@pytest.mark.parametrize("agent", ["greedy", *THINKERS])
def test_a_damaged_observation_is_refused_or_answered_within_the_mask(agent):
    player, rng, refused = agents.load(agent, started(), 0), np.random.default_rng(0), 0
    space = player.spec.observation_space
    for env in random_game(6, every=2):
        observation, mask = view(env)
        cells = rng.choice(np.arange(600, 760), 3)
        observation[cells] = np.minimum(rng.integers(0, 3, 3), space.high[cells])
        try:
            assert mask[player.act(observation, mask)]
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("heuristic,style=cautios", "Did you mean 'cautious'"),
        ("expert,nodes=-1", "nodes"),
        ("expert,depth=0", "depth"),
        ("master,nodes=-1", "nodes"),
        ("greedy,style=cautious", "Unknown option"),
    ],
)
def test_a_wrong_option_names_its_cause(agent, cause):
    with pytest.raises(InputError, match=cause):
        agents.load(agent, started())


def test_a_partners_agent_refuses_klondike():
    with pytest.raises(InputError, match="plays Partners"):
        agents.load("kortspil.agents.partners.value:ValueAgent", gym.make("kortspil:Klondike-v0"))


def test_the_value_config_learns_under_other_rules(tmp_path):
    rules = {"head_start": True, "exchange": "none", "open_hands": "partner"}
    short = {"steps": 60_000, "n_envs": 32, "evaluation.games": 20, "evaluation.final_games": 100}
    run = train("partners-value", out=tmp_path / "run", overrides=rules | short)
    assert run.results["best"]["win_rate"] > 0.5
