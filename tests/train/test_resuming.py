"""A run that is stopped at any point loses nothing, and goes on."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from kortspil import runs
from kortspil.agents.model import SHIPPED, Model, read_model
from kortspil.envs import read_deals
from kortspil.errors import InputError
from kortspil.runs import CHECKPOINT, PREVIOUS_CHECKPOINT, read_metrics, read_summary
from kortspil.train import train
from kortspil.train.run.folder import RunFolder
from kortspil.train.run.loop import VALIDATION_WIN_RATE, Interrupted
from tests.train.runs import (
    COUNTING,
    TINY,
    Counting,
    contents,
    curve,
    write_config,
)

EVERY_ROUND = COUNTING | {"checkpoint_seconds": 0}


@pytest.fixture
def broken_off(tmp_path, monkeypatch):
    """A run whose learner failed after 4 of its 10 steps."""
    with monkeypatch.context() as patch:
        patch.setattr(Counting, "fails_at", 4)
        with pytest.raises(RuntimeError):
            train("klondike-quick", tmp_path / "run", overrides=EVERY_ROUND)
    return RunFolder(tmp_path / "run")


def resume(folder, **overrides):
    return train("klondike-quick", folder.path, overrides=EVERY_ROUND | overrides, resume=True)


def test_nothing_is_overwritten(broken_off, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "config.yaml").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        train("klondike-quick", broken_off.path, overrides=EVERY_ROUND)
    for out in (tmp_path / "other", tmp_path / "other" / "config.yaml"):
        with pytest.raises(InputError, match="not an empty folder"):
            train("klondike-quick", out, overrides=EVERY_ROUND, resume=True)
    assert contents(tmp_path) == before


def test_resuming_goes_on_and_the_curves_have_each_step_once(broken_off, monkeypatch):
    assert (read_summary(broken_off.path).steps, broken_off.is_over) == (4, False)
    with monkeypatch.context() as patch:  # These steps reach the curves, but no checkpoint.
        patch.setattr(Counting, "fails_at", 7)
        with pytest.raises(RuntimeError):
            resume(broken_off, checkpoint_seconds=1000)
    monkeypatch.setattr(Counting, "fails_at", 0)
    assert resume(broken_off).steps == 10
    assert curve(broken_off.path, "count") == [(step, step) for step in range(1, 11)]
    assert [point["count"] for point in read_metrics(broken_off.path)] == list(range(1, 11))


def test_resuming_a_finished_run_changes_nothing(broken_off):
    first = resume(broken_off)
    before = {path: path.stat().st_mtime_ns for path in broken_off.path.rglob("*")}
    assert resume(broken_off) == first
    assert {path: path.stat().st_mtime_ns for path in broken_off.path.rglob("*")} == before


def test_a_run_resumes_from_its_own_config(broken_off):
    assert train(broken_off.path / "config.yaml", broken_off.path, resume=True).steps == 10


def test_other_settings_are_refused_by_name(broken_off):
    before = contents(broken_off.path)
    with pytest.raises(InputError, match=r"arguments\.draw was 3 and is now 1; seed was 0"):
        resume(broken_off, draw=1, seed=2)
    assert contents(broken_off.path) == before


@pytest.mark.parametrize("resuming", [False, True])
def test_a_folder_in_use_is_refused(broken_off, resuming):
    with (
        broken_off.locked(),
        pytest.raises(InputError, match=r"Another process .* delete .*\.lock"),
    ):
        train("klondike-quick", broken_off.path, overrides=EVERY_ROUND, resume=resuming)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-2] + b"xx"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(broken_off, damage, monkeypatch, caplog):
    newest = broken_off.path / CHECKPOINT
    newest.write_bytes(damage(newest.read_bytes()))
    good = (broken_off.path / PREVIOUS_CHECKPOINT).read_bytes()
    monkeypatch.setattr(Counting, "fails_at", 4)
    with pytest.raises(RuntimeError):
        resume(broken_off)
    assert "is damaged. Going on from the checkpoint before it, at 3 steps" in caplog.text
    assert (broken_off.path / PREVIOUS_CHECKPOINT).read_bytes() == good


def test_with_no_good_checkpoint_nothing_is_touched(broken_off):
    for name in (CHECKPOINT, PREVIOUS_CHECKPOINT):
        (broken_off.path / name).write_bytes(b"")
    before = contents(broken_off.path)
    with pytest.raises(InputError, match="checkpoints are damaged"):
        resume(broken_off)
    assert contents(broken_off.path) == before


def test_a_write_that_fails_at_any_point_loses_nothing(tmp_path, monkeypatch):
    overrides, sync = EVERY_ROUND | {"steps": 2}, os.fsync
    for allowed in range(100):
        writes = iter(range(allowed))

        def fail_later(descriptor, writes=writes):
            if next(writes, None) is None:
                raise OSError(28, "No space left on device")
            sync(descriptor)

        folder, stopped = RunFolder(tmp_path / str(allowed)), None
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fail_later)
            try:
                train("klondike-quick", folder.path, overrides=overrides)
            except OSError as error:
                stopped = str(error)
        if stopped is None:
            break
        assert "No space left" in stopped
        if folder.path.exists():
            assert folder.load().steps >= read_summary(folder.path).steps
            assert read_model(folder.path).weights["steps"] <= 2
        assert resume(folder, steps=2).steps == 2
    assert 10 < allowed < 99


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_round_and_saves_it(number, tmp_path):
    def send_at_three(done, total):
        if done == 3:
            signal.raise_signal(number)

    # A shell may have it ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(Interrupted, match="--resume"):
            train("klondike-quick", tmp_path, overrides=COUNTING, progress=send_at_three)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    finally:
        signal.signal(signal.SIGINT, before)
    assert read_summary(tmp_path).steps == 4


@pytest.mark.parametrize("last", [4, 6])
def test_an_evaluation_that_a_signal_cuts_short_is_made_after_the_resume(last, tmp_path):
    def send(done, total):
        if done == last - 1:
            signal.raise_signal(signal.SIGTERM)

    folder, overrides = RunFolder(tmp_path), COUNTING | {"steps": 6, "evaluation.every": 2}

    def judged():
        return [
            point["steps"] for point in read_metrics(folder.path) if VALIDATION_WIN_RATE in point
        ]

    with pytest.raises(Interrupted):
        train("klondike-quick", tmp_path, overrides=overrides, progress=send)
    assert (read_summary(folder.path).steps, judged()[-1]) == (last, last - 2)
    assert train("klondike-quick", tmp_path, overrides=overrides, resume=True).steps == 6
    assert judged() == [2, 4, 6]


@pytest.mark.parametrize("seat", ["partner", "opponents", "evaluation.opponent"])
def test_a_resumed_run_notices_an_agent_with_other_weights(seat, tmp_path, monkeypatch):
    agent, folder = tmp_path / "agent.safetensors", tmp_path / "run"
    overrides = EVERY_ROUND | {"max_deals": 1, seat: str(agent)}
    shutil.copy(SHIPPED / "partners-ppo.safetensors", agent)
    with monkeypatch.context() as patch:
        patch.setattr(Counting, "fails_at", 4)
        with pytest.raises(RuntimeError):
            train("partners-quick", folder, overrides=overrides)
    model, before = read_model(agent), contents(folder)
    changed = {name: 2 * values for name, values in model.weights.items()}
    Model(model.manifest, changed).save(agent)
    with pytest.raises(InputError, match=r"agent\.safetensors' have changed"):
        train("partners-quick", folder, overrides=overrides, resume=True)
    assert contents(folder) == before
    model.save(agent)
    assert train("partners-quick", folder, overrides=overrides, resume=True).steps == 10


def test_a_resumed_run_notices_other_deals_in_its_file(tmp_path):
    def stop(*_):
        raise RuntimeError

    first, second = map(json.dumps, read_deals("pysol:1-2"))
    config, out, deals = write_config(tmp_path), tmp_path / "run", tmp_path / "deals.json"
    deals.write_text(first)
    with pytest.raises(RuntimeError):
        train(config, out, overrides={"deals": deals}, on_metrics=stop)
    before = contents(out)
    deals.write_text(second)
    with pytest.raises(InputError, match=r"The deals in '.*deals\.json' have changed"):
        train(config, out, overrides={"deals": deals}, resume=True)
    assert contents(out) == before
    deals.write_text(first)
    train(config, out, overrides={"deals": deals}, resume=True)
    assert read_summary(out).finished


def test_init_gives_the_first_weights_and_is_not_needed_to_resume(tmp_path):
    sample = Path(__file__).parents[1] / "samples" / "run"
    first = read_model(sample)
    first.weights["0.weight"][:] = 0.5
    first.save(tmp_path / "first.safetensors")
    overrides = TINY | {"learner": "reinforce", "init": str(tmp_path / "first.safetensors")}

    def fail(*_):
        raise RuntimeError

    with pytest.raises(RuntimeError):
        train("klondike-quick", tmp_path / "run", overrides=overrides, progress=fail)
    assert read_model(tmp_path / "run").digest == first.digest
    (tmp_path / "first.safetensors").unlink()
    train("klondike-quick", tmp_path / "run", overrides=overrides, resume=True)
    assert read_model(tmp_path / "run").weights["0.weight"].mean() == pytest.approx(0.5, abs=0.1)


def test_deals_may_be_a_function_in_memory_also_on_a_resume(tmp_path):
    class Curriculum:
        calls = 0

        def __call__(self, rng):
            self.calls += 1
            return position

    def stop(*_):
        raise RuntimeError

    (position,), deals = read_deals("pysol:1"), Curriculum()
    config, out = write_config(tmp_path), tmp_path / "run"
    with pytest.raises(RuntimeError):
        train(config, out, overrides={"deals": deals}, on_metrics=stop)
    before = deals.calls
    train(config, out, overrides={"deals": deals}, resume=True)
    assert deals.calls > before > 0


def test_a_run_resumes_whose_init_has_a_name_like_a_number(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = write_config(tmp_path, learner="value", steps=8)
    train(config, "1e-3")
    train(config, "run", overrides={"init": "1e-3"})
    assert train(config, "run", overrides={"init": "1e-3"}, resume=True).steps >= 8
    assert runs.read_config(Path("run"))["init"] == "1e-3"
