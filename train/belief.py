"""The learner `belief`: a listener that infers the partner's hand, and a card player that uses it.

Reward alone teaches no signs at a CPU's budget. But the partner's cards turn up in play, so each
deal labels its own signs, and the listener learns from those labels. The card player learns from
wins and losses by TD(λ), with the cards that the listener believes in as if they were known.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, JsonValue
from torch import Tensor, nn

from kortspil.agents.model import Model
from kortspil.agents.naming import import_class
from kortspil.agents.networks.afterstate import MASTER_KIND
from kortspil.agents.networks.listener import (
    COUNT_LAYERS,
    POOLS,
    Listener,
    count_logits,
    running_counts,
)
from kortspil.agents.networks.value import to_weights
from kortspil.agents.partners.belief import (
    BELIEF_KIND,
    HISTORY,
    ORDERS,
    BeliefAgent,
    listener_weights,
)
from kortspil.envs.arrays import Array, Bytes
from kortspil.envs.partners.actions import SIGNS
from kortspil.envs.partners.state import CARDS, HAND, MOST_SIGNS
from kortspil.errors import InputError, unknown
from kortspil.train.networks.device import arrays_of, tensors
from kortspil.train.task import Task
from kortspil.train.value.learner import AfterstateLearner, Rate, RateOptions, take_over
from kortspil.train.value.optimizer import AdamOptions, Optimizer, ReplayAdam
from kortspil.train.value.targets import TargetSource, TdOptions, TdTargets

__all__ = ["Belief", "CountListener", "Options"]

_OWN_LISTENER_KIND = "kortspil.train.belief:NetworkAgent"
_DEALS_AHEAD = 8  # That the listener is asked about, after those that it is shown.
_ANNEALING = 0.1  # The first share of the run, in which a fixed speaker's entropy bonus falls to 0.
_FIRST_SPREAD = 0.1  # Of a fixed code's logits. At exactly 0, no sign could gain a meaning.


class Options(RateOptions, AdamOptions, TdOptions):
    """The options of `learner: belief`. Those of its card player are as for `learner: search`."""

    key_noun = "option of the belief learner"

    learning_rate: Rate = 0.0002  # The card player's. Both rates fall in a line to 0.
    listener: str = "counts"  # Or `fixed`, or the `module:Class` of a network of your own,
    network: dict[str, JsonValue] = Field(default_factory=dict)  # which gets these keywords.
    speaker: Literal["inverse", "fixed"] = "inverse"
    listener_rate: Rate = 0.01
    listener_updates: Annotated[int, Field(ge=1, le=10_000)] = 8  # In each round,
    listener_batch: Annotated[int, Field(ge=1, le=100_000)] = 32  # each on so many series.


class CountListener(nn.Module):
    """The default listener, which reads running counts of the signs and cards of earlier deals."""

    def __init__(self) -> None:
        super().__init__()
        sizes = enumerate(pairwise(COUNT_LAYERS))
        self.layers = nn.ModuleDict(
            {f"{pool}{layer}": nn.Linear(*size) for layer, size in sizes for pool in POOLS}
        )

    def forward(self, signs: Tensor, cards: Tensor) -> Tensor:
        """Says what each sign means in the next deal.

        Args:
            signs: The partner's messages, one-hot, of shape (series, deals, 4 places, 14 signs).
            cards: How many of each of its dealt cards turned up, of shape (series, deals, 14
                cards). In both, the oldest deal comes first, and zeros follow the last.

        Returns:
            Logits over the cards, of shape (series, 4 places or 1 for all, 14 signs, 14 cards).
        """
        counts = torch.from_numpy(running_counts(signs.numpy(), cards.numpy()))
        return count_logits(counts, lambda name, inputs: self.layers[name](inputs))


class FixedListener(nn.Module):
    """Holds one code, by which it reads every partner."""

    def __init__(self) -> None:
        super().__init__()
        self.logits = nn.Parameter(_FIRST_SPREAD * torch.randn(1, SIGNS, CARDS))

    def forward(self, signs: Tensor, cards: Tensor) -> Tensor:
        return self.logits.expand(len(signs), -1, -1, -1)


_LISTENERS = {"counts": CountListener, "fixed": FixedListener}


class Belief(AfterstateLearner[Options]):
    """Each round plays some moves in every game, then trains the card player and the listener."""

    options_class = Options
    defaults_by_game: ClassVar = {"partners": {"memory": 4, "reuse": 1.5, "averaging": 4}}

    def __init__(self, task: Task, **options: Any) -> None:
        if task.spec.without_signs is task.spec:
            raise InputError("belief learns to read signs. Give it env: PartnersSignsSeat-v0.")
        super().__init__(task, BELIEF_KIND, options)

    def build(self) -> tuple[TargetSource, Optimizer]:
        task, options = self.task, self.options
        if options.speaker == "fixed" and options.listener == "counts":
            raise InputError("A fixed speaker needs a listener that can hold its code: fixed.")
        torch.manual_seed(task.seed)
        self.rng = np.random.default_rng(task.seed)
        self.listener = _build_listener(options.listener, options.network)
        self.speaker = nn.Parameter(_FIRST_SPREAD * torch.randn(CARDS, SIGNS))  # If it is fixed.
        self.opening = self.rng.permutation(SIGNS).astype(np.int8)
        self.adam = torch.optim.Adam([*self.listener.parameters(), self.speaker])
        self.agent = NetworkAgent(task.spec, task.seed, self._model(BELIEF_KIND))
        self.agent.listener = _played(self.listener)
        source = TdTargets(task, self.network, options, self.agent)
        return source, ReplayAdam(self.network, task.seed, options)

    def learn(self) -> dict[str, float]:
        self.agent.opening, self.agent.code = self.opening, self._code()
        metrics, done = super().learn(), min(self.steps / self.task.steps, 1)
        self.adam.param_groups[0]["lr"] = self.options.listener_rate * (1 - done)
        losses = []
        for _ in range(self.options.listener_updates):
            if self.options.speaker == "fixed":
                loss = self._signalling_loss(entropy_bonus=max(1 - done / _ANNEALING, 0))
            else:
                loss = self._listening_loss()
            if not loss.isfinite():
                raise FloatingPointError("The listener's loss is not finite.")
            self.adam.zero_grad()
            torch.autograd.backward(loss)
            self.adam.step()
            losses.append(loss.item())
        return metrics | {"train/listener_loss": float(np.mean(losses))}

    def _listening_loss(self) -> Tensor:
        """Cuts series that are under way at a random deal, and predicts the hands after the cut."""
        memories = self.agent.memories.values
        have_talked = np.flatnonzero(memories["deals"])
        rows = self.rng.choice(have_talked if len(have_talked) else 1, self.options.listener_batch)
        signs, cards = _floats(memories["signs"][rows]), _floats(memories["cards"][rows])
        cuts = torch.from_numpy(self.rng.integers(memories["deals"][rows].clip(1)))[:, None]
        is_shown = torch.arange(HISTORY) < cuts
        meanings = self._meanings(signs * is_shown[..., None, None], cards * is_shown[..., None])

        deals = cuts + torch.arange(_DEALS_AHEAD)
        ahead = torch.arange(len(rows))[:, None], deals.clamp(max=HISTORY - 1)
        signs, cards = signs[ahead], cards[ahead] * (deals < HISTORY)[..., None]
        # A place without a sign says nothing.
        read = torch.einsum("bdps,bpsc->bdpc", signs, meanings.exp() - 1 / CARDS) + 1 / CARDS
        return -_hand_likelihood(read, cards).log().sum() / cards.sum().clamp(min=1)

    def _signalling_loss(self, entropy_bonus: float) -> Tensor:
        """A Lewis signalling game: both gain when the listener names the speaker's card.

        It has so few outcomes that the expected reward is exact. The entropy bonus keeps two cards
        from settling on one sign while another sign is free.
        """
        no_deals = torch.zeros(1, HISTORY, MOST_SIGNS, SIGNS), torch.zeros(1, HISTORY, CARDS)
        rewards, policy = self._meanings(*no_deals)[0].mean(0).T, self.speaker.log_softmax(1)
        return -(policy.exp() * (rewards - entropy_bonus * policy)).sum(1).mean()

    def _meanings(self, signs: Tensor, cards: Tensor) -> Tensor:
        logits: Tensor = self.listener(signs, cards)
        return logits.log_softmax(-1).expand(-1, MOST_SIGNS, -1, -1)

    def _code(self) -> Bytes:
        """Each card's sign, or nothing for a speaker that inverts the listener."""
        code: Bytes = self.speaker.argmax(1).numpy().astype(np.int8)
        return code if self.options.speaker == "fixed" else code[:0]

    def model(self) -> Model:
        is_built_in = self.options.listener in _LISTENERS
        return self._model(BELIEF_KIND if is_built_in else _OWN_LISTENER_KIND)

    def _model(self, kind: str) -> Model:
        weights = to_weights(self.network, self.met)
        weights |= {"opening": self.opening.copy(), "code": self._code()}
        weights |= arrays_of(self.listener.state_dict(prefix="listener."))
        options = self.options
        return self.task.model(kind, weights, listener=options.listener, network=options.network)

    def start_from(self, model: Model) -> None:
        """Takes the card player of `value`, `master` or `belief`. The listener begins anew."""
        if "listener" in model.manifest.details:
            model = _of_kind(model, MASTER_KIND)
        take_over(model, self.task.spec.game, MASTER_KIND, self.network, self.met)
        self.optimizer.restart()

    def state(self) -> Any:
        talk = self.listener.state_dict(), self.speaker.detach(), self.adam.state_dict()
        return super().state(), self.opening, *talk

    def restore(self, state: Any) -> None:
        cards, self.opening, listener, self.speaker.data, adam = state
        super().restore(cards)
        self.listener.load_state_dict(listener)
        self.adam.load_state_dict(adam)


