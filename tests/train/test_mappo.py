import ast
import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import kortspil
from kortspil import agents
from kortspil.agents.model import read_model, shipped_model
from kortspil.agents.policy import PolicyAgent
from kortspil.errors import InputError
from kortspil.train import DivergedError, mappo, mappo_network, train
from kortspil.train.logits import draw_moves, legal_log_softmax
from kortspil.train.mappo import Mappo
from kortspil.train.mappo_models import NetworkAgent
from tests.train.mappo_learners import FOR_TOYS, SHORT, SIGNS, changed, new_learner, scores, shaken
from tests.train.runs import TINY, TINY_PPO, positions
from tests.train.toys import Recall, Wages


@pytest.mark.parametrize(("memory", "repeats"), [(0, 1), (16, 1), (16, 2)])
def test_only_a_memory_recalls_a_cue_also_from_an_earlier_game(memory, repeats):
    learner = Mappo(Recall(repeats), memory=memory, n_steps=16, learning_rate=0.02, **FOR_TOYS)
    rates, recalled = [], 0
    while len(rates) < (120 if memory else 50) and recalled <= 0.95:
        rates += [learner.learn()["train/win_rate"] for _ in range(10)]
        recalled = repeats * np.mean(rates[-10:])  # Only a series' last game can be won.
    assert recalled > 0.95 if memory else 0.45 < recalled < 0.55


@pytest.mark.parametrize(("truncates", "value"), [(True, 2), (False, 1.53)])
def test_a_truncated_game_bootstraps_and_an_ended_one_does_not(truncates, value):
    """The sum of 1, 1/2, 1/4, … has no end, or else 4, 3, 2 and 1 terms equally often."""
    options = {"gamma": 0.5, "gae_lambda": 1, "learning_rate": 0.01, "n_steps": 8, "n_epochs": 4}
    learner = Mappo(toy := Wages(truncates), **FOR_TOYS | options)
    for _ in range(30):
        learner.learn()
    assert learner.last_values(toy.rows) == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize("env", [SHORT, "KlondikeDirect-v0"])
def test_real_games_that_are_truncated_are_learnt_from(env):
    learner = new_learner(env, memory=4)
    learner.table.games.limit = 5
    before, figures = learner.model(), learner.learn()
    assert learner.task.finished_games().truncated >= 16
    assert np.isfinite(list(figures.values())).all()
    assert changed(before, learner.model())


@pytest.mark.parametrize("players", [4, 2])
def test_each_seats_return_is_its_own_teams_result_whoever_moves_last(players):
    learner = new_learner(rules={"players": players}, gamma=1, gae_lambda=1)
    results = {}
    while len(results) < 64:
        episodes, won = learner.episodes.copy(), learner.play_round()
        ended = episodes[episodes != learner.episodes].tolist()
        results |= dict(zip(ended, np.where(won, 1, -1), strict=True))
    [rollout] = learner.rollouts
    values = rollout.take(np.arange(len(rollout.episodes))).values.numpy()
    returns = rollout.advantages(gamma=1, gae_lambda=1) + values
    is_over = np.isin(rollout.episodes, list(results))
    expected = np.array([results[each] for each in rollout.episodes[is_over].tolist()])
    np.testing.assert_allclose(returns[is_over], expected, atol=1e-5)
    for result in (1, -1):
        assert set(rollout.episodes[is_over][expected == result] % 4) == {0, 1, 2, 3}
    assert rollout.has_return[is_over].all()


def test_every_decision_is_described_once_and_learnt_from_in_every_epoch(monkeypatch):
    learner = new_learner(n_epochs=3, memory=4)
    [network], [rollout], read, learnt = learner.networks, learner.rollouts, [], []
    describe, losses = network.read, learner.losses
    monkeypatch.setattr(network, "read", lambda *a: read.append(len(a[0])) or describe(*a))
    monkeypatch.setattr(learner, "losses", lambda *a: learnt.append(len(a[2])) or losses(*a))
    for _ in range(3):
        learner.learn()
    assert sum(read) == learner.steps == 3 * 16 * 8
    assert sum(learnt) == 3 * (learner.steps - len(rollout.episodes))
    assert sorted(rollout.episodes % 32) == list(range(32))


