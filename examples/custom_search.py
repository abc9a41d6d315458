"""A search of your own for Partners, over hidden hands from `agents.sample_position`."""

import numpy as np
import typer

import kortspil
from kortspil import agents
from kortspil.envs import Position, Spec, partners_v0
from kortspil.envs.arrays import Array


class Rollouts:
    """Tries each move in a few positions that fit what it knows, and lets `greedy` play on."""

    def __init__(self, spec: Spec, seed: int = 0, samples: int = 4, depth: int = 8) -> None:
        self.spec, self.samples, self.depth = spec, samples, depth
        self.rng = np.random.default_rng(seed)
        rules = {**spec.arguments}
        rules["reward"] = "progress"
        self.env = partners_v0.env(**rules)
        self.greedy = agents.load("greedy", spec, seed=seed)

    def act(self, observation: Array, mask: Array) -> int:
        actions = np.flatnonzero(mask)
        if len(actions) == 1:
            return int(actions[0])
        gains = np.zeros(len(actions))
        for sample in range(self.samples):
            position = agents.sample_position(observation, self.spec, self.rng)
            gains += [self.roll_out(position, action, seed=sample) for action in actions.tolist()]
        return int(actions[gains.argmax()])

    def roll_out(self, position: Position, action: int, seed: int) -> float:
        """What our team gains by this action and the next few."""
        env = self.env
        env.reset(seed=seed, options={"position": position})
        me = env.agent_selection
        env.step(action)
        gain: float = env.rewards[me]
        for _ in env.agent_iter(self.depth):
            seen, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                break
            env.step(self.greedy.act(seen["observation"], seen["action_mask"]))
            gain += env.rewards[me]
        return gain


def main(games: int = 40, env: str = "PartnersShortSeat-v0", opponent: str = "greedy") -> None:
    rules = {"on_illegal": "raise"}
    result = kortspil.evaluate(env, Rollouts, opponent=opponent, games=games, settings=rules)
    print(f"Rollouts against {opponent}: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
