import re
import sys

import pytest

from tests.install.installs import CHECKOUT, run


@pytest.mark.slow
def test_a_small_run_measures_both_learners_and_claims_no_target_that_was_missed():
    command = [sys.executable, "-m", "benchmarks.training", "--seeds", 1, "--scale", 0.001]
    output = run(*command, cwd=CHECKOUT).stdout
    assert re.search(r"each second \| [\d,]+ \| [\d,]+ \| [\d.]+× \| 2× \|$", output, re.MULTILINE)
    assert re.search(r"Each seed's \| (over )?[\d.]+ s \| (over )?[\d.]+ s \|", output)
    assert ("| ? |" in output) == ("Each seed's | over" in output)
    assert re.search(r"^\| 8,192 \| \d+ s \| 4 \| .* \| 90% \|$", output, re.MULTILINE)
