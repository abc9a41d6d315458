"""A recorded game as one seat saw it: step by step for a page, as a GIF, or as a transcript."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from kortspil.envs.drawing import pixels, svg
from kortspil.envs.games import Games
from kortspil.envs.outcomes import LIVE
from kortspil.envs.rendering import Look
from kortspil.errors import InputError
from kortspil.evaluation.records import Record
from kortspil.table.guide import Line, guide_to
from kortspil.table.ratings import Adviser

_FRAME_MS, _LAST_FRAME_MS = 700, 3000
_GIF_WIDTH = 560
_PALETTE_FRAMES = 6
_COLOURS = 255  # One is left to stand for "as before".
_MOST_RATINGS = 5  # In a transcript, besides the move that was played.


class Review:
    def __init__(
        self, record: Record, seat: int, all_cards: bool, adviser: Adviser | None = None
    ) -> None:
        if not 0 <= seat < (seats := len(record.header.agents)):
            known = f"seats 0 to {seats - 1}" if seats > 1 else "only seat 0"
            raise InputError(f"There is no seat {seat}: this game has {known}.")
        self._record, self._adviser = record, adviser
        self._seat, self._all_cards = seat, all_cards
        self._stories = list(self._tell())

    def state(self, step: int) -> dict[str, Any]:
        """The game after `step` moves, with the choices that there were for the next."""
        header, actions = self._record.header, self._record.actions
        if not 0 <= step <= len(actions):
            raise InputError(f"There is no step {step}: this game has 0 to {len(actions)}.")
        games = next(islice(self._record.replay(), step, None))
        look, guide = self._look(games), guide_to(games)
        choices = guide.choices() if self._sees_choices(games) else []
        return {
            "title": header.game.title(),
            "about": self._about(),
            "players": list(zip(guide.seat_names, header.agents, strict=True)),
            "steps": len(actions),
            "picture": svg.paint(look.scene()),
            "status": guide.status(look.view, is_asked=False),
            "choices": [choice._asdict() for choice in choices],
            "played": actions[step] if choices and step < len(actions) else None,
            "opinion": self._adviser.opinion(games) if self._adviser and choices else None,
            "story": [
                line._asdict() | {"step": number}
                for number, story in enumerate(self._stories)
                for line in story
            ],
        }

    def gif(self) -> bytes:
        """All frames share one palette, so that each stores only what has changed."""
        moves = len(self._record.actions)
        samples = np.concatenate(list(self._frames(every=moves // _PALETTE_FRAMES + 1)))
        palette = Image.fromarray(samples).quantize(_COLOURS, Image.Quantize.FASTOCTREE)
        frames = (
            each.quantize(palette=palette, dither=Image.Dither.NONE) for each in self._frames()
        )
        durations = [_FRAME_MS] * moves + [_LAST_FRAME_MS]
        file = io.BytesIO()
        next(frames).save(
            file, "GIF", append_images=frames, save_all=True, duration=durations, loop=0
        )
        return file.getvalue()

    def transcript(self) -> Iterator[str]:
        """Lines of text: the first position, every move, and the last position."""
        actions = self._record.actions
        for step, games in enumerate(self._record.replay()):
            if step == 0:
                seats = zip(guide_to(games).seat_names, self._record.header.agents, strict=True)
                yield from (self._about(), ", ".join(map(": ".join, seats)), "")
                yield from (self._look(games).text(), "")
                yield from _numbered(0, self._stories[0])
            if step == len(actions):
                yield from ("", self._look(games).text())
            else:
                move, *results = _numbered(step + 1, self._stories[step + 1])
                yield from (move, *self._ratings(games, actions[step]), *results)

    def _about(self) -> str:
        header = self._record.header
        deal = f"{header.stream} game {header.deal} under seed {header.seed}"
        result = self._record.result or "unfinished"
        return f"{header.env}, {'a given position' if header.position else deal}: {result}"

    def _look(self, games: Games) -> Look:
        return Look(games, 0, self._seat, self._all_cards)

    def _frames(self, every: int = 1) -> Iterator[Image.Image]:
        for games in islice(self._record.replay(), 0, None, every):
            frame = pixels.paint(self._look(games).scene())
            size = _GIF_WIDTH, frame.height * _GIF_WIDTH // frame.width
            yield frame.resize(size, Image.Resampling.HAMMING)

    def _sees_choices(self, games: Games) -> bool:
        """Another player's legal moves would give their hand away."""
        owners = games.spec.owners
        is_own_turn = owners[games.turns[0]] == owners[self._seat]
        return bool(games.outcomes[0] == LIVE and (is_own_turn or self._all_cards))

    def _tell(self) -> Iterator[list[Line]]:
        states = self._record.replay()
        games = next(states)
        guide, view = guide_to(games), self._look(games).view
        yield guide.opening(view)
        for action in self._record.actions:
            before, choice = view, guide.choice(action)
            view = self._look(next(states)).view
            yield guide.story(before, choice, view)

    def _ratings(self, games: Games, played: int) -> Iterator[str]:
        if self._adviser and self._sees_choices(games):
            ratings = [
                f"{games.format_move(0, each.action)} ({each.figure})"
                + " *" * (each.action == played)
                for rank, each in enumerate(self._adviser.rate(games))
                if rank < _MOST_RATINGS or each.action == played
            ]
            yield f"{'':8}{self._adviser.label} rates: {' | '.join(ratings)}"


def _numbered(number: int, story: list[Line]) -> Iterator[str]:
    for index, line in enumerate(story):
        lead = f"{number}." if number and not index else ""
        yield f"{lead:>5} {line.words}{f'  [{line.notation}]' if line.notation else ''}"
