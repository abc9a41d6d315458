"""However a command is stopped, it says so in one line."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from kortspil import evaluation
from kortspil.stopping import signals_held_back

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals.")
EVALUATE = "evaluate", "klondike", "--agent", "random"
STATUSES = [(signal.SIGINT, 130), (signal.SIGTERM, 143)]


@pytest.fixture(autouse=True)
def _hear_ctrl_c():
    """A shell starts background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def plainly(number):
    signal.raise_signal(number)


def while_a_library_loads(number):
    try:
        signal.raise_signal(number)
    except KeyboardInterrupt as stop:
        raise ImportError("The extension failed to load.") from stop


def in_a_finaliser(number):
    class Dying:
        def __del__(self):
            signal.raise_signal(number)

    Dying()
    for _ in range(3000):
        time.sleep(0.01)


@pytest.mark.parametrize(("number", "status"), STATUSES)
@pytest.mark.parametrize("send", [plainly, while_a_library_loads, in_a_finaliser])
def test_a_signal_gives_one_line(run, monkeypatch, send, number, status):
    monkeypatch.setattr(evaluation, "evaluate", lambda *_, **__: send(number))
    assert run(*EVALUATE) == (status, "", "Stopped.\n")
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_lack_of_memory_gives_one_line(run, monkeypatch, library):
    module = np if library == "numpy" else pytest.importorskip("torch")
    monkeypatch.setattr(evaluation, "evaluate", lambda *_, **__: module.empty(1 << 58))
    status, output, errors = run(*EVALUATE)
    assert (status, output, errors.count("\n")) == (1, "", 1)
    assert errors.startswith("Error: Out of memory")


@pytest.mark.parametrize(
    ("second", "reached"), [(signal.SIGTERM, [True, "saved"]), (signal.SIGINT, [True])]
)
def test_only_a_second_ctrl_c_cuts_the_saving_short(second, reached):
    steps = []

    def work():
        with signals_held_back() as must_stop:
            signal.raise_signal(second)
            steps.append(must_stop())
            signal.raise_signal(second)
            steps.append("saved")

    with pytest.raises(KeyboardInterrupt):
        work()
    assert steps == reached


@pytest.mark.parametrize(("number", "status"), STATUSES)
def test_a_signal_during_the_first_imports_gives_one_line(tmp_path, number, status):
    (tmp_path / "gymnasium.py").write_text(f"import signal\nsignal.raise_signal({int(number)})")
    (tmp_path / "bin").mkdir()
    script = tmp_path / "bin" / "kortspil"
    script.write_text("from kortspil.cli.main import main\nmain()")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    for program in (["-m", "kortspil"], [script]):
        done = subprocess.run(
            [sys.executable, *program, *EVALUATE],
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (status, "Stopped.\n")


def test_importing_the_package_takes_over_no_signal():
    script = "import signal, kortspil; assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL"
    assert subprocess.run([sys.executable, "-c", script, "kortspil"]).returncode == 0
