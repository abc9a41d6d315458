"""Sums up the games that people have played at the table."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from kortspil.envs.core.spec import TEAMS
from kortspil.errors import InputError
from kortspil.evaluation.env_config import env_config_for
from kortspil.evaluation.report import Report, Rows, Table
from kortspil.evaluation.stats import Estimate, mean_of
from kortspil.records.games import HUMAN, Header, Record, read_records, result_for
from kortspil.web.players import in_order_played, person

UNNAMED = "(unnamed)"
UNFINISHED = "unfinished"
_SHORT_HASH = 8


class Agent(NamedTuple):
    """Two are the same only if all of this is."""

    label: str
    written: str | None = None  # Records of version 1 have only the label.
    weights: str | None = None


class Game(NamedTuple):
    """A game from the person's side, and a row of `--games-csv`."""

    file: str
    started: str | None
    participant: str
    seed: int
    result: str
    moves: int
    hints: int
    seconds: float | None  # Up to the last move or hint.
    setting: str  # The rules and the opponents. Games are never pooled across these.
    partner: str
    weights: str | None
    undos: int
    series: str | None
    repeat: int | None  # How many games of its series came before.
    counted: bool  # Only a participant's first game on a deal is.

    @property
    def is_assisted(self) -> bool:
        return bool(self.hints or self.undos)


class Study(Report):
    def __init__(self, files: Iterable[Path]) -> None:
        found = [(record, file) for file in dict.fromkeys(files) for record in read_records(file)]
        files_of = {id(record): file for record, file in found}
        played = [record for record, _ in found if None in _players(record.header)]
        records = in_order_played(played)
        if not records:
            raise InputError("None of these records is of a game that a person played.")
        self.games = list(_games(records, files_of))
        left_out = {
            "Games that no person played ({}) are left out.": len(found) - len(played),
            "Copies of games ({}) are left out, and the fullest of each is kept.": (
                len(played) - len(records)
            ),
            "Games on a deal that the participant had met before ({}) are left out.": (
                sum(not game.counted for game in self.games)
            ),
        }
        self.notes = [note.format(count) for note, count in left_out.items() if count]

    def title(self) -> str:
        count, people = sum(game.counted for game in self.games), _participants(self.games)
        return f"{count:,} game{'s' * (count != 1)} by {people} participant{'s' * (people != 1)}"

    def table(self) -> Table:
        return [row for _, tables in self._tables() for table in tables for row in table]

    def sections(self) -> list[Table | str]:
        sections: list[Table | str] = []
        for heading, tables in self._tables():
            sections += [heading, *map(_for_reading, tables)]
        return sections

    def to_json(self) -> dict[str, Any]:
        heading, *rows = self.rows()
        tallies = [dict(zip(heading, row, strict=True)) for row in rows]
        return {"tallies": tallies, "notes": self.notes}

    def game_rows(self) -> Rows:
        return [Game._fields, *self.games]

    def _tables(self) -> Iterator[tuple[str, list[Table]]]:
        """Those of each setting under a heading, and apart from them those with hints or undos."""
        counted = (game for game in self.games if game.counted)
        for (setting, is_assisted), games in _grouped(counted, "setting", "is_assisted"):
            partners = _grouped((game for game in games if game.partner), "partner")
            repeats = _grouped((game for game in games if game.series), "partner", "repeat")
            groups = {
                "all": [("(all)", games)] if not partners and _participants(games) > 1 else [],
                "partner": partners,
                "participant": _grouped(games, "participant"),
            }
            if any(game.repeat for game in games):
                groups["repeat"] = [(f"{name}, game {n + 1}", own) for (name, n), own in repeats]
            tables = [[_tally(by, *group) for group in own] for by, own in groups.items() if own]
            yield setting + ", with hints or undos" * is_assisted, tables


def record_files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no records: their names end in .jsonl.")
    return files


def _tally(by: str, name: str, games: list[Game]) -> dict[str, Any]:
    results = Counter(game.result for game in games)
    finished = [game for game in games if game.result != UNFINISHED]
    return {
        "setting": games[0].setting,
        "by": by,
        "name": name,
        "weights": None if by == "participant" else games[0].weights,
        "games": len(finished),
        "wins": results["won"],
        "win_rate": _rate(finished, "won") if finished else None,
        "unfinished": results[UNFINISHED],
        "hints": sum(game.hints for game in games),
        "undos": sum(game.undos for game in games),
        "assisted": games[0].is_assisted,
        "truncated": results["truncated"],
        "participants": _participants(games),
        "unfinished_lost": _rate(games, "won"),
        "unfinished_won": _rate(games, "won", UNFINISHED),
    }


