"""`belief`: infers its partner's hand from the signs, and plays its cards on that belief.

A listener turns the partner's earlier deals into `meanings`: for each place in a message and each
sign, how likely each card is. The agent reads its partner by them. Unless it has learnt a code of
its own, it speaks by them too: for each card it shows the sign that it would read as that card.
"""

from itertools import permutations
from pathlib import Path
from typing import Annotated

import numpy as np

from kortspil.agents.base import RowMemory
from kortspil.agents.model import Model
from kortspil.agents.networks.arithmetic import exp
from kortspil.agents.networks.listener import LISTENERS, Listener
from kortspil.agents.partners.knowledge import KNOWLEDGE, Knowledge, gather_knowledge
from kortspil.agents.partners.master import MasterNetworkAgent
from kortspil.agents.partners.populations.dialects import SILENCE
from kortspil.agents.partners.populations.listening import HEARING, Hearing, hear_out, listen
from kortspil.agents.partners.populations.signs_v0 import code_of
from kortspil.envs.arrays import Array, Bytes, Flags, Floats, Ints, copy_of, record_dtype
from kortspil.envs.core.spec import Spec
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.partners.actions import FIRST_SIGN, SIGNS
from kortspil.envs.partners.board import partner_of
from kortspil.envs.partners.rules import signs_chosen
from kortspil.envs.partners.sampling import read_known
from kortspil.envs.partners.state import CARDS, HAND, MOST_SIGNS, NO_CARD, SIGNING, State
from kortspil.settings import Share

BELIEF_KIND = "belief"
HISTORY = 64  # The deals that it remembers. A series of four short games has about 30.
ORDERS = np.array(list(permutations(range(HAND))))  # In which a message may name a hand's cards.

_PLACES_BY_CARDS = HAND * CARDS
_FLOOR = 1e-6  # The least probability of a card under any sign, since a partner may slip.
_OPENING_SLIPS = 0.1  # The share of wrong signs that it expects of a partner who takes up its code.


class Memory:
    """What one seat keeps through a series."""

    hearing: Annotated[Hearing, HEARING]  # Of the present deal.
    is_dealt: Annotated[bool, np.bool_]  # Whether that deal's signs have been shown.
    # The deals in which the partner talked, oldest first, as a listener takes them.
    deals: Annotated[int, np.int64]
    signs: Annotated[Bytes, np.int8, HISTORY, MOST_SIGNS, SIGNS]
    cards: Annotated[Bytes, np.int8, HISTORY, CARDS]
    # Beside a partner that began in silence it leads, with the model's opening dialect.
    leads: Annotated[bool, np.bool_]
    agreement: Annotated[int, np.int64]  # The partner's cards that this explains, less the others.
    is_current: Annotated[bool, np.bool_]  # Whether `meanings` allow for all of the above.
    meanings: Annotated[Floats, np.float32, MOST_SIGNS, SIGNS, CARDS]


MEMORY = record_dtype(Memory)


