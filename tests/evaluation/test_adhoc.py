import csv
import hashlib
import json
import shutil
from functools import cache

import numpy as np
import pytest
import yaml
from PIL import Image

import kortspil
from kortspil import agents
from kortspil.agents.model import SHIPPED
from kortspil.errors import InputError
from kortspil.evaluation.adhoc_plot import adhoc_plot
from kortspil.evaluation.suites import SUITES

SIGNS_SEAT = "PartnersSignsSeat-v0"
TESTED = ["plain", "slips", "places", "groups", "decoder"]

OUTSIDE = """
class Mine:
    def act(self, observation, mask):
        return int(mask.argmax())
"""


@cache
def on_signs():
    return kortspil.adhoc(["heuristic", "d=decoder"], games=200)


def beside(agent, partner, seed):
    return kortspil.evaluate(
        SIGNS_SEAT, agent, partner=partner, opponent="heuristic", games=40, repeats=4, seed=seed
    )


def run_folder(path, **config):
    path.mkdir()
    shutil.copy(SHIPPED / "partners-ppo.safetensors", path / "best.safetensors")
    (path / "run.json").write_text("{}")
    (path / "config.yaml").write_text(yaml.safe_dump(config))
    return path


def notes_on(agent, suite="standard-v0"):
    return " ".join(SUITES[suite].notes_on(agents.resolve(agent)))


def digest_of(*facts):
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def games_of(evaluations):
    return [each.per_game.tolist() for each in evaluations]


def terms_of(result):
    return result.id, result.limit, result.stream, result.repeats, result.opponent


# If one of the next three fails, a suite has changed: undo that, or give it a new version.


def test_signs_v0_is_frozen():
    agent = on_signs().agents[1]
    ceilings = [round(each.ceiling, 6) for one in agent.by_partner for each in one.by_repeat]
    silent = [round(each.silent_win_rate, 6) for each in (*agent.by_partner, *agent.robustness)]
    facts = terms_of(on_signs()), games_of(agent.evaluations), ceilings, silent
    assert digest_of(*facts) == "2dab950c6d9c4dd3"


def test_standard_v0_is_frozen():
    result = kortspil.adhoc("heuristic", suite="standard-v0", games=48)
    weights = [agents.read_model(file).digest for file in sorted(SHIPPED.glob("standard-v0-*"))]
    facts = terms_of(result), games_of(result.agents[0].evaluations), weights
    assert digest_of(*facts) == "0f4c4e68566767a6"


@pytest.mark.parametrize(
    ("suite", "digest"), [("signs-v0", "e44771d6324cc7ff"), ("standard-v0", "deff7e21ee41fe20")]
)
def test_a_training_population_is_frozen(suite, digest):
    result = kortspil.evaluate(SUITES[suite].env_id, f"{suite}-train", games=64, batch=32)
    assert digest_of(games_of([result])) == digest


def test_the_headline_is_the_mean_over_the_test_partners_alone():
    first, second = on_signs().agents
    assert [each.partner for each in second.by_partner] == TESTED
    assert [each.partner for each in second.robustness] == ["silent", "babbling"]
    assert (second.agent, second.games, second.notes) == ("d", 200, [])
    for figure in ("win_rate", "lift", "ceiling"):
        for parts in (second.by_partner, second.by_repeat):
            mean = np.mean([getattr(each, figure) for each in parts])
            assert getattr(second, figure) == pytest.approx(mean)
    assert first.difference is None
    assert second.difference == pytest.approx(second.win_rate - first.win_rate)


def test_the_report_is_a_table_of_rows_and_a_picture():
    heading, *rows = on_signs().rows()
    assert len(rows) == 2 * (1 + 5 + 2) * (1 + 4)
    by_name = {tuple(row[:4]): dict(zip(heading, row, strict=True)) for row in rows}
    last, row = on_signs().agents[1].by_partner[0].by_repeat[3], by_name["d", "test", "plain", 3]
    assert (row["games"], row["lift"], row["ceiling_high"]) == (
        10,
        last.lift,
        last.ceiling_interval[1],
    )
    assert adhoc_plot(on_signs()).startswith(b"\x89PNG")


def test_evaluate_gives_a_partners_figures_again():
    slips = on_signs().agents[1].by_partner[1]
    heard = beside("decoder", slips.written, slips.seed)
    silent = beside("decoder", "signs-v0-test,kind=silent", slips.seed)
    told = beside(
        "signs-v0-test,kind=plain,dialect=0,style=balanced",
        f"{slips.written},dialect=0",
        slips.seed,
    )
    assert (slips.win_rate, *slips.interval) == pytest.approx((heard.win_rate, *heard.interval))
    assert [each.win_rate for each in slips.by_repeat] == [
        each.win_rate for each in heard.by_repeat
    ]
    assert slips.lift == pytest.approx(heard.win_rate - silent.win_rate)
    assert slips.ceiling == pytest.approx(told.win_rate - silent.win_rate)
    assert heard.per_game.tolist() != silent.per_game.tolist()


