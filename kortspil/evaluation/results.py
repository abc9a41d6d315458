"""What one line-up of agents achieved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kortspil import __version__
from kortspil.envs.arrays import Array
from kortspil.envs.outcomes import LOST, TRUNCATED, WON
from kortspil.evaluation.behaviour import describe, total
from kortspil.evaluation.deals import Deals
from kortspil.evaluation.entrants import notes_on
from kortspil.evaluation.hindsight import Hindsight
from kortspil.evaluation.intervals import RATES, Estimate, Interval, bounded_mean, wilson
from kortspil.evaluation.match import MOST_FAULTS, Match, Played
from kortspil.evaluation.records import RESULTS
from kortspil.evaluation.tables import Rows, json_ready


@dataclass(frozen=True)
class Origin:
    """What reproduces a result, besides its agents."""

    version: str
    id: str
    arguments: dict[str, Any]
    team_arguments: dict[str, dict[str, Any]] | None
    limit: int | None
    stream: str
    seed: int
    first_deal: int
    deal_file: str | None
    batch: int
    environment: str  # The id and the changes to it, in words.

    def to_json(self) -> dict[str, Any]:
        return dict(json_ready(self))


@dataclass(frozen=True)
class Evaluation(Origin):
    """The fields of `kortspil evaluate --json`, and each game's result in `per_game`."""

    agents: dict[str, str]  # By role, as written.
    games: int
    wins: int
    losses: int
    truncated: int
    win_rate: float
    interval: Interval
    mean_length: float
    illegal_moves: int
    opponent_illegal_moves: int
    faults: list[str]
    seconds_per_game: float
    behaviour: dict[str, Any] | None  # In Partners.
    hindsight: Hindsight | None  # In Klondike, if the solver was asked.
    notes: list[str]
    per_game: Array = field(repr=False, compare=False, metadata={"json": False})

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.win_rate, self.interval)

    def scores(self, truncated: float = 0.0) -> Array:
        """For each deal, the share of its games that were won: the samples behind an interval."""
        return _scores(self.per_game, truncated)

    def rows(self) -> Rows:
        """A heading, and a row for each game."""
        yield ["game", "seed", "deal", "seat", "won", "result", "moves", "illegal_moves"]
        for number, game in enumerate(self.per_game):
            deal, seat, outcome, moves, illegal, _ = game.item()
            won = int(outcome == WON)
            yield [number, self.seed, deal, seat, won, RESULTS[outcome], moves, illegal]


def origin_of(match: Match, deals: Deals) -> dict[str, Any]:
    """The fields of an `Origin`."""
    conditions = match.conditions
    return {
        "version": __version__,
        **conditions.to_json(),
        "stream": deals.stream.name.lower(),
        "seed": deals.seed,
        "first_deal": deals.numbers.start,
        "deal_file": deals.file,
        "batch": deals.batch,
        "environment": str(conditions),
    }


def summarise(match: Match, deals: Deals, parts: Sequence[Played]) -> Evaluation:
    games = np.concatenate([part.games for part in parts])
    wins, losses, truncated = (int((games["outcome"] == n).sum()) for n in (WON, LOST, TRUNCATED))
    paired = match.conditions.sides > 1
    estimate = bounded_mean(_scores(games), RATES) if paired else wilson(wins, len(games))
    roles = match.roles()
    agents = {"agent": match.agent.written}
    if match.opponent:
        agents |= {"partner": roles[2][0].written, "opponent": match.opponent.written}
    notes = (note for agent, team in roles for note in notes_on(agent, match.conditions, team))
    tallies = [part.tallies for part in parts if part.tallies is not None]
    reviews = {deal: review for part in parts for deal, review in part.reviews.items()}
    return Evaluation(
        **origin_of(match, deals),
        agents=agents,
        games=len(games),
        wins=wins,
        losses=losses,
        truncated=truncated,
        win_rate=wins / len(games),
        interval=estimate.interval,
        mean_length=float(games["moves"].mean()),
        illegal_moves=int(games["illegal_moves"].sum()),
        opponent_illegal_moves=int(games["opponent_illegal_moves"].sum()),
        faults=[fault for part in parts for fault in part.faults][:MOST_FAULTS],
        seconds_per_game=sum(part.seconds for part in parts) / len(games),
        behaviour=describe(total(tallies)) if tallies else None,
        hindsight=Hindsight.of(reviews) if reviews else None,
        notes=list(dict.fromkeys(notes)),
        per_game=games,
    )


def remarks(evaluations: Sequence[Evaluation]) -> list[str]:
    """What a reader of a summary of these must not miss."""
    found = [note for each in evaluations for note in each.notes]
    if illegal := sum(each.illegal_moves + each.opponent_illegal_moves for each in evaluations):
        example = next(fault for each in evaluations for fault in each.faults)
        found.append(f"Illegal moves: {illegal:,}. {example}")
    if truncated := sum(each.truncated for each in evaluations):
        found.append(f"Games that were cut short, with no winner: {truncated:,}.")
    return list(dict.fromkeys(found))


def _scores(games: Array, truncated: float = 0.0) -> Array:
    outcomes = games["outcome"].reshape(-1, games["seat"].max() + 1)
    scores: Array = ((outcomes == WON) + truncated * (outcomes == TRUNCATED)).mean(1)
    return scores