class NetworkAgent(BeliefAgent):
    """Plays a model whose listener is a user's own network, and so needs PyTorch."""

    def __init__(self, spec: Any, seed: int | None, model: Model, **options: Any) -> None:
        super().__init__(spec, seed, _of_kind(model, BELIEF_KIND), **options)

    def build_listener(self) -> Listener:
        details = self.model.manifest.details
        network = _build_listener(details["listener"], details["network"])
        network.load_state_dict(tensors(listener_weights(self.model)))
        return _played(network)


def _hand_likelihood(read: Tensor, cards: Tensor) -> Tensor:
    """Of the cards that turned up, over all orders, given how likely each card is in each place."""
    listed = (cards.cumsum(-1)[..., None, :] <= torch.arange(HAND)[:, None]).sum(-1)
    or_any = nn.functional.pad(read, (0, 1), value=1)  # A card that stayed hidden is listed last.
    by_place = or_any.gather(-1, listed[..., None, :].expand(-1, -1, HAND, -1))
    likelihood = by_place[..., torch.arange(HAND), torch.from_numpy(ORDERS)].prod(-1).mean(-1)
    return likelihood.clamp(min=torch.finfo().tiny)


def _build_listener(name: str, keywords: Mapping[str, Any]) -> nn.Module:
    if name not in _LISTENERS and ":" not in name:
        raise InputError(f"{unknown('listener', name, _LISTENERS)} It may also be module:Class.")
    listener_class = _LISTENERS.get(name) or import_class(name)
    try:
        listener: nn.Module = listener_class(**keywords)
    except TypeError as error:
        raise InputError(
            f"Cannot build the listener {name} from options.network: {error}"
        ) from None
    shape = _played(listener)(*(np.zeros((2, HISTORY, *each), np.int8) for each in _INPUTS)).shape
    if shape not in [(2, places, SIGNS, CARDS) for places in (1, MOST_SIGNS)]:
        raise InputError(
            f"For 2 series, the listener {name} must give logits of shape (2, 1, {SIGNS}, {CARDS}) "
            f"or (2, {MOST_SIGNS}, {SIGNS}, {CARDS}), not {shape}."
        )
    return listener


_INPUTS = (MOST_SIGNS, SIGNS), (CARDS,)


def _played(network: nn.Module) -> Listener:
    def listener(signs: Bytes, cards: Bytes) -> Array:
        network.eval()
        with torch.no_grad():
            logits: Array = network(_floats(signs), _floats(cards)).detach().numpy()
        network.train()
        return logits

    return listener


def _floats(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))


def _of_kind(model: Model, kind: str) -> Model:
    return Model(model.manifest.model_copy(update={"kind": kind}), model.weights)
