"""REINFORCE in NumPy: a whole learner, short enough to copy as the start of your own."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kortspil import InputError
from kortspil.agents import Model
from kortspil.agents.features import features_for
from kortspil.envs.arrays import Bytes, Flags, Ints
from kortspil.settings import Settings
from kortspil.train import Task

_MOVES_IN_A_ROUND = 32


class Options(Settings):
    key_noun = "option"
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.02


class Reinforce:
    """Learns a softmax over a linear rating of each move's features, from wins alone."""

    def __init__(self, task: Task, **options: Any) -> None:
        self.task = task
        self.options = Options.parse(options)
        self.features = features_for(task.spec)
        self.rng = np.random.default_rng(task.seed)
        self.steps = 0
        self.weights = np.zeros(self.features.move_size)
        self.usual_result = 0.0
        # For each game and seat, the gradient of the log-chance of all its moves so far.
        self.gradients = np.zeros((task.n_envs * task.spec.seats, self.features.move_size))
        self.table = task.table(self)

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        """The table calls this for every seat that is ours."""
        _, lines, actions, moves = self.features.describe(observations, masks)
        firsts = np.searchsorted(lines, np.arange(len(rows)))
        ratings = moves @ self.weights
        chances = np.exp(ratings - np.maximum.reduceat(ratings, firsts)[lines])
        chances /= np.add.reduceat(chances, firsts)[lines]
        chosen = np.lexsort((-ratings - self.rng.gumbel(size=len(lines)), lines))[firsts]
        self.gradients[rows[starts]] = 0
        self.gradients[rows] += moves[chosen] - np.add.reduceat(chances[:, None] * moves, firsts)
        self.steps += len(rows)
        return actions[chosen]

    def learn(self) -> Mapping[str, float]:
        for _ in range(_MOVES_IN_A_ROUND):
            rows, won, _ = self.table.play_round()
            surprises = won - self.usual_result
            self.weights += self.options.learning_rate * surprises @ self.gradients[rows]
            self.usual_result += surprises.sum() / len(self.gradients)
        return {"train/win_rate": self.usual_result}

    def model(self) -> Model:
        layer = {"0.weight": self.weights[None].astype(np.float32), "0.bias": np.zeros(1, "f")}
        return self.task.model("ppo", layer, inputs="moves")

    def start_from(self, model: Model) -> None:
        shapes = {name: values.shape for name, values in model.weights.items()}
        if shapes != {"0.weight": (1, len(self.weights)), "0.bias": (1,)}:
            raise InputError("reinforce starts only from a linear policy, such as one of its own.")
        self.weights[:] = model.weights["0.weight"][0]

    def state(self) -> Any:
        return self.steps, self.weights, self.usual_result

    def restore(self, state: Any) -> None:
        self.steps, self.weights, self.usual_result = state
