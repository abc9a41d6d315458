"""MaskablePPO in one seat of Partners, beside and against `greedy`; saved, loaded and evaluated."""

from pathlib import Path
from typing import Any

import typer
from sb3_contrib import MaskablePPO

import kortspil
from kortspil.train.sb3 import CardPolicy, make_vec_env

ENV_ID = "PartnersSeat-v0"
RULES: dict[str, Any] = {"reward": "progress", "on_illegal": "raise"}


def main(steps: int = 200_000, games: int = 400, out: Path = Path("runs/partners.zip")) -> None:
    envs = make_vec_env(ENV_ID, n_envs=256, seed=0, partner="greedy", opponents="greedy", **RULES)
    model = MaskablePPO(
        CardPolicy, envs, learning_rate=1e-3, n_steps=32, batch_size=1024, n_epochs=2, seed=0
    )
    model.learn(steps)
    out.parent.mkdir(parents=True, exist_ok=True)
    model.save(out)
    result = kortspil.evaluate(ENV_ID, out, opponent="greedy", games=games, settings=RULES)
    print(f"{out} against greedy: {result.estimate}")


if __name__ == "__main__":
    typer.run(main)
