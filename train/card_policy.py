"""The policy whose weights are shared across cards."""

import inspect
from functools import cached_property
from itertools import count
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from kortspil.agents.features import features_for, unseen_cards
from kortspil.envs.arrays import Array
from kortspil.envs.catalog import spec_behind
from kortspil.errors import InputError
from kortspil.train.logits import IMPOSSIBLE, checked_logits, draw_moves, legal_log_softmax
from kortspil.train.mappo_network import Inputs
from kortspil.train.networks.layers import dense_layers

_DEFAULT_LAYERS = {"pi": [64, 32], "vf": [128, 32]}
_MOST_KEPT_BYTES = 1 << 28
_MOST_CALLERS = 4  # Between an algorithm and its policy: SB3's own, and a subclass or two.


class CardPolicy(MaskableActorCriticPolicy):
    """For MaskablePPO, on either game: one small network gives each card's move its logit.

    It runs on the legal moves only; `kortspil.agents.features` says what it reads. If
    Partners' `state()` follows each observation, the critic alone reads its hands and gifts.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete[np.int64],
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        activation_fn: type[nn.Module] = nn.ReLU,
        **arguments: Any,
    ) -> None:
        spec = spec_behind(observation_space)
        if spec is None:
            raise InputError("CardPolicy needs a kortspil environment's own observation space.")
        if "features_extractor_class" in arguments:
            raise InputError("CardPolicy takes no features extractor: use MlpPolicy for that.")
        self.features = features_for(spec)
        layers = _DEFAULT_LAYERS if net_arch is None else net_arch
        super().__init__(
            observation_space, action_space, lr_schedule, layers, activation_fn, **arguments
        )

    def _build(self, lr_schedule: Schedule) -> None:
        sizes: Any = self.net_arch
        if not isinstance(sizes, dict):
            sizes = {"pi": sizes, "vf": sizes}
        sizes = _DEFAULT_LAYERS | sizes
        self.actor = self._stack([self.features.move_size, *sizes["pi"], 1], 0.01)
        critic_only = self._unseen(torch.zeros(1, self.features_dim)).shape[1]
        self.critic = self._stack([self.features.position_size + critic_only, *sizes["vf"], 1], 0.1)
        arguments = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        if self.optimizer_class is torch.optim.Adam:
            arguments = {"fused": True} | arguments
        self.optimizer = self.optimizer_class(self.parameters(), **arguments)

    def _stack(self, sizes: list[int], last_gain: float) -> nn.Sequential:
        """The layers of `mappo`'s `CardNetwork`, under the names that SB3's zip files hold."""
        *hidden, last = dense_layers(sizes, last_gain)
        activated = (each for layer in hidden for each in (layer, self.activation_fn()))
        return nn.Sequential(*activated, last)

    @property
    def device(self) -> torch.device:
        """SB3's searches the modules each time, and it is asked for at every step."""
        return cast(nn.Linear, next(iter(self.actor))).weight.device

    def set_training_mode(self, mode: bool) -> None:
        if self.training and not mode:  # A rollout begins.
            self._rollout.clear()
        super().set_training_mode(mode)
        self._follow_rules_of_caller()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        arrays = self._read(obs, action_masks)
        self._rollout.keep(self._keys(obs, action_masks), arrays)
        inputs = arrays.to(self.device)
        log_probabilities = self._log_probabilities(inputs)
        if deterministic:
            best = self._by_action(inputs, log_probabilities).argmax(1)
            moves = (inputs.actions == best[inputs.lines]).nonzero()[:, 0]
        else:
            uniform = torch.rand(len(obs), dtype=torch.float64).numpy()
            choices, _ = draw_moves(log_probabilities.numpy(force=True), arrays.counts, uniform)
            moves = torch.as_tensor(arrays.firsts + choices, device=self.device)
        return inputs.actions[moves], self._values(obs, inputs), log_probabilities[moves]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        kept = self._rollout.find(self._keys(obs, action_masks))
        inputs = (kept or self._read(obs, action_masks)).to(self.device)
        log_probabilities, lines = self._log_probabilities(inputs), inputs.lines
        is_taken = inputs.actions == actions[lines]
        taken = log_probabilities.new_full((len(obs),), IMPOSSIBLE)
        taken[lines[is_taken]] = log_probabilities[is_taken]
        terms = log_probabilities.exp() * log_probabilities
        entropy = -torch.zeros_like(taken).index_add(0, lines, terms)
        return self._values(obs, inputs), taken, entropy

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> MaskableDistribution:
        inputs = self._read(obs, action_masks).to(self.device)
        logits = self._by_action(inputs, self._logits(inputs))
        distribution: MaskableDistribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution

    def predict_values(self, obs: Any) -> Tensor:
        no_moves = np.zeros((len(obs), self.features.spec.action_count), np.int8)
        return self._values(obs, self._read(obs, no_moves).to(self.device))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        parameters = super()._get_constructor_parameters()
        del parameters["features_extractor_class"]
        return parameters

    @cached_property
    def _rollout(self) -> "_RolloutFeatures":
        return _RolloutFeatures()

    def _follow_rules_of_caller(self) -> None:
        """Takes up the rules of the environment that its algorithm has now.

        After `load(path, env)` or `set_env`, SB3 keeps the old environment's space and tells the
        policy nothing. The call that begins each rollout is the only way to the new one.
        """
        frame = inspect.currentframe()
        for _ in range(1 + _MOST_CALLERS):
            frame = frame and frame.f_back
            caller = frame.f_locals.get("self") if frame else None
            if isinstance(caller, BaseAlgorithm) and caller.env and caller.policy is self:
                space = caller.env.observation_space
                if space is not self.observation_space and (spec := spec_behind(space)):
                    self.observation_space = caller.observation_space = space
                    self.features = features_for(spec)
                    self._rollout.clear()
                return

    def _read(self, obs: Any, masks: Any) -> Inputs:
        threads = torch.get_num_threads()
        return Inputs.described(self.features.describe(*self._arrays(obs, masks), threads))

    def _keys(self, obs: Tensor, masks: Any) -> list[bytes]:
        """Each observation and its mask, as bytes."""
        observations, masks = self._arrays(obs, masks)
        lines = np.hstack(
            [observations.astype(np.int8, copy=False), np.packbits(masks, 1).view("b")]
        )
        keys: list[bytes] = lines.view(f"V{lines.shape[1]}")[:, 0].tolist()
        return keys

    def _arrays(self, obs: Tensor, masks: Any) -> tuple[Array, Array]:
        if torch.jit.is_tracing() or torch.compiler.is_compiling():  # type: ignore[attr-defined, no-untyped-call]
            raise InputError(
                "CardPolicy cannot be traced or exported to ONNX, since it computes its features "
                "outside PyTorch. Export an MlpPolicy, or play this one through kortspil.agents."
            )
        spec = self.features.spec
        if masks is None:
            masks = np.ones((len(obs), spec.action_count), np.int8)
        masks = masks.cpu().numpy() if isinstance(masks, Tensor) else np.asarray(masks)
        observations = obs[:, : spec.layout.size].cpu().numpy()
        return observations, masks.reshape(len(obs), spec.action_count) != 0

    def _logits(self, inputs: Inputs) -> Tensor:
        return checked_logits(self.actor(inputs.moves)[:, 0])

    def _log_probabilities(self, inputs: Inputs) -> Tensor:
        if not inputs.counts.all():
            raise InputError("An action mask allows nothing.")
        return legal_log_softmax(self._logits(inputs), inputs.lines, len(inputs.counts))

    def _by_action(self, inputs: Inputs, of_moves: Tensor) -> Tensor:
        table = of_moves.new_full((len(inputs.counts), self.features.spec.action_count), IMPOSSIBLE)
        return table.index_put_((inputs.lines, inputs.actions), of_moves)

    def _values(self, obs: Tensor, inputs: Inputs) -> Tensor:
        values: Tensor = self.critic(torch.cat([inputs.positions, self._unseen(obs)], 1))
        return values

    def _unseen(self, obs: Tensor) -> Tensor:
        """What the critic reads of the `state()` that follows each observation, if one does."""
        spec = self.features.spec
        states = obs[:, spec.layout.size :].cpu().numpy()
        unseen = unseen_cards(spec, states) if states.shape[1] else states
        return torch.as_tensor(unseen, dtype=torch.float32, device=self.device)


class _RolloutFeatures:
    """The features of a rollout's steps, so that no epoch computes them again.

    SB3 hands back shuffled observations and masks with no index, so these are the keys.
    """

    def __init__(self) -> None:
        self.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return _RolloutFeatures, ()

    def clear(self) -> None:
        self._lines: dict[bytes, int] = {}
        self._parts: list[Inputs] = []
        self._count = self._bytes = 0

    def keep(self, keys: list[bytes], inputs: Inputs) -> None:
        self._bytes += sum(map(len, keys)) + sum(part.nbytes for part in inputs)
        if self._bytes <= _MOST_KEPT_BYTES:
            self._lines.update(zip(keys, count(self._count)))
            self._parts.append(inputs)
            self._count += len(keys)

    def find(self, keys: list[bytes]) -> Inputs | None:
        try:
            lines = np.array([self._lines[key] for key in keys])
        except KeyError:
            return None
        if len(self._parts) > 1:
            self._parts = [Inputs.join(self._parts)]
        return self._parts[0].take(lines)
