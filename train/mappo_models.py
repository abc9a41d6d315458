"""Between networks in PyTorch and their names in a config, or their weights in a stored model."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import nn

from kortspil.agents.features import features_for
from kortspil.agents.mappo import (
    CARD_POLICY,
    KIND,
    LAYERS_KIND,
    MLP_POLICY,
    Architecture,
    Details,
    details_of,
    policies_in,
    weights_of,
)
from kortspil.agents.model import Model
from kortspil.agents.naming import import_class
from kortspil.agents.policy import PolicyAgent
from kortspil.envs.arrays import Array, Bytes, Floats, Ints
from kortspil.envs.core.spec import Spec
from kortspil.errors import InputError, quoted, unknown
from kortspil.train.mappo_network import ActorCritic, CardNetwork, RawNetwork
from kortspil.train.mappo_rollout import SeriesSoFar
from kortspil.train.networks.device import arrays_of, tensors

__all__ = ["build_network", "load_model", "model_kind"]

_NETWORKS: dict[str, type[ActorCritic]] = {CARD_POLICY: CardNetwork, MLP_POLICY: RawNetwork}


def build_network(spec: Spec, architecture: Architecture, seed: int = 0) -> ActorCritic:
    """A new network of the class that `architecture.policy` names."""
    name = architecture.policy
    if name not in _NETWORKS and ":" not in name:
        raise InputError(f"{unknown('policy', name, _NETWORKS)} It may also be module:MyNetwork.")
    network_class = _NETWORKS.get(name) or import_class(name)
    # By its members, since it may descend from a user's copy of `ActorCritic`.
    if not all(hasattr(network_class, member) for member in ("read", "logits", "remember")):
        raise InputError(f"For mappo, {name} must be a subclass of mappo_network.ActorCritic.")
    keywords = architecture.model_dump()["network"]
    try:
        inspect.signature(network_class).bind(spec, architecture, **keywords)
    except TypeError as error:
        raise InputError(f"options.network does not fit {name}: {error}.") from None
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = cast(Callable[..., ActorCritic], network_class)(spec, architecture, **keywords)
    make_contiguous(network)
    return network


def make_contiguous(network: nn.Module) -> None:
    """Fused Adam pairs a weight with its moments by address, and those are stored row by row."""
    for weights in network.parameters():
        weights.data = weights.data.contiguous()


def model_kind(architecture: Architecture) -> str:
    """The `kind` for `task.model`. NumPy plays the built-in networks, and PyTorch a user's own."""
    return KIND if architecture.policy in _NETWORKS else f"{__name__}:{NetworkAgent.__name__}"


def load_model(network: ActorCritic, model: Model, seat: int) -> None:
    """For `init`: takes a seat's actor and memory, and its critic if that fits.

    The network may be of a subclass of the model's. What only it has keeps its new weights.
    """
    stored, wanted = details_of(model), network.architecture
    if not _descends_from(network, stored.policy):
        raise InputError(
            f"The model's policy is {quoted(stored.policy)}, not {wanted.policy!r} or a class from "
            "which that inherits."
        )
    require_actor(stored, stored.policy, "relu", q_values=False)
    weights = weights_of(model, policies_in(model, network.spec)[seat])
    fresh = arrays_of(network.state_dict())

    anew = _modules(fresh) - _modules(weights)
    critics = [(each.critic, each.critic_layers) for each in (stored, wanted)]
    if critics[0] != critics[1] or model.spec.layout.size != network.spec.layout.size:
        anew.add("critic")
    has_new_memory = not stored.memory or "series_memory" in anew

    def starts_anew(name: str) -> bool:
        is_memory = name.startswith("gru.") or ".recall." in name
        return name.partition(".")[0] in anew or (is_memory and has_new_memory)

    weights = {name: each for name, each in weights.items() if not starts_anew(name)}
    weights |= {name: each for name, each in fresh.items() if starts_anew(name)}
    options = "options.actor_layers" + " and options.memory" * (model.manifest.kind != LAYERS_KIND)
    load_weights(network, weights, model.spec, network.spec, options)


