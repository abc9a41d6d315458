"""Partners in words and clicks: its moves, why there are no others, and its rules in short."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np

from kortspil.envs.core.games import Games
from kortspil.envs.core.rng import Stream
from kortspil.envs.core.spec import LIVE, TEAMS
from kortspil.envs.partners import board, board_art
from kortspil.envs.partners.actions import FIRST_OUT, FIRST_SIGN, FIRST_STEP, USES
from kortspil.envs.partners.arguments import PartnersRules, for_each_team
from kortspil.envs.partners.board import GOAL, HOME, PIECES, QUARTER, SEATS, START, partner_of
from kortspil.envs.partners.games import PartnersGames
from kortspil.envs.partners.rules import play
from kortspil.envs.partners.scene import card_spot, piece_spot, place_spot, seat_spot
from kortspil.envs.partners.state import CARD_NAMES, HISTORY, MID_SEVEN, PLAY, START_CARDS
from kortspil.envs.partners.view import NAMES, Move, Piece, View
from kortspil.envs.render import svg
from kortspil.envs.render.cards import CARD_HEIGHT, CARD_WIDTH, FELT
from kortspil.envs.render.shapes import Item, Scene
from kortspil.records.games import Header
from kortspil.web.guide import ILLEGAL, PROCEED, Choice, Guide, Line, Obstacle, either

_TASKS = {"signs": "is choosing signs", "exchange": "is choosing a card to give"}
_KEY_SIZE = CARD_WIDTH + 8, CARD_HEIGHT + 8
_MEANINGS = {
    ("start",): "Brings a piece from home to its start.",
    ("start/8", "start/13"): "Brings a piece out, or moves one that many forward.",
    ("1/14",): "1 or 14 forward.",
    ("2", "3", "5", "6", "9", "10", "12"): "A plain number moves a piece that many forward.",
    ("-4",): "Four back. From the start, that is a short cut to the goal.",
    ("7",): "Seven steps, shared among your pieces. All must be used, and no piece moves twice.",
    ("swap",): "Exchanges two pieces of any colours that stand alone on the track.",
}
_GIFTS = {
    "choose": " You and your partner then give each other one, face down.",
    "random": " One of them, drawn at random, goes to your partner, and you get one back.",
    "none": "",
}
_FIRST_THINGS = {
    "signs": "First show your signs.",
    "exchange": "First give your partner a card.",
    "seven": "First finish your seven.",
}
_NEEDS_A_START = "only a start card (♥) brings a piece out"

_Blocked = tuple[str, str]
"""A reason, and the use of a card that it rules out."""


class PartnersGuide(Guide[View]):
    games: PartnersGames
    seat_names = NAMES

    def choices(self) -> list[Choice]:
        return super().choices() or [Choice(PROCEED, "fold", "Fold this hand")]

    def opening(self, header: Header) -> list[Line]:
        deal = header.seed, header.deal, Stream.named(header.stream), header.position
        undealt = self.games.spec.new_games()
        undealt.prepare(undealt.rows, *deal)
        return list(self._aftermath(None, undealt, lambda games: games.start(games.rows, *deal)))

    def story(self, before: Self, action: int) -> list[Line]:
        aftermath = self._aftermath(
            before.view, before.games, lambda games: games.step(games.rows, np.array([action]))
        )
        return [_move_line(before.view, before.choice(action)), *aftermath]

    def is_worth_a_pause(self) -> bool:
        view = self.view
        return view.phase != "signs" and (view.phase != "exchange" or not any(view.has_chosen))

    def status(self, is_asked: bool) -> str:
        view = self.view
        if view.ending:
            return view.ending
        if is_asked and not self.games.masks.any():
            return f"You can use no card, and must fold. {_Obstacles(self, []).of_hand()}"
        if is_asked:
            return _instructions(view)
        status = f"{NAMES[view.turn]} {_TASKS.get(view.phase, 'is to play')}."
        if view.has_folded(view.seat):
            status += f" {NAMES[view.seat]} could use no card, and sits out the rest of this deal."
        return status

    def obstacles(self, choices: list[Choice]) -> Iterable[Obstacle]:
        return (obstacle for obstacle in _Obstacles(self, choices) if obstacle.words)

    def rules_in_short(self) -> Iterable[str]:
        return _rules_in_short(self.games.spec.rules)

    def card_key(self) -> Iterator[dict[str, str]]:
        for cards, meaning in _MEANINGS.items():
            if card := next((each for each in cards if each in self.games.spec.rules.deck), None):
                item = Item(board_art.card(card), _KEY_SIZE[0] / 2, _KEY_SIZE[1] / 2)
                picture = svg.paint(Scene(*_KEY_SIZE, FELT, (item,)))
                yield {"name": card, "picture": picture, "meaning": meaning}

    def _explain(self, move: Choice) -> Choice:
        if move.action >= FIRST_SIGN:
            sign = move.action - FIRST_SIGN
            return move._replace(words=f"Show sign {sign}", badge=str(sign))
        if move.action < FIRST_OUT:
            card, partner = CARD_NAMES[move.action], partner_of(self.turn)
            words = f"Give {card} to {NAMES[partner]}"
            picks = [card_spot(self.turn, card)]
            return move._replace(words=words, picks=tuple(picks), target=seat_spot(partner))
        made, places = self._try_out(move.action)
        is_under_way = self.games.states[0]["phase"] == MID_SEVEN
        picks = [] if is_under_way else [card_spot(self.turn, made.card or "")]
        picks.append(piece_spot(made.first))
        if made.card == "swap":
            return move._replace(words=made.words, picks=(*picks, piece_spot(made.second)))
        return move._replace(
            words=", ".join([made.words, *self._effects(made, places)]),
            picks=tuple(picks),
            target=place_spot(made.landing(places)),
            badge=f"{made.steps:+}" if made.steps else "out",
        )

    def _try_out(self, action: int) -> tuple[Move, tuple[tuple[int, ...], ...]]:
        """A move and the board after it. It is played on a copy, and no card is dealt."""
        state = self.games.states.copy()[0]
        play(state, action)
        noted = state["history"][(state["move_count"] - 1) % HISTORY]
        pieces = map(Piece, noted["colours"].tolist(), noted["places"].tolist())
        move = Move(self.turn, CARD_NAMES[noted["card"]], int(noted["steps"]), *pieces)
        return move, tuple(map(tuple, state["board"]["places"].tolist()))

    def _effects(self, move: Move, places: tuple[tuple[int, ...], ...]) -> Iterator[str]:
        if move.steps > 0 and move.landing(places).place != move.first.place + move.steps:
            yield "after bouncing back"
        for colour, before in enumerate(self.games.states[0]["board"]["places"].tolist()):
            if colour != move.first.colour and places[colour].count(HOME) > before.count(HOME):
                yield f"which sends {NAMES[colour]} home"

    def _aftermath(
        self, before: View | None, start: Games, step: Callable[[Games], None]
    ) -> Iterator[Line]:
        """What needed no decision in the `step` from `start`: deals, gifts, folds and the end."""
        seat, partner = self.seat, partner_of(self.seat)
        for guide in (*self._ends_of_deals(start, step), self):
            view = guide.view
            if before is None or view.deals != before.deals:
                yield _heading(view)
            elif before.phase == "signs" != view.phase and view.signs[partner]:
                signs = ", ".join(map(str, view.signs[partner]))
                yield Line(f"{NAMES[seat]} sees {NAMES[partner]}’s signs: {signs}")
            if view.received and not (before and before.received and before.deals == view.deals):
                yield Line(f"{NAMES[seat]} gets {view.received} from {NAMES[partner]}")
            news = view.history[: view.move_count - start.states[0]["move_count"]]
            for move in reversed(news):
                if move.card is None:
                    yield _fold_line(start, guide.games, move.seat)
            before, start = view, guide.games
        if self.view.ending:
            yield Line(self.view.ending, is_heading=True)

    def _ends_of_deals(self, start: Games, step: Callable[[Games], None]) -> Iterator[Self]:
        """The rules deal anew within a step. Taken again under a limit on deals, it stops short."""
        for deal in range(max(start.states[0]["deals"], 1), self.view.deals):
            games = start.copy_of(start.rows)
            games.states["max_deals"] = deal
            step(games)
            games.states["phase"], games.outcomes[0] = PLAY, LIVE
            yield type(self)(games, self.seat, self.view.shows_all_cards)


class _Obstacles:
    """The mask says what is legal. This finds words for the rest, from the board that all see."""

    def __init__(self, guide: PartnersGuide, choices: list[Choice]) -> None:
        self._view, self._choices = guide.view, choices
        self._board, self._mask = guide.games.states[0]["board"], guide.games.masks[0]
        self._colour = board.moving_colour(self._board, guide.turn)
        hand = filter(None, guide.view.hands[guide.turn])
        self._cards = {card: card_spot(guide.turn, card) for card in hand}
        self._pieces = {
            Piece(colour, place): places.index(place)  # Of a stack, only the first has actions.
            for colour, places in enumerate(self._board["places"].tolist())
            for place in places
        }

    def __iter__(self) -> Iterator[Obstacle]:
        """For each card, piece and pair of the two. Where nothing is blocked, it has no words."""
        phase = self._view.phase
        for card, spot in self._cards.items():
            is_usable = self._is_usable(spot)
            if phase != "play":
                yield Obstacle((spot,), "" if is_usable else _FIRST_THINGS[phase])
            elif is_usable:
                yield Obstacle((spot,), _sentences(self._of_card(card), [card]))
            else:
                reasons = "; ".join(_clauses(self._of_card(card), [card]))
                yield Obstacle((spot,), f"You cannot use {card}: {reasons}.")
        for piece in self._pieces:
            spot = piece_spot(piece)
            if phase == "play":
                yield Obstacle((spot,), _sentences(self._of_piece(piece), self._cards))
                for card, held in self._cards.items():
                    yield Obstacle((held, spot), _sentences(self._of_pair(card, piece), [card]))
            elif phase == "seven":
                yield Obstacle((spot,), _sentences(self._of_pair("7", piece), ["7"]))
            else:
                yield Obstacle((spot,), _FIRST_THINGS[phase])

    def of_hand(self) -> str:
        blocked = [each for card in self._cards for each in self._of_card(card)]
        return _sentences(blocked, self._cards)

    def _of_card(self, card: str) -> Iterator[_Blocked]:
        own = [piece for piece in self._pieces if piece.colour == self._colour]
        out = [piece for piece in own if piece.place != HOME]
        is_usable = self._is_usable(self._cards[card])
        if card in CARD_NAMES[:START_CARDS] and out == own:
            yield "no piece is left at home to bring out", card
        if card == "swap" and not is_usable:
            yield "no two pieces stand alone on the track", card
        elif not (out or is_usable):
            yield f"you have no piece out, and {_NEEDS_A_START}", card
        elif card not in ("start", "swap"):
            yield from (each for piece in out for each in self._of_pair(card, piece))

    def _of_piece(self, piece: Piece) -> Iterator[_Blocked]:
        """If it can move, only the cards that one might expect to move it too."""
        is_usable = self._is_usable(piece_spot(piece))
        is_out = piece.colour == self._colour and piece.place != HOME
        for card in self._cards:
            if not is_usable or (is_out and card != "start"):
                yield from self._of_pair(card, piece)

    def _of_pair(self, card: str, piece: Piece) -> Iterator[_Blocked]:
        if card == "swap":
            if not self._is_usable(self._cards[card], piece_spot(piece)):
                yield self._in_swap(piece), card
        elif piece.colour != self._colour:
            wait = " until yours are all in the goal" * ((piece.colour - self._colour) % TEAMS == 0)
            yield f"only a swap moves {NAMES[piece.colour]}’s pieces{wait}", card
        elif piece.place == HOME:
            if card not in CARD_NAMES[:START_CARDS]:
                yield _NEEDS_A_START, card
        elif card == "start":
            yield "this piece is out already", card
        else:
            yield from self._of_steps(card, piece)

    def _of_steps(self, card: str, piece: Piece) -> Iterator[_Blocked]:
        most = self._view.steps_left or board.LONGEST_MOVE
        actions = {
            steps: FIRST_STEP + use * PIECES + self._pieces[piece]
            for use, (kind, steps) in enumerate(USES)
            if CARD_NAMES[kind] == card and steps <= most
        }
        blocked: dict[str, list[int]] = {}
        for steps, action in actions.items():
            if not self._mask[action]:
                blocked.setdefault(self._in_the_way(piece, steps), []).append(steps)
        for reason, counts in blocked.items():
            is_range = counts[-1] - counts[0] == len(counts) - 1 > 1
            named = f"{counts[0]} to {counts[-1]}" if is_range else either(counts)
            yield reason, card if len(counts) == len(actions) else f"{card} as {named}"

    def _in_the_way(self, piece: Piece, steps: int) -> str:
        colour, place = piece

        def gets_past(walls: int) -> bool:
            if steps < 0:
                return board.can_go_back(place, walls)
            return steps <= board.reach(
                self._board, place, board.goal_of(self._board, colour), walls
            )

        name = f"the piece on {'its start' if place == START else piece.where}"
        if int(self._board["moved"]) >> self._pieces[piece] & 1:
            return "no piece moves twice in one seven"
        if not gets_past(0):
            return f"{name} cannot go back" if steps < 0 else f"the goal has no room for {name}"
        for offset in range(1, SEATS):
            if not gets_past(board.walls_against(self._board, colour) & 1 << QUARTER * offset):
                return f"{NAMES[(colour + offset) % SEATS]}’s wall stops {name}"
        return f"the rest of the seven could not be used after {name}"

    def _in_swap(self, piece: Piece) -> str:
        if not board.on_track(piece.place):
            return "only a piece on the track can be swapped"
        if not board.is_alone(self._board, piece.colour, self._pieces[piece]):
            return "a pair cannot be swapped"
        return "no second piece stands alone on the track"

    def _is_usable(self, *spots: str) -> bool:
        return any({*spots} <= {*choice.picks} for choice in self._choices)


def _clauses(blocked: Iterable[_Blocked], cards: Iterable[str]) -> Iterator[str]:
    """Each reason once, with the uses that it rules out, unless those are all of `cards`."""
    uses: dict[str, list[str]] = {}
    for reason, use in blocked:
        uses.setdefault(reason, []).append(use)
    for reason, own in uses.items():
        yield reason if own == list(cards) else f"with {either(own)}, {reason}"


def _sentences(blocked: Iterable[_Blocked], cards: Iterable[str]) -> str:
    return " ".join(f"{each[0].upper()}{each[1:]}." for each in _clauses(blocked, cards))


def _instructions(view: View) -> str:
    partner = NAMES[partner_of(view.seat)]
    if view.phase == "signs":
        left = view.signs_left[view.seat]
        return f"Show {partner} a sign from the list ({left} to go). Only {partner} sees it."
    if view.phase == "exchange":
        return f"Give your partner a card: pick it, then {partner}’s place at the table."
    if view.phase == "seven":
        return (
            f"Your seven has {view.steps_left} left, for pieces that it has not yet moved. "
            "Pick a piece, then how far it goes."
        )
    advice = [f"{NAMES[view.seat]}, your turn: pick a card or a piece, then where it goes."]
    if min(view.places[view.seat]) >= GOAL:
        advice.append(f"You now move {partner}’s pieces.")
    if "swap" in view.hands[view.seat]:
        advice.append("A swap takes two lone pieces.")
    if "7" in view.hands[view.seat] and max(view.places[view.seat]) >= START:
        advice.append("A 7 may be split among pieces.")
    return " ".join(advice)


def _move_line(before: View, choice: Choice) -> Line:
    name = NAMES[before.turn]
    if choice.words == ILLEGAL:
        return Line(f"{name} tries an illegal move")
    if before.phase == "signs":
        if before.turn == before.seat or before.shows_all_cards:
            return Line(f"{name} shows {choice.notation}", choice.notation)
        return Line(f"{name} chooses a sign")
    if before.phase != "exchange":
        verb = "goes on with" if before.phase == "seven" else "plays"
        return Line(f"{name} {verb} {choice.words}", choice.notation)
    # Even where hands are open, only the giver knows the gift.
    if before.turn == before.seat or before.shows_all_cards:
        return Line(f"{name} gives {CARD_NAMES[choice.action]}", choice.notation)
    return Line(f"{name} gives a card, face down")


def _fold_line(before: Games, after: Games, seat: int) -> Line:
    """Both games are of one deal, or `before` is the end of the deal before."""
    old, new = before.states[0], after.states[0]
    hand = new["folded"][seat] - old["folded"][seat] * (old["shuffles"] == new["shuffles"])
    stop = after.copy_of(after.rows)
    state = stop.states[0]
    state["hands"][seat], state["hand_sizes"][seat] = hand, hand.sum()
    state["phase"], state["turn"] = PLAY, seat
    stop.outcomes[0], stop.turns[0], stop.masks[0] = LIVE, seat, 0
    cards = ", ".join(np.repeat(CARD_NAMES, hand))
    return Line(f"{NAMES[seat]} can use no card, and folds {cards}", stop=stop)


def _heading(view: View) -> Line:
    first = NAMES[(view.dealer + 1) % SEATS]
    return Line(f"Deal {view.deals}: {NAMES[view.dealer]} deals, {first} begins", is_heading=True)


def _rules_in_short(rules: PartnersRules) -> Iterator[str]:
    yield (
        "Red and Yellow play against Blue and Green. A team wins when its eight pieces have gone "
        "clockwise round the board and into their goals."
    )
    yield f"Each deal gives you four cards.{_GIFTS[for_each_team(rules.exchange)[0]]}"
    if count := for_each_team(rules.signs)[0]:
        yield (
            f"As soon as you have seen your cards, you show your partner {count} of 14 signs. They "
            "mean only what the two of you make of them, and the other team never sees them."
        )
    yield "You play one card a turn, and must if you can. If not, you sit out the rest of the deal."
    yield (
        "Landing on a lone piece of another colour sends it home, even your partner’s. "
        "Landing on a pair sends your own piece home."
    )
    yield "A piece on its own start is a wall: no other colour may pass, in either direction."
    overshoot = "bounces back" if rules.overshoot == "bounce" else "cannot use that card"
    yield f"Pieces in the goal are safe and never pass each other. One going too far {overshoot}."
    yield "Once your four are in the goal, you move your partner’s."
