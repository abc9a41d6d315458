import re

import pytest

from tests.install.installs import CHECKOUT
from tests.processes import run

pytest.importorskip("pyspiel", reason="The bench extra is not installed.")


def test_a_small_run_fills_every_table(forked):
    command = [forked / "python", "-m", "benchmarks", "--scale", 0.002, "--no-cold"]
    output = run(*command, cwd=CHECKOUT).stdout
    rows = {row.split(" | ")[0]: row for row in re.findall(r"^\| (.*) \|$", output, re.MULTILINE)}
    ratios = re.findall(r"\| [\d,]+ \| ([\d.]+)× \| ([\d.]+)× to ([\d.]+)× \|$", output, re.M)
    assert [float(low) <= float(mid) <= float(high) for mid, low, high in ratios] == [True] * 11
    assert rows["OpenSpiel's `hanabi`, in place"].endswith("| 1.0× | 1.0× to 1.0×")
    assert rows.keys() >= {"`partners_v0.vector_env`, 1,024 games", "1", "64"}
    assert output.count("| identical |") == 5
    assert "DIFFERENT" not in output
    sizes = re.findall(r"([\d,]+) bytes", output)
    assert [int(size.replace(",", "")) <= 2000 for size in sizes] == [True, True]