class BeliefAgent(MasterNetworkAgent):
    """Plays what `learner: belief` has learnt.

    Args:
        talks: If false, it neither shows nor reads signs, and is its card player alone.
        told: A kind of test partner, whose code in dialect 0 then takes the listener's place.
        believes: How many copies of a card it must expect in its partner's hand to count on one.
        speaks: The share of its cards that it must expect to be read rightly, or it stays silent.
    """

    kind = BELIEF_KIND
    knows_signs = True

    def __init__(
        self,
        spec: Spec,
        seed: int | None = None,
        model: Model | Path | str | None = None,
        talks: bool = True,
        told: str | None = None,
        believes: Share = 0.5,
        speaks: Share = 0.4,
    ) -> None:
        super().__init__(spec, seed, model)
        self.talks, self._has_signs = talks, spec.without_signs is not spec
        self.believes, self.speaks = believes, 0.0 if told else speaks
        self.memories = RowMemory(MEMORY)
        self.listener = self.build_listener()
        # Both give each card's sign. `code` is empty unless it has learnt a fixed one.
        self.opening, self.code = (self.model.weights[name].copy() for name in ("opening", "code"))
        self._told = code_of(told).swapaxes(1, 2) if told else None

    @property
    def designed_for(self) -> tuple[str, ...]:
        """The test partners that are not held out for it: it speaks first since `decoder` waits."""
        return ("decoder",) if self.talks and not len(self.code) else ()

    def build_listener(self) -> Listener:
        return LISTENERS[self.model.manifest.details["listener"]](listener_weights(self.model))

    def begin_series(self, rows: Ints) -> None:
        self.memories[np.asarray(rows)] = np.zeros((), MEMORY)

    def forget(self, rows: Ints) -> None:
        _end_games(self.memories.covering(rows), rows, self.opening)

    def choose(self, observations: Bytes, masks: Bytes, rows: Ints, keys: Ints) -> Ints:
        actions, is_signing = np.empty(len(rows), np.int64), masks[:, FIRST_SIGN:].any(axis=1)
        if (at := np.flatnonzero(is_signing)).size:
            actions[at] = FIRST_SIGN + self._signs(observations[at], rows[at])
        if (at := np.flatnonzero(~is_signing)).size:
            actions[at] = super().choose(observations[at], masks[at], rows[at], keys[at])
        return actions

    def score(self, observations: Bytes, masks: Bytes) -> Floats:
        """The probability of winning after each card, or 1 for the sign that it would show."""
        if not masks[0, FIRST_SIGN:].any():
            return super().score(observations, masks)
        scores = np.zeros(masks.shape[1], np.float32)
        scores[FIRST_SIGN + self._signs(observations, np.array([self.own_row]))] = 1
        return scores

    def believed(self, observations: Bytes, rows: Ints) -> Bytes:
        believed = super().believed(observations, rows)
        if self.talks and self._has_signs:
            memories = self._updated(observations, rows)
            _believe_each(
                observations, copy_of(self.blank), memories, rows, self.believes, believed
            )
        return believed

    def _signs(self, observations: Bytes, rows: Ints) -> Ints:
        signs = np.full(len(rows), SILENCE)
        if self.talks:
            memories, scratch = self._updated(observations, rows), copy_of(self.blank)
            code = self.code if self._told is None else self.code[:0]
            _speak_each(observations, scratch, memories, rows, code, self.speaks, signs)
        return signs

    def _updated(self, observations: Bytes, rows: Ints) -> Array:
        """All memories, once these rows' have taken in their observations."""
        memories, is_outdated = self.memories.covering(rows), np.empty(len(rows), bool)
        _observe_each(observations, copy_of(self.blank), memories, rows, self.opening, is_outdated)
        if (rows := rows[is_outdated]).size:
            memories["meanings"][rows] = self._meanings(memories, rows)
        return memories

    def _meanings(self, memories: Array, rows: Ints) -> Array:
        if self._told is not None:
            return self._told
        logits = self.listener(memories["signs"][rows], memories["cards"][rows])
        meanings = np.array(logits, np.float64, order="C")
        _softmax(meanings.reshape(-1, CARDS))
        if not len(self.code):
            opening = np.eye(SIGNS)[self.opening].T * (1 - _OPENING_SLIPS) + _OPENING_SLIPS / CARDS
            meanings[memories["leads"][rows]] = opening
        return meanings


def listener_weights(model: Model) -> dict[str, Array]:
    named = ((name.partition("listener."), values) for name, values in model.weights.items())
    return {name: values for (_, found, name), values in named if found}


@kernel
def _softmax(rows: Array) -> None:
    for row in rows:
        highest, total = -np.inf, 0.0
        for value in row:
            highest = max(highest, value)
        for index in range(len(row)):
            row[index] = exp(row[index] - highest)
            total += row[index]
        for index in range(len(row)):
            row[index] /= total


# Remembering.


@kernel
def _observe_each(
    observations: Bytes, scratch: Array, memories: Array, rows: Ints, opening: Bytes, out: Flags
) -> None:
    """Marks the rows whose meanings are outdated in `out`."""
    state: State = scratch[0]
    for index, row in enumerate(rows):
        memory: Memory = memories[row]
        seat = read_known(observations[index], state)
        if state.phase == SIGNING and memory.is_dealt:
            hear_out(memory.hearing, state, seat)
            _end_deal(memory, opening)
        listen(memory.hearing, state, seat)
        memory.is_dealt = state.phase != SIGNING
        out[index], memory.is_current = not memory.is_current, True


@kernel
def _end_games(memories: Array, rows: Ints, opening: Bytes) -> None:
    for row in rows:
        if memories[row].is_dealt:
            _end_deal(memories[row], opening)
        memories[row].hearing.gone_before[:] = 0


@kernel
def _end_deal(memory: Memory, opening: Bytes) -> None:
    memory.is_dealt, led = False, memory.leads
    if memory.hearing.sign_count:
        _remember(memory)
        memory.agreement += _agreement(memory.hearing, opening)
        memory.leads &= memory.agreement >= 0
    else:
        memory.leads |= memory.deals == 0
    memory.is_current &= memory.leads == led and (led or not memory.hearing.sign_count)


@kernel
def _remember(memory: Memory) -> None:
    if memory.deals == HISTORY:
        memory.deals -= 1
        for deal in range(memory.deals):
            for card in range(CARDS):
                memory.cards[deal, card] = memory.cards[deal + 1, card]
            for place in range(MOST_SIGNS):
                for sign in range(SIGNS):
                    memory.signs[deal, place, sign] = memory.signs[deal + 1, place, sign]
    hearing, deal = memory.hearing, memory.deals
    for card in range(CARDS):
        memory.cards[deal, card] = hearing.turned_up[card]
    for place in range(MOST_SIGNS):
        for sign in range(SIGNS):
            is_shown = place < hearing.sign_count and hearing.signs[place] == sign
            memory.signs[deal, place, sign] = is_shown
    memory.deals += 1