def test_an_update_sees_the_probabilities_that_were_played_memory_included():
    learner = shaken(new_learner(SIGNS, memory=8, learning_rate=0, batch_size=50))
    assert max(learner.learn()["train/approx_kl"] for _ in range(3)) < 1e-7


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (SHORT, {}),
        (SIGNS, {"memory": 8}),
        (SHORT, {"memory": 8, "policy": "MlpPolicy", "share_policy": False}),
        ("KlondikeDirect-v0", {"memory": 8}),
    ],
)
def test_numpy_plays_as_pytorch_does_memory_included(env, options):
    model = shaken(new_learner(env, **options)).model()
    spec, observations, masks = positions(env, count=30)
    both = [each(spec, 0, model=model, seat=spec.seats - 1) for each in (PolicyAgent, NetworkAgent)]
    at_first = scores(both[0], observations, masks)
    for line in zip(observations, masks, strict=True):
        np.testing.assert_allclose(*(each.scores(*line) for each in both), atol=1e-4)
        assert both[0].act(*line) == both[1].act(*line)
    assert np.allclose(at_first, scores(both[0], observations, masks)) == ("memory" not in options)
    both[0].reset()
    np.testing.assert_array_equal(at_first, scores(both[0], observations, masks))


def test_a_memory_that_was_trained_on_series_lasts_for_one():
    model = shaken(new_learner(SIGNS, memory=8, repeats=2)).model()
    spec, observations, masks = positions(SIGNS)
    agent = PolicyAgent(spec, model=model)
    at_first = scores(agent, observations, masks)
    agent.act(observations[0], masks[0])
    agent.reset()
    assert not np.allclose(at_first, scores(agent, observations, masks))
    agent.begin_series(np.array([0]))
    np.testing.assert_array_equal(at_first, scores(agent, observations, masks))


def test_a_memory_gives_the_same_games_in_any_batch():
    model = shaken(new_learner(SIGNS, memory=8, repeats=2, share_policy=False)).model()
    lengths = {
        kortspil.evaluate(SIGNS, model, opponent="greedy", games=8, repeats=2, batch=n).mean_length
        for n in (1, 8)
    }
    assert len(lengths) == 1


@pytest.mark.parametrize(
    ("seats", "policy_of_seat"),
    [
        (("self", "self"), [0, 1, 2, 3]),
        (("self", "greedy"), [0, 0, 1, 1]),
        (("greedy", "self"), [0, 1, 0, 2]),
        (("greedy", "greedy"), [0, 0, 0, 0]),
    ],
)
def test_each_seat_that_it_holds_can_have_a_policy_of_its_own(seats, policy_of_seat):
    learner = new_learner(seats=seats, share_policy=False)
    before = learner.model()
    learner.learn()
    assert before.manifest.details["policy_of_seat"] == policy_of_seat
    assert changed(before, learner.model()) >= {
        f"{policy}.actor.layers.0.weight" for policy in policy_of_seat
    }


def test_a_seat_plays_its_own_policy():
    model = shaken(new_learner(share_policy=False)).model()
    spec, observations, masks = positions(SHORT)
    starts, rows = np.ones(len(masks), bool), 4 * np.arange(len(masks))

    def actions(rows, **seat):
        agent = PolicyAgent(spec, model=model, deterministic=True, **seat)
        return agent.act_batch(observations, masks, rows, starts).tolist()

    assert actions(rows + 2) == actions(rows, seat=2) != actions(rows)


@pytest.mark.parametrize(("critic", "reads_hands"), [("state", True), ("observation", False)])
def test_hidden_hands_reach_the_critic_of_the_state_and_no_actor(critic, reads_hands, monkeypatch):
    learners = [shaken(new_learner(critic=critic, n_epochs=1, batch_size=999)) for _ in range(2)]
    state = learners[1].table.state
    monkeypatch.setattr(learners[1].table, "state", lambda rows: 0 * state(rows))
    seeing, blind = (each.learn() for each in learners)
    assert (seeing["train/value_loss"] != blind["train/value_loss"]) == reads_hands
    assert seeing["train/entropy"] == blind["train/entropy"]


