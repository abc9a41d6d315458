"""An agent of your own for Klondike. From this folder, it also enters the command line:

kortspil compare custom_agent:Digger random greedy
"""

import numpy as np
import typer

import kortspil
from kortspil.agents import Spec
from kortspil.envs.arrays import Array


class Digger:
    """Moves the card that has the most face-down cards under it."""

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        self.spec = spec
        self.rng = np.random.default_rng(seed)

    def act(self, observation: Array, mask: Array) -> int:
        hidden_below = self.spec.fields(observation)["face_down_below"]
        # After `resign` and `draw`, every card has the same number of actions, one after the other.
        actions_per_card = (len(mask) - 2) // len(hidden_below)
        scores = np.concatenate([[0, 0], np.repeat(hidden_below, actions_per_card)])
        return int(np.where(mask, scores + self.rng.random(len(mask)), -1).argmax())


def main(games: int = 2000) -> None:
    for name, agent in {"Digger": Digger, "random": "random"}.items():
        result = kortspil.evaluate("klondike", agent, games=games, settings={"on_illegal": "raise"})
        print(f"{name}: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
