"""A study with people: its records, and their summary."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from kortspil.agents.model import shipped_model
from kortspil.evaluation import evaluate, read_records
from kortspil.evaluation.stats import wilson
from kortspil.records.games import Identity
from tests.web.sessions import GREEDY, new_session, only_record, play

SAMPLES = Path(__file__).parents[1] / "samples"


def post(client, command, **more):
    version = client.get("/version").json()["version"]
    return client.post(f"/api/{command}", json={"version": version, **more})


def move(client):
    state = client.get("/api/state").json()
    if state["waits_for_agent"]:
        return post(client, "advance").json()
    return post(client, "move", action=state["choices"][0]["action"]).json()


def test_partners_take_turns_under_neutral_names_that_the_records_explain(opened, tmp_path):
    partners = "value", "pal=heuristic,style=balanced", "random"
    options = [word for each in partners for word in ("--partner", each)]
    options += ["--opponents", "greedy", "--hint", "none", "--participant", "P7"]
    options += ["--set", "max_episode_steps=1"]
    client, met = opened("play", "partners", *options), []
    for _ in range(6):
        state = move(client)
        sent = json.dumps(state | {"about": state["about"].partition("Recorded")[0]})
        assert not any(name in sent for name in ("value", "pal", "heuristic", "random"))
        (record,) = read_records(tmp_path / state["about"].partition("Recorded in ")[2])
        person, _, partner, _ = record.header.players
        assert (record.header.participant, person, record.header.adviser) == ("P7", None, None)
        assert state["players"][2] == ["Yellow", partner.shown]
        met.append((partner.shown, record.header.agents[2], partner.agent, partner.weights))
        post(client, "deal")
    assert [shown for shown, *_ in met[:3]] == ["Partner A", "Partner B", "Partner C"]
    rounds = [tuple(met[first : first + 3]) for first in range(0, len(met), 3)]
    assert all(set(each) == set(met) for each in rounds)
    assert {each[1:] for each in met} == {
        ("value", "value", shipped_model("partners-value").digest),
        ("pal", partners[1], None),
        ("random", "random", None),
    }
    assert not state["has_hints"]
    assert post(client, "hint").json() == {"error": "There are no hints at this table."}


def test_every_move_and_hint_has_its_time(tmp_path, monkeypatch):
    now = [100.0]
    monkeypatch.setattr("kortspil.web.session.monotonic", lambda: now[0])
    session = new_session(tmp_path, "Klondike-v0", seed=12, hint="value")
    now[0] += 60  # Nobody has looked yet.
    for deed in (session.state, session.hint, "draw", "draw", session.hint, session.undo, "draw"):
        deed() if callable(deed) else play(session, deed)
        now[0] += 1.5
    record = only_record(tmp_path)
    assert record.times == (3.0, 9.0)
    assert record.hints == ((0, "draw", 1.5), (None, "draw", 6.0))
    assert record.header.adviser.weights == shipped_model("klondike-value").digest


@pytest.mark.parametrize("what", ["file", "folder"])
def test_a_record_that_is_moved_in_mid_game_loses_nothing_and_counts_once(what, tmp_path, run):
    folder = tmp_path / "records"
    session = new_session(folder, "Klondike-v0", seed=12, max_episode_steps=3)
    play(session, "draw")
    session.hint()
    (tmp_path / "kept").mkdir()
    shutil.move(folder if what == "folder" else next(folder.iterdir()), tmp_path / "kept")
    play(session, "draw", "draw")
    record = only_record(folder)
    assert (len(record.actions), len(record.hints), record.result) == (3, 1, "truncated")
    summary = json.loads(run("study", tmp_path, "--json")[1])
    assert [(each["games"], each["unfinished"]) for each in summary["tallies"]] == [(1, 0)]
    assert "Copies of games (1)" in summary["notes"][0]


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    """Records of Partners by result, each of another deal."""
    file = tmp_path_factory.mktemp("endings") / "games.jsonl"
    evaluate("PartnersShortSeat-v0", "greedy", games=60, record=file)
    games = list(read_records(file))[::2]
    found = {result: [g for g in games[4:] if g.result == result] for result in ("won", "lost")}
    return found | {
        None: [replace(game, actions=(), result=None) for game in games[:2]],
        "truncated": [replace(g, actions=g.actions[:1], result="truncated") for g in games[2:4]],
    }


def write_games(file, games):
    """Each is a participant, the partner's weights and a record, with any more of a header."""
    with file.open("w") as text:
        for number, (participant, weights, record, *more) in enumerate(games):
            opponent = Identity(shown="greedy", agent="greedy")
            partner = Identity(shown="Partner A", agent="runs/a", weights=weights)
            study = {
                "agents": ["human", "greedy", "pal", "greedy"],
                "players": [None, opponent, partner, opponent],
                "participant": participant,
                "started": f"2026-01-01T10:00:{number:02}",
            } | dict(*more)
            text.write(replace(record, header=record.header.model_copy(update=study)).text())


def summary_of(run, *paths):
    return json.loads(run("study", *paths, "--json")[1])