def test_a_restored_learner_has_the_whole_state():
    first, second = (new_learner(memory=4, seed=seed) for seed in (0, 1))
    first.learn()
    assert changed(first.model(), second.model())
    second.restore(pickle.loads(pickle.dumps(first.state())))
    assert second.steps == first.steps > 0
    assert not changed(first.model(), second.model())
    torch.testing.assert_close(*(each.optimizer.state_dict()["state"] for each in (first, second)))
    assert second.learn()["train/learning_rate"] == pytest.approx(2e-3 * (1 - 128 / 10_000))


def test_it_starts_from_the_shipped_policy_also_with_a_new_memory():
    learner = new_learner("PartnersSeat-v0", memory=4)
    learner.start_from(shipped_model("partners-ppo"))
    spec, *lines = positions("PartnersSeat-v0")
    ours, shipped = PolicyAgent(spec, model=learner.model()), PolicyAgent(spec)
    np.testing.assert_allclose(scores(ours, *lines), scores(shipped, *lines), atol=1e-6)


def test_it_starts_from_its_own_model_and_names_what_does_not_fit():
    model = shaken(new_learner(memory=4)).model()
    learner = new_learner(memory=4, seed=1)
    learner.start_from(model)
    assert not changed(model, learner.model())
    new_learner(SIGNS, memory=4, critic="observation").start_from(model)
    with pytest.raises(InputError, match=r"Set options\.actor_layers and options\.memory"):
        new_learner(memory=5).start_from(model)
    with pytest.raises(InputError, match="policy is 'CardPolicy', not 'MlpPolicy'"):
        new_learner(memory=4, policy="MlpPolicy").start_from(model)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"memroy": 4}, "Did you mean 'memory'"),
        ({"memory": -1}, "memory"),
        ({"learning_rate": [1, 2, 3]}, "learning_rate"),
        ({"device": "cuda:99"}, "options.device: PyTorch cannot use 'cuda:99'"),
        ({"device": "abacus"}, "options.device"),
        ({"policy": "Card"}, "Unknown policy"),
        ({"policy": "tests.train.networks:Shallow"}, "must be a subclass of"),
        ({"env": "klondike", "critic": "state"}, "Only Partners has a state"),
    ],
)
def test_a_wrong_option_is_named(options, problem):
    with pytest.raises(InputError, match=problem):
        new_learner(**options)


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        ("klondike-quick", {"learner": "mappo"}),
        ("partners-mappo", {"partner": ["self", "greedy"], "opponents": ["past", "heuristic"]}),
    ],
)
def test_a_run_leaves_an_agent_and_its_seed_repeats_it(config, overrides, tmp_path):
    one, two = (train(config, tmp_path / name, overrides=TINY_PPO | overrides) for name in "ab")
    assert one.results["best"]["illegal_moves"] == 0
    assert not changed(read_model(one.folder), read_model(two.folder))


def test_a_few_seconds_of_self_play_beat_random_play(tmp_path):
    few = {"evaluation.final_games": 60, "evaluation.opponent": "random", "env": SHORT}
    overrides = TINY | few | {"steps": 20_000, "n_envs": 32}
    results = train("partners-mappo", tmp_path, overrides=overrides).results
    assert results["best"]["interval"][0] > 0.7


@pytest.mark.parametrize("batch_size", [16, 999])  # Within an update, or in the play after it.
def test_a_run_that_diverges_says_so(batch_size, tmp_path):
    wild = {"options.learning_rate": 1e6, "options.batch_size": batch_size}
    with pytest.raises(DivergedError, match=r"options\.learning_rate"):
        train("partners-mappo", tmp_path, overrides=TINY_PPO | wild)


def test_a_users_network_trains_and_its_folder_needs_trust(tmp_path):
    own = {"policy": "tests.train.networks:HandOnly", "options.memory": 4}
    result = train("partners-mappo", tmp_path, overrides=TINY_PPO | own)
    with pytest.raises(InputError, match="--trust"):
        agents.load(tmp_path, "partners")
    again = kortspil.evaluate("partners", tmp_path, opponent="greedy", games=4, trust=True)
    assert (again.mean_length, again.illegal_moves) == (result.results["best"]["mean_length"], 0)


