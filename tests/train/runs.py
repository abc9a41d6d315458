"""Runs that take a moment, and a learner as a user would write one."""

import json
import time

import numpy as np

from kortspil.train.task import vector_env

FEW_GAMES = {"evaluation.every": 10**9, "evaluation.games": 4, "evaluation.final_games": 4}
TINY = {"n_envs": 8, "steps": 256, **FEW_GAMES}
TINY_PPO = TINY | {"options.n_steps": 16, "options.batch_size": 64}
COUNTING = {"learner": "tests.train.runs:Counting", **FEW_GAMES, "steps": 10}
# Its curves get their first point within a moment, and it takes minutes to end.
NEVER_SAVING = COUNTING | {
    "learner": "tests.train.runs:Slow",
    "steps": 5000,
    "checkpoint_seconds": 3600,
}


def has_stepped(run):
    return any(path.stat().st_size for path in run.glob("tensorboard/*"))


def write_config(folder, env="KlondikeDirect-v0", **changes):
    """A user's own config file, for a few steps of `reinforce`."""
    evaluation = {"games": 2, "final_games": 4, "every": 1000}
    values = {"env": env, "learner": "reinforce", "steps": 200, "n_envs": 4}
    (path := folder / "tiny.yaml").write_text(
        json.dumps(values | {"evaluation": evaluation} | changes)
    )
    return path


def command(*arguments, **settings):
    """The arguments of `kortspil train`."""
    pairs = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return ["train", *map(str, arguments), *pairs]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def curve(folder, tag):
    # Here, since runs in other processes import this module for its learners.
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return [(event.step, event.value) for event in events.Scalars(tag)]


def positions(env_id, count=24, moves=12, **arguments):
    """A spec, and observations with their masks from some way into random games."""
    envs = vector_env(env_id, count, **arguments)
    observations, info = envs.reset(seed=1)
    envs.action_space.seed(1)
    for _ in range(moves):
        actions = envs.action_space.sample(mask=tuple(info["action_mask"]))
        observations, *_, info = envs.step(actions)
    return envs.game_spec, observations, info["action_mask"]


class Counting:
    """Takes one step a round. Its model plays the first legal action, and holds the step count."""

    fails_at = None
    error = RuntimeError

    def __init__(self, task, stride=1):
        self.task, self.stride, self.steps = task, stride, 0

    def learn(self):
        if self.steps == self.fails_at:
            raise self.error
        self.steps += self.stride
        return {"count": self.steps, "undefined": float("nan")}

    def model(self):
        return self.task.model("tests.train.runs:FirstLegal", {"steps": np.array([self.steps])})

    def state(self):
        return self.steps

    def restore(self, state):
        self.steps = state


class Slow(Counting):
    def learn(self):
        time.sleep(0.05)
        return super().learn()


class Diverging(Counting):
    """With a learning rate above 1, its weights are NaN from step 5."""

    def __init__(self, task, learning_rate=0):
        super().__init__(task)
        self.learning_rate = learning_rate

    def model(self):
        model = super().model()
        if self.learning_rate > 1 and self.steps >= 5:
            model.weights["steps"] = np.array([np.nan])
        return model


class FirstLegal:
    def __init__(self, spec, model):
        self.steps = model.weights["steps"].item()

    def act(self, observation, mask):
        return int(mask.argmax())