def _descends_from(network: ActorCritic, policy: str) -> bool:
    """By the class's name, since importing one that a model names would run its code."""
    name = _NETWORKS[policy].__name__ if policy in _NETWORKS else policy.rpartition(":")[2]
    return policy == network.architecture.policy or name in (
        each.__name__ for each in type(network).__mro__
    )


def _modules(weights: Mapping[str, Array]) -> set[str]:
    return {name.partition(".")[0] for name in weights}


def require_actor(stored: Details, policy: str, activation: str, q_values: bool) -> None:
    """Refuses to start from a model whose weights would mean something else in this actor."""
    found, wanted = (
        (stored.policy, stored.activation, stored.q_values),
        (policy, activation, q_values),
    )
    if found != wanted:
        old, new = (f"{'a Q-network' if q else name} with {f}" for name, f, q in (found, wanted))
        raise InputError(f"The model is {old}, but this one is {new}.")


def load_weights(
    module: nn.Module, weights: Mapping[str, Array], trained: Spec, spec: Spec, option: str
) -> None:
    """Fills a module, or names the `option` that sets its shape. What signs add starts at 0."""
    shapes = {name: tuple(values.shape) for name, values in module.state_dict().items()}
    grown = dict(zip(_sizes(trained), _sizes(spec), strict=True))
    fits = weights.keys() == shapes.keys() and all(
        weights[name].ndim == len(shape)
        and all(new in (old, grown.get(old)) for old, new in zip(weights[name].shape, shape))  # noqa: B905
        for name, shape in shapes.items()
    )
    if not fits:
        found = {name: values.shape for name, values in weights.items()}
        raise InputError(
            f"The model's layers are {_layers(found)}, but this network's are {_layers(shapes)}. "
            f"Set {option} to fit."
        )
    padded = {name: np.zeros(shape, weights[name].dtype) for name, shape in shapes.items()}
    for name, values in weights.items():
        padded[name][tuple(map(slice, values.shape))] = values
    module.load_state_dict({name: torch.as_tensor(values) for name, values in padded.items()})


def _sizes(spec: Spec) -> tuple[int, ...]:
    features = features_for(spec)
    return features.move_size, features.position_size, spec.layout.size, spec.action_count


def _layers(shapes: Mapping[str, tuple[int, ...]]) -> str:
    matrices = [shape for _, shape in sorted(shapes.items()) if len(shape) == 2]
    return ", ".join(f"{inputs} to {outputs}" for outputs, inputs in matrices) or "none"


class NetworkAgent(PolicyAgent):
    """Plays a model with PyTorch, as that of a user's own network must be played."""

    @cached_property
    def _series(self) -> SeriesSoFar:
        return SeriesSoFar()

    def begin_series(self, rows: Ints) -> None:
        super().begin_series(rows)
        self._series.forget(rows)

    def _network(self, policy: int) -> ActorCritic:
        network = build_network(self.rated_spec, self.details).eval()
        weights = weights_of(self.model, policy)
        try:
            network.load_state_dict(tensors(weights))
        except RuntimeError as error:
            raise InputError(f"This model does not fit the network it names: {error}") from None
        return network

    @torch.no_grad()
    def _run(
        self, network: ActorCritic, observations: Bytes, masks: Bytes, rows: Ints, keep: bool
    ) -> Floats:
        inputs = network.read(observations, masks).to(torch.device("cpu"))
        if getattr(network, "series_memory", None) is not None:
            after = self._series.remember(network, inputs, rows, keep)
        else:
            after = network.remember(inputs, torch.as_tensor(self._memories[rows]))
        if keep:
            self._memories[rows] = after.numpy()
        logits = torch.zeros(masks.shape)
        logits[inputs.lines, inputs.actions] = network.logits(inputs, after)
        return logits.numpy()