def test_a_folder_is_summed_up_by_partner_and_by_participant(endings, tmp_path, run):
    ann = [("ann", "aa", game) for game in endings["won"][:4]]
    ann += [("ann", "bb", endings["truncated"][0]), ("ann", "bb", endings[None][0])]
    write_games(tmp_path / "one.jsonl", ann + [("=bo", "aa", g) for g in endings["lost"][:4]])
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "agents.jsonl").write_text(endings["won"][0].text())
    table, games = tmp_path / "study.csv", tmp_path / "games.csv"
    status, printed, _ = run("study", tmp_path, "--csv", table, "--games-csv", games)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    columns = "by", "name", "games", "wins", "truncated", "unfinished"
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("partner", "pal (runs/a, aa)", "8", "4", "0", "0"),
        ("partner", "pal (runs/a, bb)", "1", "0", "1", "1"),
        ("participant", "'=bo", "4", "0", "0", "0"),
        ("participant", "ann", "5", "4", "1", "1"),
    ]
    for prefix, wins, count in (("", 4, 5), ("unfinished_lost_", 4, 6), ("unfinished_won_", 5, 6)):
        ends = [float(rows[3][prefix + end]) for end in ("low", "high")]
        assert ends == pytest.approx(wilson(wins, count).interval, abs=0.03)
    assert float(rows[0]["high"]) - float(rows[0]["low"]) > 0.8  # Two people, who differ.
    assert status == 0
    for words in ("against greedy", "66.7%", "83.3%", "Truncated", "no person played (1)"):
        assert words in printed
    assert "80.0%" not in printed  # The rate that leaves the unfinished game out.
    results = [row["result"] for row in csv.DictReader(games.read_text().splitlines())]
    assert results == ["won"] * 4 + ["truncated", "unfinished"] + ["lost"] * 4


def test_only_a_participants_first_game_on_a_deal_counts(endings, tmp_path, run):
    won = endings["won"][0]
    given_up = replace(won, actions=won.actions[:9], result=None)
    games = [("P01", "aa", given_up), ("p01 ", "bb", won), ("P01", "aa", won), ("P02", "aa", won)]
    write_games(tmp_path / "games.jsonl", games)
    summary = summary_of(run, tmp_path)
    assert [(t["name"], t["wins"], t["unfinished"]) for t in summary["tallies"][1:]] == [
        ("P01", 0, 1),
        ("P02", 1, 0),
    ]
    assert "had met before (2)" in summary["notes"][0]


def test_a_deal_that_was_met_under_other_rules_does_not_count_again(tmp_path, run):
    for settings in ({}, {"signs": 2}, {"exchange": "none"}):
        new_session(tmp_path, "partners", *GREEDY, seed=5, **settings).deal(None)
    assert "had met before (2)" in summary_of(run, tmp_path)["notes"][0]


def test_the_columns_keep_their_meaning_if_no_game_was_finished(endings, tmp_path, run):
    write_games(tmp_path / "games.jsonl", [("ann", "aa", endings[None][0])])
    tally = summary_of(run, tmp_path)["tallies"][0]
    assert (tally["win_rate"], tally["low"], tally["high"]) == (None, None, None)
    assert tally["unfinished_lost_high"] == pytest.approx(wilson(0, 1).interval[1])


def test_games_with_hints_or_undos_are_kept_apart(tmp_path, run):
    for seed, (name, deed) in enumerate([("a", "state"), ("a", "hint"), ("b", "undo")]):
        options = {"seed": seed, "participant": name, "max_episode_steps": 2}
        session = new_session(tmp_path, "Klondike-v0", **options)
        play(session, "draw")
        getattr(session, deed)()
    columns = "assisted", "name", "unfinished", "hints", "undos"
    assert [tuple(map(t.get, columns)) for t in summary_of(run, tmp_path)["tallies"]] == [
        (False, "a", 1, 0, 0),
        (True, "(all)", 2, 1, 1),
        (True, "a", 1, 1, 0),
        (True, "b", 1, 0, 1),
    ]


def test_the_games_of_a_series_are_summed_up_by_their_place_in_it(endings, tmp_path, run):
    games = [
        (name, "aa", endings[result][0], {"series": name, "repeat": repeat})
        for name in "ab"
        for repeat, result in ((None, "lost"), (1, "won"))
    ]
    write_games(tmp_path / "games.jsonl", games)
    tallies = summary_of(run, tmp_path)["tallies"]
    assert [(t["name"], t["games"], t["wins"]) for t in tallies if t["by"] == "repeat"] == [
        ("pal, game 1", 2, 0),
        ("pal, game 2", 2, 2),
    ]


def test_games_under_different_limits_on_their_moves_are_not_pooled(tmp_path, run):
    for seed, limit in enumerate([1, 2000]):
        play(new_session(tmp_path, "Klondike-v0", seed=seed, max_episode_steps=limit), "draw")
    tallies = summary_of(run, tmp_path)["tallies"]
    assert [(each["setting"], each["truncated"]) for each in tallies] == [
        ("Klondike-v0", 0),
        ("Klondike-v0 with max_episode_steps=1", 1),
    ]


def test_records_of_both_versions_are_summed_up_and_rules_are_not_pooled(tmp_path, run):
    released = json.loads((SAMPLES / "record-v1.jsonl").read_text().splitlines()[0])
    header = released | {"agents": ["human"], "stream": "training"}
    (tmp_path / "old.jsonl").write_text(json.dumps(header))
    _, printed, _ = run("study", tmp_path, SAMPLES / "record-v2.jsonl", "--json")
    tallies = json.loads(printed)["tallies"]
    assert [(each["name"], each["games"], each["hints"]) for each in tallies] == [
        ("(unnamed)", 0, 0),
        ("greedy", 0, 1),
        ("P1", 0, 1),
    ]
    assert tallies[1]["setting"] == "PartnersSeat-v0 with signs=1, against heuristic"
