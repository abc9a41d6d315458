import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kortspil
from kortspil import agents, runs
from kortspil.agents.model import SHIPPED, Model, read_model
from kortspil.envs import read_deals
from kortspil.errors import InputError
from kortspil.runs import read_metrics, read_summary
from kortspil.train import DivergedError, train
from kortspil.train.run.loop import Validator
from tests.train.runs import (
    COUNTING,
    TINY,
    TINY_PPO,
    Counting,
    command,
    contents,
    curve,
    write_config,
)


def test_a_run_folder_holds_config_versions_models_and_curves(klondike_run):
    summary = json.loads((klondike_run / "run.json").read_text())
    assert (summary["version"], summary["steps"], summary["finished"]) == (1, 256, True)
    assert {"kortspil", "torch", "sb3-contrib"} <= summary["versions"].keys()
    assert runs.read_config(klondike_run)["arguments"]["draw"] == 3
    assert read_model(klondike_run / "latest.safetensors").manifest.env == "KlondikeDirect-v0"
    (point,) = read_metrics(klondike_run)
    assert curve(klondike_run, "train/loss") == [(256, pytest.approx(point["train/loss"]))]
    assert list(summary["results"]) == ["best", "random", "greedy"]


def test_the_command_prints_the_win_rate_beside_the_baselines(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    status, output, errors = run(*command("klondike-quick", "--seed", 3, **COUNTING))
    assert status == 0
    assert [line.split()[0] for line in output.splitlines()[-3:]] == ["best", "random", "greedy"]
    assert "validation games" in errors
    assert read_summary(Path("runs/klondike-quick")).seed == 3


def test_without_a_folder_each_run_gets_a_new_one_and_the_last_is_resumed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [train("klondike-quick", overrides=COUNTING, resume=each) for each in (0, 0, 1)]
    assert [run.folder.name[-7:] for run in results] == ["e-quick", "quick-2", "quick-2"]


def test_the_best_model_is_chosen_on_selection_deals_and_measured_on_others(tmp_path, monkeypatch):
    rates, seen = {2: 0.1, 4: 0.6, 6: 0.3}, []
    play = Validator._play

    def rigged(validator, match, stream):
        steps = match.agent.model.weights["steps"].item() if match.agent.model else None
        result = play(validator, match, stream)
        seen.append((steps, result.stream))
        return dataclasses.replace(result, win_rate=rates.get(steps, 0))

    monkeypatch.setattr(Validator, "_play", rigged)
    train("klondike-quick", tmp_path, overrides=COUNTING | {"steps": 6, "evaluation.every": 2})
    assert seen[:4] == [(2, "selection"), (4, "selection"), (6, "selection"), (4, "evaluation")]
    assert read_model(tmp_path).weights["steps"] == 4
    assert read_model(tmp_path / "latest.safetensors").weights["steps"] == 6


def test_a_run_that_diverges_names_the_setting_and_keeps_its_best_model(tmp_path):
    learner = {"learner": "tests.train.runs:Diverging", "options.learning_rate": 50}
    overrides = COUNTING | learner | {"evaluation.every": 2, "checkpoint_seconds": 1000}
    message = r"diverged .* options\.learning_rate, which is 50.* of step 4, is kept"
    with pytest.raises(DivergedError, match=message):
        train("klondike-quick", tmp_path, overrides=overrides)
    summary, before = read_summary(tmp_path), contents(tmp_path)
    assert (summary.finished, summary.steps, summary.results["best"]["games"]) == (False, 4, 4)
    assert read_model(tmp_path).weights["steps"] == 4
    with pytest.raises(DivergedError, match=message):
        train("klondike-quick", tmp_path, overrides=overrides, resume=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("option", ["learning_rate", "ent_coef"])
def test_sb3_diverges_in_one_line(option, tmp_path, run):
    settings = TINY_PPO | {f"options.{option}": 1e38}
    status, _, errors = run(*command("klondike-quick", "--out", tmp_path, **settings))
    assert status == 2
    message = errors.splitlines()[-1]
    assert message.startswith("Error: The run diverged")
    assert f"The likely cause is options.{option}, which is 1e+38: try" in message
    read_model(tmp_path).require_playable()


def test_a_run_reads_each_agent_once(tmp_path):
    agent = shutil.copy(SHIPPED / "partners-ppo.safetensors", tmp_path)
    seats = dict.fromkeys(["partner", "evaluation.opponent"], str(agent))
    overrides = TINY | seats | {"learner": "reinforce", "max_deals": 1}
    result = train(
        "partners-quick",
        tmp_path / "run",
        overrides=overrides,
        progress=lambda *_: Path(agent).unlink(missing_ok=True),
    )
    assert result.results["best"]["agents"]["opponent"] == str(agent)


def test_save_every_keeps_models_that_are_agents(tmp_path):
    train("klondike-quick", tmp_path, overrides=COUNTING | {"save_every": 4, "steps": 12})
    kept = sorted((tmp_path / "models").iterdir())
    assert [path.stem for path in kept] == ["step-004", "step-008", "step-012"]
    assert [agents.load(path, "klondike", trust=True).steps for path in kept] == [4, 8, 12]


def test_init_honours_the_agents_seat(tmp_path):
    config = write_config(tmp_path, "PartnersShortSeat-v0", learner="mappo", steps=10)
    short = {"max_deals": 1}
    team = train(config, tmp_path / "team", overrides=short | {"options.share_policy": False})
    start = {"init": f"{team.folder},seat=2", "options.learning_rate": 0}
    taken = read_model(train(config, tmp_path / "next", overrides=short | start).folder)
    name, policies = "actor.layers.0.weight", read_model(team.folder)
    own, other = (policies.manifest.details["policy_of_seat"][seat] for seat in (2, 0))
    assert (taken.weights[f"0.{name}"] == policies.weights[f"{own}.{name}"]).all()
    assert (taken.weights[f"0.{name}"] != policies.weights[f"{other}.{name}"]).any()


@pytest.mark.parametrize("learner", ["maskable_ppo", "reinforce", "value"])
def test_the_curves_show_how_long_games_are_and_how_many_are_truncated(learner, tmp_path):
    # Each game is one deal: four gifts, and then sixteen pieces come out.
    rules = {"deck": {"start": 16}, "max_deals": 1, "partner": "random", "opponents": "random"}
    lines, overrides = [], TINY_PPO if learner == "maskable_ppo" else TINY
    overrides = overrides | rules | {"learner": learner}
    train("partners-quick", tmp_path, overrides=overrides, report=lines.append)
    last = read_metrics(tmp_path)[-1]
    assert (last["games/length"], last["games/truncated"]) == (20, 1)
    assert lines[-1].endswith("training games last 20 moves, 100% truncated")


def test_repeats_makes_series_of_training_validation_and_test(tmp_path, monkeypatch):
    tasks, lines, build = [], [], Counting.__init__
    monkeypatch.setattr(Counting, "__init__", lambda *own: build(*own) or tasks.append(own[1]))
    overrides = COUNTING | {"repeats": 3, "max_deals": 1}
    result = train("partners-quick", tmp_path, overrides=overrides, report=lines.append)
    assert [task.repeats for task in tasks] == [3]
    assert "of 18 validation games" in lines[-1]
    assert len(result.results["best"]["by_repeat"]) == 3


def test_the_command_shows_truncated_games(tmp_path, run):
    _, output, errors = run(*command("partners-quick", "--out", tmp_path, **COUNTING, max_deals=1))
    heading, best = output.splitlines()[2:4]
    assert (heading.split()[-1], best.split()[-1]) == ("Truncated", "4")
    assert "4 validation games, 4 truncated" in errors


def test_the_result_is_that_of_the_model_in_the_folder(tmp_path, monkeypatch):
    other = read_model(SHIPPED / "klondike-ppo.safetensors")
    save = Model.save
    monkeypatch.setattr(Model, "save", lambda _, path: save(other, path))
    best = train("klondike-quick", tmp_path, overrides=COUNTING).results["best"]
    assert best["mean_length"] == kortspil.evaluate("klondike", "ppo", games=4).mean_length


def test_a_run_records_whom_it_and_its_init_have_met(tmp_path):
    def trained(name, **changes):
        config = write_config(tmp_path, "PartnersShortSeat-v0", arguments={"max_deals": 1})
        return train(config, tmp_path / name, overrides=changes).folder

    base = trained("base", partner="heuristic,style=blocker")
    tuned = trained("tuned", init=base)
    loose = shutil.copy(base / "best.safetensors", tmp_path / "loose.safetensors")
    shutil.rmtree(base)
    assert "heuristic,style=blocker" not in runs.agents_met(trained("base"))
    assert "heuristic,style=blocker" in runs.agents_met(trained("again", init=tuned))
    with pytest.raises(InputError, match=r"loose\.safetensors is not part of a run"):
        runs.agents_met(trained("grandchild", init=trained("child", init=loose)))


def test_our_own_agents_are_the_built_in_ones_beside_folders_of_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = COUNTING | {"max_deals": 1}
    for name in ("greedy", "random", "run"):
        result = train("partners-quick", name, overrides=overrides)
    assert result.results["best"]["agents"]["opponent"] == "builtin:greedy"
    assert not read_summary(result.folder).agent_digests
    with pytest.raises(InputError, match="builtin:greedy"):
        train("partners-quick", "other", overrides=overrides | {"partner": "greedy"})


def test_threads_decides_while_the_learner_is_built_and_while_it_learns(tmp_path, monkeypatch):
    import torch

    def noting(method):
        return lambda *own: seen.add(torch.get_num_threads()) or method(*own)

    seen, before = set(), torch.get_num_threads()
    for name in ("__init__", "learn"):
        monkeypatch.setattr(Counting, name, noting(getattr(Counting, name)))
    train("klondike-quick", tmp_path, overrides=COUNTING | {"threads": before + 1})
    assert (seen, torch.get_num_threads()) == ({before + 1}, before)


def test_an_error_that_speaks_of_nan_is_no_divergence(tmp_path, monkeypatch):
    monkeypatch.setattr(Counting, "fails_at", 4)
    monkeypatch.setattr(Counting, "error", ValueError("The column nan is missing."))
    with pytest.raises(ValueError, match="column nan"):
        train("klondike-quick", tmp_path, overrides=COUNTING)
    assert not read_summary(tmp_path).is_over
    monkeypatch.setattr(Counting, "error", FloatingPointError)
    with pytest.raises(DivergedError):
        train("klondike-quick", tmp_path, overrides=COUNTING, resume=True)


def test_on_metrics_gets_each_point_once_and_may_stop_the_run(tmp_path):
    def prune(step, metrics):
        points.append((step, metrics))
        if step == 4:
            raise OverflowError("pruned")

    points = []
    with pytest.raises(OverflowError, match="pruned"):
        train("klondike-quick", tmp_path, overrides=COUNTING, on_metrics=prune)
    assert (read_summary(tmp_path).steps, read_summary(tmp_path).is_over) == (4, False)
    train("klondike-quick", tmp_path, overrides=COUNTING, resume=True, on_metrics=prune)
    assert points == list(enumerate(read_metrics(tmp_path), 1))
    assert len(points) == 10


def test_a_list_of_deals_that_the_config_file_cannot_hold_is_refused(tmp_path):
    config, positions = write_config(tmp_path), list(read_deals("pysol:1-300"))
    assert train(config, tmp_path / "few", overrides={"deals": positions[:3]}).steps
    with pytest.raises(InputError, match="give it as a file"):
        train(config, tmp_path / "many", overrides={"deals": positions})
    assert not (tmp_path / "many").exists()


def test_a_learner_that_stands_still_is_stopped(tmp_path):
    with pytest.raises(InputError, match="did not raise its `steps`"):
        train("klondike-quick", tmp_path, overrides=COUNTING | {"options.stride": 0})


def test_without_the_extra_sb3_says_what_to_install_and_numpy_still_trains(tmp_path):
    absent = ["torch", "stable_baselines3", "sb3_contrib", "tensorboard"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from kortspil import evaluate
from kortspil.cli.main import main
from kortspil.train import train
train("klondike-quick", "numpy", overrides={TINY | {"learner": "reinforce"}})
print(evaluate("klondike", "numpy", games=2).games)
main(["train", "klondike-quick", "--out", "sb3"])
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (2, "2\n"), run.stderr
    assert 'pip install ".[train]"' in run.stderr
    assert not (tmp_path / "sb3").exists()