def test_an_agent_that_ignores_signs_has_no_lift_with_any_partner():
    agent = on_signs().agents[0]
    partners = [*agent.by_partner, *agent.robustness]
    assert {each.lift for partner in partners for each in partner.by_repeat} == {0}


@pytest.mark.slow
def test_a_class_in_an_outside_file_gets_its_report_from_one_command(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "adhoc_outsider.py").write_text(OUTSIDE)
    label, out = "@mine $\\oops$", tmp_path / "out"
    agent = f"{label}={tmp_path}/adhoc_outsider.py:Mine"
    status, output, _ = run("adhoc", agent, "--games", 1, "--workers", 1, "--out", out)
    assert status == 0
    assert all(text in output for text in (label, "Lift", "places (held out)", "in game 4"))
    result = json.loads((out / "adhoc.json").read_text())
    (own,) = result["agents"]
    assert (result["suite"], own["agent"], own["lift"]) == ("signs-v0", label, 0)
    assert {"win_rate", "interval", "lift_interval", "by_partner", "by_repeat", "notes"} < {*own}
    rows = list(csv.DictReader((out / "adhoc.csv").read_text().splitlines()))
    assert len(rows) == (1 + 5 + 2) * (1 + 4)
    assert (rows[0]["agent"], float(rows[0]["win_rate"])) == (f"'{label}", own["win_rate"])
    with Image.open(out / "adhoc.png") as picture:
        assert len(picture.getcolors(10**6)) > 10


@pytest.mark.slow
def test_the_boxed_rules_have_no_lift_and_no_folder_stands_in_for_a_partner(
    run_json, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run_folder(tmp_path / "standard-v0-test")
    result = run_json("adhoc", "greedy", "--suite", "standard-v0", "--games", 24, "--out", "out")
    (agent,) = result["agents"]
    assert (result["id"], result["games"], len(agent["by_repeat"])) == ("PartnersSeat-v0", 24, 1)
    assert len(agent["by_partner"]) == 12
    assert not {"lift", "lift_interval", "ceiling"} & {*agent, *agent["by_partner"][0]}


@pytest.mark.parametrize(
    ("suite", "config", "met"),
    [
        ("standard-v0", {"partner": ["standard-v0-train", "self"], "opponents": "heuristic"}, None),
        ("standard-v0", {"partner": ["greedy", "r=heuristic,style=runner"]}, "runner"),
        ("standard-v0", {"opponents": ["standard-v0-test,kind=hunter"]}, "hunter"),
        ("standard-v0", {"evaluation": {"partner": "standard-v0-test"}}, "cautious, aggressive"),
        ("standard-v0", {"partner": str(SHIPPED / "standard-v0-stingy.safetensors")}, "stingy"),
        ("standard-v0", {"init": "ppo"}, None),
        ("signs-v0", {"partner": ["signs-v0-train", "signaller,dialect=3"]}, None),
        ("signs-v0", {"partner": "decoder"}, "decoder"),
        ("signs-v0", {"partner": "signs-v0-test"}, "places, groups, decoder"),
    ],
)
def test_a_run_that_met_test_partners_is_noted(suite, config, met, tmp_path):
    first = run_folder(tmp_path / "first", **config)
    second = run_folder(tmp_path / "second", init=str(first))
    for agent in (first, first / "best.safetensors", f"ppo,model={first}", second):
        note = notes_on(agent, suite)
        assert f"met test partners of {suite} in training: {met}" in note if met else not note


@pytest.mark.slow
def test_the_note_is_part_of_the_result(tmp_path):
    folder = run_folder(tmp_path / "run", partner="heuristic,style=blocker")
    result = kortspil.adhoc(folder, suite="standard-v0", games=1)
    assert "in training: blocker." in result.agents[0].notes[0]


def test_a_trail_that_ends_early_is_noted(tmp_path):
    moved = shutil.copy(SHIPPED / "partners-ppo.safetensors", tmp_path)
    orphan = run_folder(tmp_path / "orphan", init=str(tmp_path / "gone"))
    circle = run_folder(tmp_path / "circle", init=str(tmp_path / "circle"))
    damaged = run_folder(tmp_path / "damaged")
    (damaged / "config.yaml").write_text("[")
    for agent in (moved, agents.read_model(moved), orphan, circle, damaged):
        assert "is not known which partners" in notes_on(agent)
    assert notes_on("ppo") == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agents": "heuristic", "suite": "signs"}, "signs-v0"),
        ({"agents": "heuristic", "games": 0}, "games"),
        ({"agents": []}, "at least one"),
        ({"agents": SHIPPED / "klondike-ppo.safetensors"}, "cannot play partners"),
    ],
)
def test_what_cannot_be_measured_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        kortspil.adhoc(**arguments)