def _rate(games: list[Game], *results: str) -> Estimate:
    """One person's games resemble each other, which widens an interval over several people."""
    return mean_of([game.result in results for game in games], [g.participant for g in games])


def _for_reading(table: Table) -> Table:
    """People tend to give up games that they are losing, so no rate leaves those out."""
    rates = {"win_rate": "win_rate"}
    if any(row["unfinished"] for row in table):
        rates = {"Rate if those are lost": "unfinished_lost", "If won": "unfinished_won"}
    counts = "games", "wins", "truncated", "unfinished"
    columns = {table[0]["by"]: "name"} | {key: key for key in counts} | rates
    if table[0]["assisted"]:
        columns |= {"hints": "hints", "undos": "undos"}
    return [{heading: row[key] for heading, key in columns.items()} for row in table]


def _games(records: list[Record], files: dict[int, Path]) -> Iterator[Game]:
    """A participant goes by the first spelling of their name."""
    names = _distinct_names({agent for each in records for agent in _players(each.header) if agent})
    spellings: dict[str, str] = {}
    met: set[Hashable] = set()
    for record in records:
        header, players = record.header, _players(record.header)
        seat, who = players.index(None), person(header.participant)
        others = [each or Agent(HUMAN) for each in players[seat + 1 :] + players[:seat]]
        partner = others[1] if others else None
        opponents = " and ".join(dict.fromkeys(names.get(each, HUMAN) for each in others[::TEAMS]))
        times = (*record.times, *(hint.time for hint in record.hints))
        deal = who, _deal_of(header)
        yield Game(
            file=str(files[id(record)]),
            started=header.started,
            participant=spellings.setdefault(who, (header.participant or UNNAMED).strip()),
            seed=header.seed,
            result=result_for(seat, record.result) or UNFINISHED,
            moves=len(record.actions),
            hints=len(record.hints),
            seconds=max((each for each in times if each is not None), default=None),
            setting=_rules_of(header) + f", against {opponents}" * bool(opponents),
            partner=names.get(partner, HUMAN) if partner else "",
            weights=partner.weights if partner else None,
            undos=record.undos,
            series=header.series,
            repeat=(header.repeat or 0) if header.series else None,
            counted=deal not in met,
        )
        met.add(deal)


def _deal_of(header: Header) -> Hashable:
    """Equal for the same cards. A first position of Partners also depends on the rules."""
    if header.game == "partners" and header.position is None:
        return header.stream, header.seed, header.deal
    return json.dumps(header.start().position(0))


def _players(header: Header) -> list[Agent | None]:
    """By seat, with `None` for a person."""
    if header.players is None:
        has_people = not header.is_of_evaluation
        return [None if label == HUMAN and has_people else Agent(label) for label in header.agents]
    seats = zip(header.agents, header.players, strict=True)
    return [Agent(label, each.agent, each.weights) if each else None for label, each in seats]


def _rules_of(header: Header) -> str:
    settings = {key: value for key, value in header.spec.arguments.items() if key != "on_illegal"}
    settings |= header.model_dump(include={"max_episode_steps"}, exclude_none=True)
    return str(env_config_for(header.env, settings, []))


def _distinct_names(agents: set[Agent]) -> dict[Agent, str]:
    """Labels, with more where one label has stood for several agents."""
    labels = Counter(agent.label for agent in agents)

    def name(agent: Agent) -> str:
        if labels[agent.label] == 1 or agent.written is None:
            return agent.label
        details = [agent.written, *([agent.weights[:_SHORT_HASH]] if agent.weights else [])]
        return f"{agent.label} ({', '.join(details)})"

    return {agent: name(agent) for agent in agents}


def _participants(games: list[Game]) -> int:
    return len({game.participant for game in games})


def _grouped(games: Iterable[Game], *fields: str) -> list[tuple[Any, list[Game]]]:
    key = attrgetter(*fields)
    return [(value, list(group)) for value, group in groupby(sorted(games, key=key), key)]
