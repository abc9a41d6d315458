"""What the value learner learns from, and the source of it that both games share: TD(λ)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple, Protocol, TypeVar

import numpy as np
from pydantic import Field

from kortspil.agents.networks.afterstate import AfterstateAgent, Decisions
from kortspil.agents.networks.value import Features, Network, to_weights
from kortspil.envs.arrays import Floats, Ints
from kortspil.settings import Settings, Share
from kortspil.train.task import Endings, Table, Task

Follower = TypeVar("Follower", bound=AfterstateAgent)

_UNKNOWN = np.nan


class Samples(NamedTuple):
    """Each is a position, or the comparison of a position with an alternative to it."""

    features: Features
    counts: Ints  # How many features the position has.
    targets: Floats  # Its probability of winning, less the alternative's.
    alternative_counts: Ints  # How many of the alternative's features follow: 0 if there is none.


def blank_samples(size: int, width: int) -> Samples:
    counts, alternative_counts = np.zeros((2, size), np.int64)
    features, targets = np.empty((size, width), np.int32), np.full(size, _UNKNOWN, np.float32)
    return Samples(features, counts, targets, alternative_counts)


def gather_samples(parts: Sequence[tuple[Samples, Ints]]) -> Samples:
    """A copy of the samples at these indices of each part, no wider than they need."""
    widths = [(each.counts + each.alternative_counts)[at].max(initial=0) for each, at in parts]
    gathered = blank_samples(sum(len(indices) for _, indices in parts), max(widths, default=0))
    start = 0
    for (samples, indices), width in zip(parts, widths, strict=True):
        place = slice(start, start + len(indices))
        gathered.features[place, :width] = samples.features[indices, :width]
        gathered.counts[place] = samples.counts[indices]
        gathered.targets[place] = samples.targets[indices]
        gathered.alternative_counts[place] = samples.alternative_counts[indices]
        start += len(indices)
    return gathered


def with_known_targets(parts: Sequence[Samples]) -> Samples:
    return gather_samples([(each, np.flatnonzero(~np.isnan(each.targets))) for each in parts])


class Round(NamedTuple):
    samples: Samples
    steps: int
    metrics: Mapping[str, float]


class TargetSource(Protocol):
    """Plays by the learner's network, which changes between its rounds."""

    def collect(self) -> Round:
        """Plays for a second or so. The samples' arrays are the learner's to keep."""


class Turn(NamedTuple):
    """One move in every game."""

    journal: list[tuple[Ints, Decisions]]
    endings: Endings


class TdOptions(Settings):
    trace_decay: Share = 0.7  # λ
    discount: Share = 1.0  # Below 1, a late win is worth less, so self-play does not stall.
    moves_per_round: Annotated[int, Field(ge=2, le=4096)] = 128  # In each game, between updates.


class TdTargets:
    """Gives each afterstate that the agent chose its λ-return. A step is one of its decisions."""

    def __init__(
        self, task: Task, network: Network, options: TdOptions, agent: AfterstateAgent
    ) -> None:
        self.network, self.options, self.agent = network, options, agent
        self.table = task.table(agent)

    def collect(self) -> Round:
        self.agent.follow(self.network)
        before = self.table.decisions
        turns = [self.play_turn() for _ in range(self.options.moves_per_round)]
        samples = with_known_targets(self.samples_of(turns))
        return Round(samples, self.table.decisions - before, win_rate_in(turns))

    def play_turn(self) -> Turn:
        return play_turn(self.agent, self.table)

    def samples_of(self, turns: Sequence[Turn]) -> list[Samples]:
        returns = lambda_returns(turns, self.table, self.options.discount, self.options.trace_decay)
        return list(samples_in(turns, returns))


def untrained(agent_class: type[Follower], task: Task, network: Network) -> Follower:
    """An agent that is yet to `follow` the network."""
    weights = to_weights(network, np.zeros(len(network.embedding), bool))
    return agent_class(task.spec, task.seed, task.model(agent_class.kind, weights))


def play_turn(agent: AfterstateAgent, table: Table) -> Turn:
    agent.journal = []
    return Turn(agent.journal, table.play_round())


def lambda_returns(
    turns: Sequence[Turn], table: Table, discount: float, trace_decay: float
) -> Floats:
    """The return that follows each turn, by turn and by row, as `act_batch` numbers them.

    It is NaN after a seat's last decision in these turns. Errors are measured from the value of the
    move played but added to that of the best, so exploring does not lower the returns.
    """
    later = np.full(table.games.size * table.games.spec.seats, _UNKNOWN, np.float32)
    returns = np.empty((len(turns), len(later)), np.float32)
    for index, (journal, endings) in reversed(list(enumerate(turns))):
        later[endings.rows] = np.where(endings.truncated, _UNKNOWN, endings.won)
        returns[index] = later
        for rows, decisions in journal:
            surprise = np.nan_to_num(later[rows] - decisions.values)
            earlier = np.clip(discount * decisions.best + trace_decay * surprise, 0, 1)
            weighed = decisions.counts > 0
            later[rows[weighed]] = earlier[weighed]
    return returns


def samples_in(turns: Sequence[Turn], returns: Floats) -> Iterator[Samples]:
    """The turns' decisions, last first. A target is NaN where there is nothing to learn."""
    for turn, later in zip(turns[::-1], returns[::-1], strict=True):
        for rows, (_, features, counts, *_) in turn.journal:
            targets = np.where(counts > 0, later[rows], _UNKNOWN)
            yield Samples(features, counts, targets, np.zeros_like(counts))


def win_rate_in(turns: Sequence[Turn]) -> dict[str, float]:
    """The metric for the curves, if any game has ended."""
    won = np.concatenate([turn.endings.won for turn in turns])
    return {"train/win_rate": float(won.mean())} if len(won) else {}
