"""A sitting at the table: the game in play, who plays it, and its record."""

import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kortspil.agents.arena import CALLER, Arena
from kortspil.agents.loading import load_player
from kortspil.agents.naming import parse_agent
from kortspil.envs.arrays import Ints
from kortspil.envs.chance import checked_seed
from kortspil.envs.drawing import svg
from kortspil.envs.outcomes import LIVE
from kortspil.envs.rendering import Look
from kortspil.envs.spec import Position
from kortspil.errors import InputError
from kortspil.evaluation.conditions import Conditions
from kortspil.evaluation.records import RecordWriter, header_of
from kortspil.table.guide import Choice, guide_to
from kortspil.table.ratings import Adviser

HUMAN = "human"


class Sitting:
    """One game after another, watched from seat 0. What is refused changes nothing."""

    def __init__(
        self,
        conditions: Conditions,
        agents: Sequence[str],
        adviser: Callable[[], Adviser],
        records: Path,
        deals: Iterator[Position] | None = None,
        seed: int | None = None,
        trust: bool = False,
    ) -> None:
        """`agents` has one for each seat, or `HUMAN`. `adviser` is called at the first hint."""
        spec = conditions.spec()
        self.games = spec.new_games()
        self._conditions, self._records, self._deals = conditions, records, deals
        self._adviser = cache(adviser)
        self._guide = guide_to(self.games)
        self._labels = [parse_agent(agent).label for agent in agents]
        named = list(dict.fromkeys(agent for agent in agents if agent != HUMAN))
        self._seating = [CALLER if agent == HUMAN else named.index(agent) for agent in agents]
        players = [load_player(agent, spec, trust=trust) for agent in named]
        labels = [parse_agent(agent).label for agent in named]
        self._arena = Arena(self.games, players, labels, [self._record])
        self.deal(seed)

    def deal(self, seed: int | None) -> None:
        """Starts the game of `reset(seed=seed)`, else the next given deal, else a secret one."""
        position = next(self._deals) if self._deals and seed is None else None
        self.games.start(self.games.rows, checked_seed(seed), position=position)
        self._arena.seat(self.games.rows, self._seating)
        self._header = header_of(self.games, self._conditions.env_id, self._labels, position)
        self._seed_is_secret = seed is None
        self._writer: RecordWriter | None = None
        self._played: list[Choice] = []
        self._stories = [self._guide.opening(Look(self.games, 0, self._watched_seat).view)]
        self._note_change()

    def move(self, action: int) -> None:
        """Plays the person's move."""
        self._require_persons_turn()
        if not self.games.masks[0, self.games.checked_action(action)]:
            raise InputError("That move is not legal.")
        self._tell(lambda: self._arena.step(self.games.rows, np.array([action])))

    def advance(self) -> None:
        """Lets an agent make one move."""
        if not self._is_live or self._is_persons_turn:
            raise InputError("No agent is to move.")
        was_clean = not self._arena.first_illegal
        self._tell(lambda: self._arena.play_round(self.games.rows))
        if was_clean and self._arena.first_illegal:
            logging.getLogger(__name__).warning("%s", self._arena.first_illegal[0])

    def undo(self) -> None:
        if not (self._can_undo and self._writer):
            raise InputError("There is no move that can be undone.")
        self._writer.undo()
        del self._played[-1], self._stories[-1]
        games = self.games
        games.start(games.rows, self._header.seed, position=self._header.position)
        for choice in self._played:
            games.step(games.rows, np.array([choice.action]))
        self._note_change()

    def hint(self) -> dict[str, Any]:
        self._require_persons_turn()
        return self._adviser().opinion(self.games)

    def state(self) -> dict[str, Any]:
        """All that the page is told."""
        look, guide = Look(self.games, 0, self._watched_seat), self._guide
        is_asked = self._is_live and self._is_persons_turn
        return {
            "version": self.version,
            "title": self.games.spec.game.title(),
            "about": self._about(),
            "players": list(zip(guide.seat_names, self._header.agents, strict=True)),
            "picture": svg.paint(look.scene()),
            "status": guide.status(look.view, is_asked),
            "choices": [choice._asdict() for choice in guide.choices()] if is_asked else [],
            "story": [line._asdict() for story in self._stories for line in story],
            "waits_for_agent": self._is_live and not is_asked,
            "is_worth_a_pause": guide.is_worth_a_pause(look.view),
            "has_agents": bool(self._arena.players),
            "has_undo": guide.can_undo,
            "can_undo": self._can_undo,
        }

    @property
    def _is_live(self) -> bool:
        return bool(self.games.outcomes[0] == LIVE)

    @property
    def _is_persons_turn(self) -> bool:
        return self._seating[self._guide.turn] == CALLER

    @property
    def _can_undo(self) -> bool:
        return self._guide.can_undo and bool(self._played) and not self._arena.players

    def _about(self) -> str:
        if self._header.position:
            deal = "a given deal"
        elif self._seed_is_secret and self._is_live:  # A seed gives away every card.
            deal = "a fresh deal, whose seed is shown at the end"
        else:
            deal = f"seed {self._header.seed}"
        record = f" Recorded in {self._writer.path}" if self._writer else ""
        return f"{self._conditions}, {deal}.{record}"

    def _require_persons_turn(self) -> None:
        if not self._is_live:
            raise InputError("The game is over.")
        if not self._is_persons_turn:
            raise InputError("It is not your turn.")

    @property
    def _watched_seat(self) -> int:
        """Whoever runs two seats looks from the one that is to move."""
        return self._guide.turn if self._is_persons_turn else 0

    def _tell(self, play: Callable[[], object]) -> None:
        games, seat = self.games, self._watched_seat
        before = Look(games, 0, seat).view
        play()
        if self._is_live and len(self._played) == self._conditions.limit:
            games.truncate(games.rows)
        self._stories.append(self._guide.story(before, self._played[-1], Look(games, 0, seat).view))
        self._note_change()
        if self._writer and not self._is_live:
            self._writer.finish(games)

    def _record(self, _rows: Ints, actions: Ints) -> None:
        """Runs before a move is played, so that a move that cannot be recorded is not played."""
        if self._writer is None:
            self._records.mkdir(parents=True, exist_ok=True)
            name = f"{self._header.game}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
            self._writer = RecordWriter(self._records / f"{name}.jsonl", self._header)
        self._writer.move(self.games, int(actions[0]))
        self._played.append(self._guide.choice(int(actions[0])))

    def _note_change(self) -> None:
        """Versions are random, so that a page left open from another sitting matches none."""
        self.version = secrets.token_hex(8)