def test_copies_of_its_two_files_train(tmp_path, monkeypatch):
    for module, name in [(mappo, "my_mappo"), (mappo_network, "my_networks")]:
        (tmp_path / f"{name}.py").write_text(Path(module.__file__).read_text())
    monkeypatch.syspath_prepend(tmp_path)
    copies = {"learner": "my_mappo:Mappo", "policy": "my_networks:CardNetwork"}
    result = train("partners-mappo", tmp_path / "run", overrides=TINY_PPO | copies)
    assert read_model(result.folder).manifest.details["policy"] == copies["policy"]


@pytest.mark.parametrize("module", [mappo, mappo_network])
def test_the_files_to_copy_import_only_public_names(module):
    nodes = ast.walk(ast.parse(Path(module.__file__).read_text()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    ours = [(each.module, name.name) for each in imports for name in each.names]
    ours = [(source, name) for source, name in ours if source.startswith("kortspil")]
    assert ours
    for source, name in ours:
        assert name in importlib.import_module(source).__all__, source


@pytest.mark.slow
def test_its_model_plays_without_pytorch(tmp_path):
    train("partners-mappo", tmp_path, overrides=TINY_PPO | {"options.memory": 4})
    program = (
        "import sys; sys.modules['torch'] = None; import kortspil;"
        "print(kortspil.evaluate('partners', sys.argv[1], opponent='greedy', games=2).games)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).split() == [b"2"]


@pytest.mark.parametrize(("env", "gamma"), [(SHORT, 0.98), ("KlondikeDirect-v0", 0.995)])
def test_the_discount_suits_the_game(env, gamma):
    assert new_learner(env).options.gamma == gamma


def test_beside_other_agents_it_decides_in_most_games_at_once(monkeypatch):
    learner, sizes = new_learner(seats=("greedy", "greedy"), n_steps=64), []
    [network], read = learner.networks, learner.networks[0].read
    monkeypatch.setattr(network, "read", lambda *a: sizes.append(len(a[0])) or read(*a))
    learner.learn()
    assert len(sizes) > 8
    assert min(sizes) >= 6


def test_moves_are_drawn_with_their_probabilities():
    chances, draws = np.array([0.2, 0.5, 0.3, 1.0, 0.9, 0.1], np.float32), 1000
    counts, logits = np.tile([3, 1, 2], draws), np.tile(np.log(chances) + 100, draws)
    choices, played = draw_moves(logits, counts, ((np.arange(draws) + 0.5) / draws).repeat(3))
    moves = np.tile([0, 3, 4], draws) + choices
    np.testing.assert_allclose(np.bincount(moves) / draws, chances, atol=0.002)
    np.testing.assert_allclose(np.exp(played), chances[moves], rtol=1e-4)


def test_the_table_of_log_probabilities_has_each_decisions_legal_moves_first():
    """Users' copies of the released learner read it."""
    learner = shaken(new_learner())
    [network], (_, *batch) = learner.networks, positions(SHORT)
    inputs, memories = network.read(*batch).to(learner.device), torch.zeros(len(batch[0]), 0)
    table = network.log_probabilities(inputs, memories)
    expected = legal_log_softmax(network.logits(inputs, memories), inputs.lines, len(table))
    torch.testing.assert_close(
        table[torch.arange(table.shape[1]) < inputs.counts[:, None]], expected
    )


def test_without_a_memory_even_one_long_game_is_cut_into_minibatches():
    learner = new_learner("Klondike-v0", n_envs=1, n_steps=33, batch_size=8)
    learner.learn()
    assert {int(each["step"]) for each in learner.optimizer.state.values()} == {4}


def test_an_update_moves_no_frozen_weight_and_no_other_policy():
    learner = new_learner(share_policy=False)
    learner.networks[1].critic.requires_grad_(False)
    learner.learn()
    for _ in range(16):
        learner.play_round()
    before = learner.model()
    learner.update(learner.networks[1], learner.rollouts[1], progress=0)
    assert {name[:7] for name in changed(before, learner.model())} == {"1.actor"}
