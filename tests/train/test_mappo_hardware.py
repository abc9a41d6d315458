"""How mappo uses threads, memory and devices."""

import pickle
from collections import defaultdict
from threading import get_ident

import numpy as np
import pytest
import torch

from kortspil.agents.features import features_for
from kortspil.agents.model import read_model
from kortspil.errors import InputError
from kortspil.train import mappo, mappo_rollout, train
from tests.train.mappo_learners import SIGNS, new_learner, shaken
from tests.train.runs import TINY, TINY_PPO, positions


def test_its_buffers_stop_growing():
    learner, sizes = new_learner(memory=4, n_epochs=1, batch_size=999), []
    for _ in range(30):
        learner.learn()
        sizes.append(len(pickle.dumps(learner.rollouts)))
    assert max(sizes) < 1.5 * sizes[9]


def test_a_rollout_that_cannot_fit_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(
        InputError, match=r"does not fit.*options\.n_steps, which is 10,000,000,000"
    ):
        train("partners-mappo", tmp_path / "run", overrides=TINY | {"options.n_steps": 10**10})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["read", "values"])
def test_memory_that_runs_out_later_names_the_settings(method, monkeypatch):
    learner = new_learner()
    monkeypatch.setattr(learner.networks[0], method, lambda *_: torch.empty(1 << 60, dtype=bool))
    with pytest.raises(InputError, match=r"does not fit.*options\.batch_size"):
        learner.learn()


@pytest.mark.parametrize("policy", ["CardPolicy", "MlpPolicy"])
def test_a_minibatch_never_waits_for_its_device(policy):
    """A tensor on the meta device has no values, so whatever would wait for one raises an error."""
    learner = new_learner(policy=policy)
    [network], meta = learner.networks, torch.device("meta")
    arrays = network.read(*learner.table.games.observe(learner.table.games.rows))
    learner.device, floats = meta, torch.zeros(8, device=meta)
    inputs, empty = learner.inputs(network.to(meta), arrays), torch.zeros(8, 0, device=meta)
    unseen = learner.unseen(learner.table.state(np.arange(8)), 8)
    batch = mappo_rollout.Decisions(inputs, unseen, empty, empty, floats.long(), floats, floats)
    terms = learner.losses(network, batch, floats, floats, torch.ones(8, dtype=bool), 0.2)
    sum(terms.values()).backward()
    assert all(each.grad.is_meta for each in network.parameters())


@pytest.mark.parametrize("options", [{"policy": "MlpPolicy"}, {"memory": 8}])
def test_bfloat16_learns_nearly_the_same_and_stores_float32(options):
    exact, rough = (
        shaken(new_learner(precision=each, batch_size=999, **options))
        for each in ("float32", "bfloat16")
    )
    losses = [each.learn()["train/value_loss"] for each in (exact, rough)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.5)
    assert {each.dtype for each in rough.model().weights.values()} == {np.dtype(np.float32)}


@pytest.mark.parametrize("name", ["partners-raw", "klondike-raw"])
def test_the_configs_for_a_gpu_have_a_million_parameters_and_run_without_one(name, tmp_path):
    result = train(name, tmp_path, overrides=TINY_PPO | {"threads": 1, "steps": 128})
    assert sum(each.size for each in read_model(result.folder).weights.values()) > 1_000_000
    assert result.results["best"]["illegal_moves"] == 0


@pytest.mark.parametrize("options", [{}, {"memory": 8}, {"policy": "MlpPolicy"}])
def test_two_threads_learn_what_one_does(options, monkeypatch):
    monkeypatch.setattr(mappo, "LEAST_FOR_A_THREAD", 4)
    one, two = (shaken(new_learner(threads=n, batch_size=999, **options)) for n in (1, 2))
    threads, read = set(), two.networks[0].read
    monkeypatch.setattr(two.networks[0], "read", lambda *a: threads.add(get_ident()) or read(*a))
    before = torch.get_num_threads()
    assert two.learn() == pytest.approx(one.learn(), abs=1e-5)
    assert (len(threads) > 1, torch.get_num_threads()) == (True, before)
    # Adam's first moments hold the gradients.
    moments = (each.optimizer.state_dict()["state"] for each in (one, two))
    torch.testing.assert_close(*moments, atol=1e-6, rtol=1e-3)


def test_beside_a_gpu_a_few_threads_share_each_round_and_one_learns(monkeypatch):
    monkeypatch.setattr(mappo, "LEAST_FOR_A_THREAD", 1)
    one = shaken(new_learner(batch_size=999)).learn()
    monkeypatch.setattr(mappo.Mappo, "on_cpu", False)
    learner, used = shaken(new_learner(threads=8, batch_size=999)), defaultdict(set)
    logits = learner.networks[0].logits

    def watched(*arguments):
        used[torch.is_grad_enabled()].add(get_ident())
        return logits(*arguments)

    monkeypatch.setattr(learner.networks[0], "logits", watched)
    assert learner.learn() == pytest.approx(one, abs=1e-5)
    assert (len(used[False]), len(used[True])) == (mappo.MOST_THREADS_ON_A_GPU, 1)


def test_a_users_network_runs_in_one_thread_at_a_time():
    assert new_learner(threads=2, policy="tests.train.networks:HandOnly").threads == 1


def test_threads_do_not_change_the_features():
    spec, observations, masks = positions(SIGNS, count=300)
    one, three = (features_for(spec).describe(observations, masks, threads) for threads in (1, 3))
    np.testing.assert_equal(tuple(one), tuple(three))
    np.testing.assert_equal(
        one.moves[one.lines == 299],
        features_for(spec).describe(observations[-1:], masks[-1:]).moves,
    )
