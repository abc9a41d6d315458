"""`PartnersSeat-v0`: one seat of Partners, with agents in the other three."""

import os
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kortspil.agents.arena import CALLER, Arena
from kortspil.agents.loading import load_player
from kortspil.agents.naming import parse_agent
from kortspil.agents.protocol import Player
from kortspil.envs.arrays import Array, Ints
from kortspil.envs.chance import derive_each
from kortspil.envs.episodes import Episodes
from kortspil.envs.games import Games
from kortspil.envs.outcomes import LIVE, TEAMS
from kortspil.envs.partners.board import SEATS
from kortspil.envs.partners.games import PartnersSpec
from kortspil.envs.single import SingleEnv
from kortspil.envs.start import Start
from kortspil.envs.vector import GamesVectorEnv, split_vector_arguments
from kortspil.errors import InputError, unknown
from kortspil.settings import Settings

# Counters under a deal's key, clear of those that deal cards.
_SEAT_DRAW, _PARTNER_DRAW, _OPPONENTS_DRAW = -1, -2, -3
_MOST_REDEALS = 1000


class Company(Settings):
    """The arguments that the seat environment adds to the rules."""

    partner: Any = "greedy"
    opponents: Any = "greedy"
    seat: Annotated[int, Field(ge=0, lt=SEATS)] | None = None
    trust: bool = False


class SeatEpisodes(Episodes):
    """Draws the learner's seat, partner and opponents for each game, and lets those act."""

    def __init__(self, games: Games, company: Company) -> None:
        super().__init__(games)
        self._seat_pool = np.arange(SEATS) if company.seat is None else np.array([company.seat])
        self._trust = company.trust
        self._agents: list[Any] = []
        self._partner_pool = self._enrol("partner", company.partner)
        self._opponent_pool = self._enrol("opponents", company.opponents)
        self.arena = Arena(games, self._load_players(), [_label(each) for each in self._agents])
        self._labels = np.array(self.arena.labels, object)
        self.seats = np.zeros(games.size, np.int64)
        self._partners = np.zeros(games.size, np.int64)
        self._opponents = np.zeros(games.size, np.int64)

    def start(self, start: Start) -> None:
        before = self.games.states.copy(), self.games.ledger.copy(), self.games.masks.copy()
        self.games.start(*start)
        if len(start.rows) == self.games.size and not start.games.any():
            self._renew_players()
        over = self._take_seats(start.rows)
        if len(over) and start.position is not None:
            self.games.states[:], self.games.ledger[:], self.games.masks[:] = before
            self._take_seats(start.rows)
            raise InputError("From this position the game ends before the learner's seat decides.")
        if len(over):
            self.start_next(over)

    def start_next(self, rows: Ints) -> None:
        # With few deals allowed, a game can end before the learner has had anything to decide.
        for _ in range(_MOST_REDEALS):
            self.games.start_next(rows)
            if not len(rows := self._take_seats(rows)):
                return
        raise InputError("Under these rules the games end before the learner's seat decides.")

    def play(self, rows: Ints, actions: Ints) -> None:
        ledger = self.games.ledger
        self.arena.step(rows, actions)
        illegal = ledger["illegal"].copy()
        self.arena.play(rows)
        ledger["illegal"] = illegal
        # The last observation must be the learner's, whoever ended the game.
        np.copyto(ledger["turn"], self.seats, "unsafe", ledger["outcome"] != LIVE)

    def details(self) -> dict[str, Array]:
        return {
            "seat": self.seats.copy(),
            "partner": self._labels[self._partners],
            "opponents": self._labels[self._opponents],
        }

    def _enrol(self, role: str, agents: Any) -> Ints:
        """The indices of a role's agents. One that is listed twice is drawn twice as often."""
        pool = list(agents) if isinstance(agents, list | tuple) else [agents]
        if not pool:
            raise InputError(f"The list of {role} is empty.")
        for agent in pool:
            if agent not in self._agents:
                self._agents.append(agent)
        return np.array([self._agents.index(agent) for agent in pool])

    def _load_players(self) -> list[Player]:
        return [load_player(each, self.games.spec, trust=self._trust) for each in self._agents]

    def _renew_players(self) -> None:
        """Makes a seeded reset repeat with agents that keep a random generator of their own."""
        for index, player in enumerate(self.arena.players):
            if not hasattr(player, "reseed"):
                agent = self._agents[index]
                self.arena.players[index] = load_player(agent, self.games.spec, trust=self._trust)

    def _take_seats(self, rows: Ints) -> Ints:
        """Seats everyone and plays up to the learner's turn. Returns the games that ended first."""
        keys = self.games.ledger["key"][rows]
        owners = np.array(self.games.spec.owners)
        seats = self.seats[rows] = _draw(self._seat_pool, keys, _SEAT_DRAW)
        partners = self._partners[rows] = _draw(self._partner_pool, keys, _PARTNER_DRAW)
        opponents = self._opponents[rows] = _draw(self._opponent_pool, keys, _OPPONENTS_DRAW)
        teams = self.teams[rows] = seats % TEAMS
        on_team = np.arange(SEATS) % TEAMS == teams[:, None]
        seating = np.where(on_team, partners[:, None], opponents[:, None])
        seating[owners == owners[seats, None]] = CALLER
        self.arena.seat(rows, seating)
        self.arena.play(rows)
        self.games.ledger["illegal"][rows] = False
        over: Ints = rows[self.games.ledger["outcome"][rows] != LIVE]
        return over


def _draw(pool: Ints, keys: Ints, counter: int) -> Ints:
    return pool[derive_each(keys, counter) % len(pool)]


def _label(agent: Any) -> str:
    if isinstance(agent, str | os.PathLike):
        return parse_agent(agent).label
    return str(getattr(agent, "__name__", type(agent).__name__))


def _seat_episodes(size: int, threads: int = 1, **arguments: Any) -> SeatEpisodes:
    known = [*Company.model_fields, *PartnersSpec.rules_type.model_fields]
    for name in arguments.keys() - known:
        raise InputError(unknown("argument", name, known))
    company = {name: arguments.pop(name) for name in Company.model_fields if name in arguments}
    spec = PartnersSpec(**{"on_illegal": "random"} | arguments)
    return SeatEpisodes(spec.new_games(size, threads), Company.parse(company))


class PartnersSeatEnv(SingleEnv):
    """One seat of Partners for single-agent trainers. See docs/partners.md.

    `partner` and `opponents` are anything that `agents.load` takes, or lists to draw from for each
    game. The learner's `seat` is drawn too, unless it is given.
    """

    def __init__(
        self, render_mode: str | None = None, render_all_cards: bool = False, **arguments: Any
    ) -> None:
        super().__init__(_seat_episodes(1, **arguments), render_mode, render_all_cards)


def make_vector_env(num_envs: int = 1, **arguments: Any) -> GamesVectorEnv:
    own, others = split_vector_arguments(arguments)
    return GamesVectorEnv(_seat_episodes(num_envs, **others), **own)