@kernel
def _agreement(hearing: Hearing, dialect: Bytes) -> int:
    """The cards that turned up and had their sign in a dialect, less those that had not."""
    agreement = 0
    for card in range(CARDS):
        shown = 0
        for place in range(hearing.sign_count):
            shown += hearing.signs[place] == dialect[card]
        agreement += 2 * min(shown, hearing.turned_up[card]) - hearing.turned_up[card]
    return agreement


# Speaking.


@kernel
def _speak_each(
    observations: Bytes,
    scratch: Array,
    memories: Array,
    rows: Ints,
    code: Bytes,
    least_read: float,
    signs: Ints,
) -> None:
    state: State = scratch[0]
    hand = stack_array(HAND, np.int64)
    for index, row in enumerate(rows):
        seat = read_known(observations[index], state)
        _list_cards(state.hands[seat], hand)
        meanings, place, read = memories[row].meanings, signs_chosen(state, seat), 0.0
        for each, card in enumerate(hand):
            read += meanings[each, _best_sign(meanings[each], card), card] / HAND
        if len(code):
            signs[index] = code[hand[place]]
        elif read >= least_read:
            signs[index] = _best_sign(meanings[place], hand[place])


@kernel
def _best_sign(meanings: Floats, card: int) -> int:
    best = 0
    for sign in range(SIGNS):
        best = sign if meanings[sign, card] > meanings[best, card] else best
    return best


@kernel
def _list_cards(counts: Bytes, cards: Ints) -> None:
    """Lists a hand's worth of counted cards in rising order, and then `NO_CARD`."""
    cards[:] = NO_CARD
    size = 0
    for card in range(CARDS):
        for _ in range(min(counts[card], HAND - size)):
            cards[size] = card
            size += 1


# Inferring the partner's hand.


@kernel
def _believe_each(
    observations: Bytes, scratch: Array, memories: Array, rows: Ints, least: float, believed: Bytes
) -> None:
    state: State = scratch[0]
    knowledge, expected = stack_array(1, KNOWLEDGE)[0], stack_array(CARDS, np.float64)
    for index, row in enumerate(rows):
        if memories[row].hearing.sign_count:
            gather_knowledge(state, read_known(observations[index], state), knowledge)
            _expect_hidden(memories[row], knowledge, expected)
            _take_likeliest(expected, knowledge, least, believed[index])


@kernel
def _expect_hidden(memory: Memory, knowledge: Knowledge, expected: Array) -> None:
    """By Bayes' rule, how many copies of each card are among the partner's hidden ones."""
    likelihoods = stack_array(_PLACES_BY_CARDS, np.float64).reshape(HAND, CARDS)
    if_hidden, is_hidden = stack_array(HAND, np.float64), stack_array(HAND, np.float64)
    hearing = memory.hearing
    for place in range(HAND):
        if_hidden[place] = _FLOOR
        for card in range(CARDS):
            meaning = memory.meanings[place, hearing.signs[place], card]
            likelihoods[place, card] = max(meaning, _FLOOR) if place < hearing.sign_count else 1
            if_hidden[place] += likelihoods[place, card] * knowledge.unseen[card]
    _weigh_orders(hearing, likelihoods, if_hidden, is_hidden)
    expected[:] = 0
    for place in range(HAND):
        for card in range(CARDS):
            share = likelihoods[place, card] * knowledge.unseen[card] / if_hidden[place]
            expected[card] += is_hidden[place] * share


@kernel
def _weigh_orders(hearing: Hearing, likelihoods: Array, if_hidden: Array, is_hidden: Array) -> None:
    """How likely each place is to name a hidden card, and not one of those that have turned up."""
    cards, total = stack_array(HAND, np.int64), 0.0
    _list_cards(hearing.turned_up, cards)
    is_hidden[:] = 0
    for order in ORDERS:
        weight = 1.0
        for place in range(HAND):
            card = cards[order[place]]
            weight *= if_hidden[place] if card == NO_CARD else likelihoods[place, card]
        total += weight
        for place in range(HAND):
            is_hidden[place] += weight * (cards[order[place]] == NO_CARD)
    for place in range(HAND):
        is_hidden[place] /= total


@kernel
def _take_likeliest(expected: Array, knowledge: Knowledge, least: float, believed: Bytes) -> None:
    partner = partner_of(knowledge.seat)
    for _ in range(knowledge.hand_sizes[partner] - knowledge.known_count[partner]):
        best, most = NO_CARD, least
        for card in range(CARDS):
            if expected[card] - believed[card] > most and believed[card] < knowledge.unseen[card]:
                best, most = card, expected[card] - believed[card]
        if best != NO_CARD:
            believed[best] += 1
