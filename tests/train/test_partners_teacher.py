"""Learning from search in Partners, and the best response that is built on it."""

import numpy as np
import pytest

from kortspil import agents, evaluate
from kortspil.agents.model import shipped_model
from kortspil.agents.partners.features import FEATURE_COUNT
from kortspil.agents.value_network import evaluate as value_of
from kortspil.envs.catalog import spec_for
from kortspil.errors import InputError
from kortspil.train import Task
from kortspil.train.config import load_config
from kortspil.train.learner import build_learner
from kortspil.train.lineup import Lineup
from tests.partners.helpers import random_game, started

SEAT = "PartnersSeat-v0"


def new_learner(rules=None, n_envs=16, opponents="self", **teacher):
    spec = spec_for(SEAT, **rules or {})
    task = Task(SEAT, spec, 10_000, n_envs, 0, Lineup(spec, opponents=[opponents]))
    learner = build_learner("search", task, {"teacher": teacher, "memory": 1})
    learner.start_from(shipped_model("partners-value"))
    return learner


def comparisons_of(learner):
    lessons = learner.teacher.teach().lessons
    return [
        (line[:count].tolist(), line[count : count + rival_count].tolist(), target)
        for line, count, target, rival_count in zip(*lessons, strict=True)
        if rival_count
    ]


def test_it_starts_with_the_chances_that_value_sees():
    ours, theirs = (agents.load(each, started()) for each in (new_learner().model(), "value"))
    for env in random_game(1, every=10):
        seen = env.observe(env.agent_selection).values()
        assert ours.scores(*seen) == pytest.approx(theirs.scores(*seen), abs=0.01)


def test_a_rival_is_a_little_behind_the_choice_and_does_worse_on_average():
    learner = new_learner(n_envs=64, margin=0.05)
    choices, rivals, targets = zip(*comparisons_of(learner), strict=True)
    chosen, others = (
        np.array([value_of(learner.network, np.array(line, np.int32)) for line in lines])
        for lines in (choices, rivals)
    )
    assert np.all((chosen - others > -0.005) & (chosen - others < 0.055))
    assert max(map(max, rivals)) >= FEATURE_COUNT
    assert np.mean(targets) > 3 * np.std(targets) / np.sqrt(len(targets))


def test_in_self_play_the_game_is_the_choices_rollout(monkeypatch):
    """So rolling the choice out as well, as in games with others, gives the same lessons."""
    rules = {"head_start": True}
    played = comparisons_of(new_learner(rules))
    monkeypatch.setattr("kortspil.train.table.Table.is_self_play", np.zeros(16, bool))
    rolled_out = comparisons_of(new_learner(rules, mixed_comparisons=1))
    targets = {(*choice, *rival): target for choice, rival, target in rolled_out}
    gaps = [abs(targets[(*choice, *rival)] - target) for choice, rival, target in played]
    assert len(gaps) > 500
    assert np.quantile(gaps, 0.98) < 1e-5


@pytest.mark.parametrize(
    "rules",
    [{"signs": 2}, {"players": 2, "exchange": "random"}, {"open_hands": "all", "max_deals": 2}],
)
@pytest.mark.parametrize("opponents", ["self", "greedy"])
def test_it_trains_on_other_rules(rules, opponents):
    learner = new_learner(rules, n_envs=2, opponents=opponents)
    assert np.isfinite(list(learner.learn().values())).all()
    short = rules | {"max_deals": 2}
    assert evaluate(SEAT, learner.model(), games=2, settings=short).illegal_moves == 0


def test_a_wrong_option_is_refused():
    with pytest.raises(InputError, match="option of Partners' teacher"):
        new_learner(nodes=3)


def test_one_setting_names_the_target_of_a_best_response():
    config = load_config("partners-exploit", {"init": "runs/mine", "partner": ["self", "init"]})
    assert (config.init, config.evaluation.opponent) == ("runs/mine", "runs/mine")
    assert (config.partner, config.opponents) == (["self", "runs/mine"], ["runs/mine"])


def test_without_the_key_init_the_name_is_a_folders():
    assert load_config("partners-value", {"opponents": "init"}).opponents == ["init"]
