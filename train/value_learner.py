"""Afterstate TD(λ): learns the chance of winning from wins and losses alone, in either game."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kortspil.agents import value_network
from kortspil.agents.afterstate import KIND, SIGNING_KIND, AfterstateAgent, Decisions
from kortspil.agents.model import Model
from kortspil.agents.plugins import import_class
from kortspil.agents.registry import MODEL_KINDS
from kortspil.envs.arrays import Floats, Ints
from kortspil.settings import Settings
from kortspil.train.table import Endings
from kortspil.train.task import Task

Share = Annotated[float, Field(ge=0, le=1)]
_UNKNOWN = np.nan


class ValueOptions(Settings):
    key_noun = "option of the value learner"

    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.01  # Falls in a line to 0.
    trace_decay: Share = 0.7  # λ
    discount: Share = 1.0  # Below 1, a late win is worth less, so self-play does not stall.
    exploration: Share = 0.0
    moves_per_round: Annotated[int, Field(ge=2, le=4096)] = 128  # In each game, between updates.


class ValueLearner:
    """Plays a round of moves in every game, then learns from them in a shuffled order."""

    def __init__(self, task: Task, **options: Any) -> None:
        self.task = task
        self.options = ValueOptions.parse(options)
        self.steps = 0
        self.kind = KIND if task.spec.without_signs is task.spec else SIGNING_KIND
        class_name = MODEL_KINDS[task.spec.game][self.kind].agent_class
        agent_class: type[AfterstateAgent] = import_class(class_name)
        self.network = value_network.new_network(agent_class.feature_count, task.seed)
        self.met = np.zeros(agent_class.feature_count, bool)  # The features seen in training.
        self.agent = agent_class(task.spec, task.seed, self.model())
        self.agent.network = self.network
        self.agent.exploration = self.options.exploration
        self.table = task.table(self.agent)
        self.rng = np.random.default_rng(task.seed)

    def learn(self) -> dict[str, float]:
        rate = self.options.learning_rate * max(1 - self.steps / self.task.steps, 0)
        before = self.table.decisions
        turns = [self._play_turn() for _ in range(self.options.moves_per_round)]
        self.steps += self.table.decisions - before

        chairs = self.task.n_envs * self.task.spec.seats
        later = np.full(chairs, _UNKNOWN, np.float32)
        decided, targets = [], []
        for journal, endings in reversed(turns):
            later[endings.rows] = np.where(endings.truncated, _UNKNOWN, endings.won)
            for rows, decisions in journal:
                decided.append(decisions)
                targets.append(_step_back(later, rows, decisions, self.options))
        figures = {"train/learning_rate": rate}
        if decided:
            figures["train/squared_error"] = self._fit(decided, np.concatenate(targets), rate)
        if len(won := np.concatenate([endings.won for _, endings in turns])):
            figures["train/win_rate"] = float(won.mean())
        return figures

    def model(self) -> Model:
        return self.task.model(self.kind, value_network.to_weights(self.network, self.met))

    def state(self) -> Any:
        return self.steps, self.network.embedding, self.network.head, self.met

    def restore(self, state: Any) -> None:
        self.steps, self.network.embedding[:], self.network.head[:], self.met = state

    def _play_turn(self) -> tuple[list[tuple[Ints, Decisions]], Endings]:
        self.agent.journal = []
        return self.agent.journal, self.table.play_round()

    def _fit(self, decided: list[Decisions], targets: Floats, rate: float) -> float:
        features = np.concatenate([each.features for each in decided])
        counts = np.concatenate([each.counts for each in decided])
        order = self.rng.permutation(np.flatnonzero(~np.isnan(targets)))
        return value_network.learn(self.network, features, counts, targets, order, rate, self.met)


def _step_back(later: Floats, rows: Ints, decisions: Decisions, options: ValueOptions) -> Floats:
    """Gives these decisions their λ-returns, and updates `later` for the decisions before them.

    `later` holds, for each game and seat, the return that follows. It is unknown after a seat's
    last decision of a round, which is then not learnt from. Errors are measured from the value of
    the move played but added to that of the best, so exploring does not lower the targets.
    """
    weighed = decisions.counts > 0
    targets = np.where(weighed, later[rows], _UNKNOWN)
    surprise = np.nan_to_num(targets - decisions.values)
    returns = np.clip(options.discount * decisions.best + options.trace_decay * surprise, 0, 1)
    later[rows[weighed]] = returns[weighed]
    return targets
