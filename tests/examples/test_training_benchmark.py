import re

import pytest

from tests.install.installs import CHECKOUT
from tests.processes import run

pytest.importorskip("pyspiel", reason="The bench extra is not installed.")


@pytest.mark.slow
def test_a_small_run_fills_every_table_and_claims_no_target_that_was_missed(forked):
    options = ["--seeds", 1, "--scale", 0.001, "--release", CHECKOUT]
    output = run(forked / "python", "-m", "benchmarks.training", *options, cwd=CHECKOUT).stdout
    ratios = re.findall(r"^\| `(partners-\S+)` \| [\d,]+ \| [\d,]+ \| [\d.]+× \|", output, re.M)
    assert ratios == ["partners-mappo", "partners-signs-memory"] * 2
    [median] = re.findall(r"^\| Median .*", output, re.M)
    assert ("| ? |" in median) == ("not reached" in median)
    assert output.count("| identical |") == 5
    assert len(re.findall(r"-raw` \| (no GPU|[\d,]+ on )", output)) == 2
