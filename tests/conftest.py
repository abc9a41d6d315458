import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from kortspil.cli.main import main
from tests import processes
from tests.forks import shared_programs
from tests.install.installs import CHECKOUT

# Seeded, and patient with a first call that compiles.
settings.register_profile(
    "kortspil",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("kortspil")


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command line in this process, and returns its status, output and errors."""
    # Or the errors would depend on which test is the first to need a kernel.
    monkeypatch.setattr("kortspil.envs.jit.cache._announce_compiling", lambda: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def run_json(run):
    def run_json(*arguments):
        status, output, errors = run(*arguments, "--json", "--workers", 1)
        assert status == 0, errors
        return json.loads(output)

    return run_json


@pytest.fixture(scope="session")
def forked():
    """A folder with the programs `python` and `kortspil`, which start in a moment."""
    return shared_programs()


@pytest.fixture(scope="session")
def cases():
    """The folder of outside test cases."""
    if "KORTSPIL_CASES" not in os.environ:
        pytest.skip("KORTSPIL_CASES does not name the folder of outside cases")
    return Path(os.environ["KORTSPIL_CASES"])


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """The project's files as they are now, committed in a repository of their own."""
    folder = tmp_path_factory.mktemp("source")
    listing = processes.run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    )
    for name in filter(None, listing.stdout.split("\0")):
        if (CHECKOUT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=All"]):
        processes.run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(source, tmp_path_factory):
    """Built from the source distribution, so that a file missing there is missed here too."""
    folder = tmp_path_factory.mktemp("dist")
    processes.run(sys.executable, "-m", "build", "--outdir", folder, source, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built
