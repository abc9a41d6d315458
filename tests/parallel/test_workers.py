import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from loky.backend.queues import Queue

from kortspil.evaluation import compare, evaluate
from kortspil.parallel import WorkerError, map_tasks
from tests.evaluation import users_agents
from tests.evaluation.users_agents import named
from tests.processes import heed_ctrl_c, is_running, wait_until, waiting_processes


def test_endless_tasks_are_read_as_needed_and_answered_in_order():
    results = map_tasks(lambda number: (number, os.getpid()), itertools.count(), workers=2)
    with closing(results):
        numbers, processes = zip(*itertools.islice(results, 50), strict=True)
    assert numbers == tuple(range(50))
    assert os.getpid() not in processes


def test_no_thread_is_left_to_free_semaphores_while_the_program_ends(monkeypatch):
    feed, feeders = Queue._feed, []

    def feed_and_end_late(*arguments):
        feeders.append(threading.current_thread())
        feed(*arguments)
        time.sleep(2)

    monkeypatch.setattr(Queue, "_feed", feed_and_end_late)
    monkeypatch.setattr("kortspil.parallel._FEEDER_SECONDS", 60)
    assert list(map_tasks(abs, [-1, -2], workers=2)) == [1, 2]
    assert [feeder.is_alive() for feeder in feeders] == [False]


@pytest.mark.slow
def test_a_worker_that_loads_something_large_is_not_taken_to_leak():
    def load_later(number):
        if number >= 2:  # Loky compares with the size after a worker's first task.
            sys.loaded = vars(sys).get("loaded") or b"1" * 400_000_000
        time.sleep(1.1)  # It looks once a second.
        return os.getpid()

    assert len(set(map_tasks(load_later, range(6), workers=2))) <= 2


def test_any_number_of_workers_gives_the_same_games():
    agents = [named(name) for name in ("Counting", "OwnChance", "SharedChance")]
    agents += ["greedy", users_agents.OwnChance(seed=1)]
    alone, shared = (
        compare(agents, env_id="PartnersShortSeat-v0", games=8, batch=2, workers=workers)
        for workers in (1, 2)
    )
    for one, other in zip(alone.standings, shared.standings, strict=True):
        (one,), (other,) = one.evaluations, other.evaluations
        assert one.per_game.tolist() == other.per_game.tolist()
        assert one.behaviour == other.behaviour


@pytest.mark.slow
def test_the_games_of_a_worker_that_dies_are_played_again(tmp_path, capsys):
    result = evaluate("klondike", named("Dying", mark=tmp_path / "died"), games=40, workers=2)
    expected = evaluate("klondike", named("Counting"), games=40)
    assert result.per_game.tolist() == expected.per_game.tolist()
    assert "a worker died" in capsys.readouterr().err


@pytest.mark.slow
def test_workers_that_keep_dying_end_the_run_with_no_result(tmp_path):
    with pytest.raises(WorkerError, match="died 3 times"):
        evaluate("klondike", named("Dying"), games=40, workers=2, csv=tmp_path / "games.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It looks into /proc.")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_worker_outlives_the_command(tmp_path, ending):
    agent = named("Waiting", folder=tmp_path)
    command = [sys.executable, "-m", "kortspil", "evaluate", "klondike", "--agent", agent]
    with subprocess.Popen([*command, "--workers", "2"], preexec_fn=heed_ctrl_c) as process:
        try:
            wait_until(lambda: len(waiting_processes(tmp_path)) == 2)
            process.send_signal(signal.Signals[ending])
            assert process.wait(60) != 0
            wait_until(lambda: not any(map(is_running, waiting_processes(tmp_path))))
        finally:
            (tmp_path / "go").touch()


@pytest.mark.slow
def test_a_script_without_a_main_guard_sends_an_sb3_model_to_workers(tmp_path):
    pytest.importorskip("sb3_contrib")
    script = tmp_path / "script.py"
    script.write_text(
        "import gymnasium, kortspil, sb3_contrib\n"
        "env = gymnasium.make('KlondikeDirect-v0')\n"
        "model = sb3_contrib.MaskablePPO('MlpPolicy', env, n_steps=64, verbose=1).learn(64)\n"
        "one, two = (kortspil.evaluate('klondike', model, games=40, workers=n) for n in (1, 2))\n"
        "assert one.per_game.tolist() == two.per_game.tolist() and one.illegal_moves == 0\n"
        "model.learn(64)\n"
    )
    assert subprocess.run([sys.executable, script], timeout=300, check=False).returncode == 0
