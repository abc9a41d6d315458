"""What users stored with the release still opens, plays the same moves and learns on."""

import json
import shutil

import pytest
from sb3_contrib import MaskablePPO

from kortspil.train import train
from kortspil.train.sb3 import make_vec_env
from tests.release.agent_games import (
    LOST_TO_ROUNDING,
    PARTNERS_RUN,
    SAMPLE_GAMES,
    SB3_MODELS,
    differing,
)
from tests.release.recordings import recorded


@pytest.mark.parametrize("name", recorded("samples"))
def test_a_stored_model_plays_as_it_did(name):
    assert len(differing(SAMPLE_GAMES[name](), recorded("samples")[name])) <= LOST_TO_ROUNDING


def test_a_stopped_league_run_resumes(tmp_path):
    folder = shutil.copytree(PARTNERS_RUN, tmp_path / "run")
    stopped_at = json.loads((folder / "run.json").read_text())["steps"]
    history = (folder / "metrics.jsonl").read_text().splitlines()
    assert train(folder / "config.yaml", folder, resume=True).steps > stopped_at > 0
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines[: len(history)])) == list(map(json.loads, history))


@pytest.mark.parametrize("game", SB3_MODELS)
def test_an_sb3_model_learns_on_in_the_users_own_code(game):
    model = MaskablePPO.load(SB3_MODELS[game], make_vec_env(game, 4, seed=0), device="cpu")
    before = model.policy.parameters_to_vector()
    model.learn(1, reset_num_timesteps=False)
    assert (model.policy.parameters_to_vector() != before).any()
