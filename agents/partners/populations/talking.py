"""`signaller` and `decoder`: `heuristic`, with a partner's hand as far as its signs tell of it."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, cast

import numpy as np
from pydantic import Field

from kortspil.agents.arena import Arena
from kortspil.agents.base import SeriesAgent
from kortspil.agents.partners.heuristic import STYLE, Style, rate_choices, style_record
from kortspil.agents.partners.knowledge import KNOWLEDGE, gather_knowledge, list_choices
from kortspil.agents.partners.outcomes import MOST_OUTCOMES, OUTCOME
from kortspil.agents.partners.populations.decoding import EVIDENCE, Evidence, add_deal, decode
from kortspil.agents.partners.populations.dialects import (
    PLAIN,
    SILENCE,
    Dialect,
    draw_dialect,
    meaning_of,
)
from kortspil.agents.partners.populations.listening import (
    ANY_CARD,
    HEARING,
    Hearing,
    believe,
    count_understood,
    draw_among,
    hear_out,
    is_vague,
    listen,
    read_signs,
)
from kortspil.agents.partners.scoring import best_actions, blank_state_of
from kortspil.envs.arrays import Array, Bytes, Floats, Ints, copy_of, record_dtype
from kortspil.envs.core.rng import KEY_BITS, below, derive, shuffle, uniform
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.actions import ACTIONS, FIRST_SIGN, SIGNS
from kortspil.envs.partners.board import SEATS, partner_of, wide
from kortspil.envs.partners.observation import sees
from kortspil.envs.partners.rules import signs_chosen
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import CARDS, EXCHANGE, HAND, MOST_SIGNS, NO_SIGN, SIGNING, State

DialectNumber = Annotated[int, Field(ge=0, lt=1 << KEY_BITS)]

_MOST_GUESSES = 1  # In one message, for cards whose sign a decoder does not know.
_VAGUE_DRAWS = 8  # Hands to average over, where signs name only groups of cards.
_MANNER_DRAW, _STYLE_DRAW, _DIALECT_DRAW = range(3)  # Under a series' key.
_ORDER_DRAW, _SLIP_DRAWS, _SIGN_DRAWS, _HAND_DRAWS = map(wide, range(-4, 0))
_SILENCE_DRAW, _BLUFF_DRAW, _BLUFFED_HAND_DRAWS, _CHANCE_DRAWS = map(wide, range(-8, -4))


class Manner(NamedTuple):
    """How an agent shows and reads signs."""

    grammar: int = PLAIN
    slips: float = 0.0  # The share of its signs that are drawn at random.
    silence: float = 0.0  # The share of the deals in which it says nothing.
    bluffs: float = 0.0  # The share in which it spells a hand drawn afresh.
    sorts: bool = False  # Whether it spells in the cards' order, not in a random one.
    listens: bool = True
    decodes: bool = False  # Its dialect is then what it has made of the partner's.


MANNER = np.dtype(list(Manner.__annotations__.items()), align=True)


class Talker:
    """What one seat has drawn for a series, and what it remembers."""

    manner: Annotated[Manner, MANNER]
    style: Annotated[Style, STYLE]
    dialect: Annotated[Dialect, np.int8, MOST_SIGNS, CARDS]
    hearing: Annotated[Hearing, HEARING]
    evidence: Annotated[Evidence, EVIDENCE]  # Of the deals before this one.


TALKER = record_dtype(Talker)


class TalkingAgent(SeriesAgent):
    """Draws one of its manners, styles and dialects for each series."""

    knows_signs = talks = is_thread_safe = True
    memory_type = TALKER

    def __init__(
        self,
        spec: Spec,
        seed: int | None,
        manners: Sequence[Manner],
        styles: Sequence[str],
        dialects: range,
    ) -> None:
        super().__init__(spec, seed)
        self.blank = blank_state_of(spec, with_signs=True)
        self._manners, self._dialects = np.array(manners, MANNER), (dialects.start, dialects.stop)
        self._styles = np.concatenate([style_record(style) for style in styles])

    def new_memories(self, keys: Ints) -> Array:
        talkers = np.zeros(len(keys), TALKER)
        _draw_talkers(self._manners, self._styles, self._dialects, keys, talkers)
        return talkers

    def choose(self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints) -> Ints:
        actions = best_actions(self._rated(observations, rows, keys), masks, keys)
        # So one key draws a whole message, and where no sign is read, the moves are `heuristic`'s.
        self.reuse_keys(rows[actions >= FIRST_SIGN])
        return actions

    def forget(self, rows: Ints) -> None:
        _close_deals(self.memories.covering(rows), rows)

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """Points for cards, as `heuristic` gives them, and 1 for the sign that it would show."""
        scores: Floats = self._rated(observations, *self.upcoming_rows_and_keys())[0]
        return scores

    def _rated(self, observations: Bytes, rows: Ints, keys: Ints) -> Floats:
        scores = np.full((len(rows), self.spec.action_count), -np.inf, np.float32)
        talkers = self.memories.covering(rows)
        _rate_each(copy_of(self.blank), talkers, observations, rows, keys, scores)
        return scores


class SignallerAgent(TalkingAgent):
    """Spells its dealt cards in a shuffled order, and reads its partner by the same dialect.

    It drops a reading that proves impossible for that deal only.
    """

    def __init__(
        self,
        spec: Spec,
        seed: int | None = None,
        dialect: DialectNumber = 0,
        style: str = "balanced",
    ) -> None:
        super().__init__(spec, seed, [Manner()], [style], range(dialect, dialect + 1))


class DecoderAgent(TalkingAgent):
    """Works out its partner's dialect from the cards that turn up, and answers in it.

    It is silent until it knows a sign for nearly every card in its hand.
    """

    def __init__(self, spec: Spec, seed: int | None = None, style: str = "balanced") -> None:
        super().__init__(spec, seed, [Manner(decodes=True)], [style], range(1))


class UnderstandingCounter:
    """Watches an arena's games, and counts how many of a seat's cards its partner reads rightly.

    By row, `counts` has the cards dealt, those that the seat's signs name in the partner's dialect,
    and those that random signs would have named. The partner must be a `TalkingAgent`.
    """

    def __init__(self, arena: Arena, seat: int) -> None:
        self.counts = np.zeros((arena.games.size, 3), np.int64)
        self._games, self._partner = arena.games, partner_of(seat)
        self._player = cast(TalkingAgent, arena.players[arena.seating[0, self._partner]])

    def __call__(self, rows: Ints, actions: Ints) -> None:
        talkers = self._player.memories.values
        _count_understood(self._games.states, talkers, self._partner, rows, self.counts)


@kernel
def _draw_talkers(
    manners: Array, styles: Array, dialects: tuple[int, int], keys: Ints, talkers: Array
) -> None:
    first, stop = dialects
    for line, key in enumerate(keys):
        talker: Talker = talkers[line]
        talker.manner = manners[below(key, _MANNER_DRAW, len(manners))]
        talker.style = styles[below(key, _STYLE_DRAW, len(styles))]
        number = first + below(key, _DIALECT_DRAW, stop - first)
        draw_dialect(talker.manner.grammar, number, talker.dialect)


@kernel
def _rate_each(
    scratch: Array, talkers: Array, observations: Bytes, rows: Ints, keys: Ints, scores: Floats
) -> None:
    state: State = scratch[0]
    for line in range(len(rows)):
        talker: Talker = talkers[rows[line]]
        seat = read_known(observations[line], state)
        if state.phase == SIGNING:
            hear_out(talker.hearing, state, seat)
            _close_deal(talker)
        listen(talker.hearing, state, seat)
        if talker.manner.decodes:
            _update_dialect(talker)
        if state.phase == SIGNING:
            scores[line, FIRST_SIGN:] = 0
            scores[line, FIRST_SIGN + _next_sign(talker, state, seat, keys[line])] = 1
        else:
            _rate_cards(talker, state, seat, keys[line], scores[line])


@kernel
def _close_deals(talkers: Array, rows: Ints) -> None:
    for row in rows:
        _close_deal(talkers[row])
        talkers[row].hearing.gone_before[:] = 0


@kernel
def _close_deal(talker: Talker) -> None:
    if talker.manner.decodes:
        add_deal(talker.evidence, talker.hearing)
    talker.hearing.sign_count = 0


@kernel
def _update_dialect(talker: Talker) -> None:
    so_far = stack_array(1, EVIDENCE)
    so_far[0] = talker.evidence
    add_deal(so_far[0], talker.hearing)
    decode(so_far[0], talker.dialect)


@kernel
def _next_sign(talker: Talker, state: State, seat: int, key: int) -> int:
    place = signs_chosen(state, seat)
    if uniform(derive(key, _SLIP_DRAWS), place) < talker.manner.slips:
        return below(derive(key, _SIGN_DRAWS), place, SIGNS)
    counts = stack_array(CARDS, np.int8)
    for card in range(CARDS):
        counts[card] = state.hands[seat, card]
    if uniform(derive(key, _BLUFF_DRAW), 0) < talker.manner.bluffs:
        _draw_hand(state, derive(key, _BLUFFED_HAND_DRAWS), counts)
    hand, size, unnamed = stack_array(HAND, np.int8), 0, 0
    for card in range(CARDS):
        for _ in range(counts[card]):
            hand[size] = card
            size += 1
            unnamed += talker.dialect[0, card] == NO_SIGN
    is_silent = uniform(derive(key, _SILENCE_DRAW), 0) < talker.manner.silence
    if is_silent or unnamed > _MOST_GUESSES or place >= size:
        return SILENCE
    if not talker.manner.sorts:  # In the cards' own order, a few messages give the dialect away.
        shuffle(hand[:size], derive(key, _ORDER_DRAW))
    return _sign_for(talker.dialect, place, hand[place], key)


@kernel
def _draw_hand(state: State, key: int, counts: Bytes) -> None:
    """A hand from all cards that have not been laid down, so that it tells nothing of any seat."""
    left = stack_array(CARDS, np.int8)
    for card in range(CARDS):
        counts[card], left[card] = 0, state.copies[card]
        for seat in range(SEATS):
            left[card] -= state.played[seat, card] + state.folded[seat, card]
    for draw in range(HAND):
        card = draw_among(left, ANY_CARD, key, draw)
        left[card] -= 1
        counts[card] += 1


@kernel
def _sign_for(dialect: Dialect, place: int, card: int, key: int) -> int:
    """For a card that has no sign, a guess among the signs that have no card."""
    if dialect[place, card] != NO_SIGN:
        return wide(dialect[place, card])
    sign = below(derive(key, _SIGN_DRAWS), place, SIGNS)
    while meaning_of(dialect, place, sign):
        sign = (sign + 1) % SIGNS
    return sign


@kernel
def _rate_cards(talker: Talker, state: State, seat: int, key: int, scores: Floats) -> None:
    choices, reading = stack_array(MOST_OUTCOMES, OUTCOME), stack_array(HAND, np.int64)
    choices = choices[: list_choices(state, seat, choices)]
    knowledge, rated = stack_array(2, KNOWLEDGE), stack_array(ACTIONS, np.float32)
    gather_knowledge(state, seat, knowledge[0])
    unknown = ANY_CARD if talker.manner.decodes else 0
    reads = talker.manner.listens and not sees(state, seat, partner_of(seat))
    reads = reads and read_signs(talker.hearing, talker.dialect, unknown, reading)
    draws = _VAGUE_DRAWS if reads and is_vague(reading) else 1
    scores[:ACTIONS] = 0
    for draw in range(draws):
        knowledge[1] = knowledge[0]
        if reads and not believe(knowledge[1], reading, derive(derive(key, _HAND_DRAWS), draw)):
            knowledge[1] = knowledge[0]
        rated[:] = -np.inf
        rate_choices(choices, knowledge[1], talker.style, rated)
        for action in range(ACTIONS):
            scores[action] += rated[action] / draws


@kernel
def _count_understood(states: Array, talkers: Array, reader: int, rows: Ints, counts: Ints) -> None:
    random_signs = stack_array(MOST_SIGNS, np.int8)
    for row in rows:
        state: State = states[row]
        # As the reader chooses its gift, it has just seen the signs, and no card has moved.
        if state.phase == EXCHANGE and state.turn == reader:
            talker: Talker = talkers[row * SEATS + reader]
            hand, signs = state.hands[partner_of(reader)], talker.hearing.signs
            for place in range(MOST_SIGNS):
                draw = state.deals * MOST_SIGNS + place
                random_signs[place] = below(derive(state.key, _CHANCE_DRAWS), draw, SIGNS)
            counts[row, 0] += HAND
            counts[row, 1] += count_understood(
                talker.dialect, signs[: talker.hearing.sign_count], hand
            )
            counts[row, 2] += count_understood(talker.dialect, random_signs, hand)
