"""MaskablePPO on Klondike, with the policy whose weights are shared across cards."""

from typing import Any

import typer
from sb3_contrib import MaskablePPO

import kortspil
from kortspil.train.sb3 import CardPolicy, make_vec_env

ENV_ID = "KlondikeDirect-v0"
RULES: dict[str, Any] = {"on_illegal": "raise"}


def main(steps: int = 300_000, games: int = 2000) -> None:
    envs = make_vec_env(ENV_ID, n_envs=256, seed=0, **RULES)
    model = MaskablePPO(
        CardPolicy, envs, learning_rate=1e-3, n_steps=32, batch_size=1024, n_epochs=2, seed=0
    )
    model.learn(steps)
    for name, agent in {"trained": model, "random": "random"}.items():
        print(f"{name}: {kortspil.evaluate(ENV_ID, agent, games=games, settings=RULES).estimate}")


if __name__ == "__main__":
    typer.run(main)
