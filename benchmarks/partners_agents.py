"""The tables and the plot of docs/partners-agents.md: `python -m benchmarks.partners_agents`."""

import math
import time
from pathlib import Path

import numpy as np
import typer

from benchmarks.strength_plot import Point, draw
from kortspil import agents
from kortspil.envs.arrays import Bytes
from kortspil.envs.catalog import spec_for
from kortspil.evaluation import Evaluation, evaluate

NETWORK = "master,nodes=0"
PLOTTED_AGAINST = "value"
# Agent, opponent and games.
MATCHES = [
    ("heuristic", "greedy", 2000),
    ("ppo", "greedy", 2000),
    ("value", "greedy", 2000),
    ("value", "heuristic", 2000),
    (NETWORK, "heuristic", 2000),
    (NETWORK, "value", 2000),
    (NETWORK, NETWORK, 400),
    ("expert", "value", 600),
    ("master", "value", 300),
    ("master", "expert", 600),
]
_TIMED_GAMES, _TIMED_MOVES, _TIMED_EVERY = 64, 600, 20


def measure(agent: str, opponent: str, games: int, workers: int) -> Evaluation:
    result = evaluate("partners", agent, opponent=opponent, games=games, workers=workers)
    low, high = result.interval
    print(
        f"| `{agent}` | `{opponent}` | {result.games:,} | {result.win_rate:.1%} "
        f"| {low:.1%} to {high:.1%} | {result.mean_length:,.0f} | {result.truncated} |",
        flush=True,
    )
    return result


def positions() -> tuple[Bytes, Bytes]:
    """Observations and masks from all through some games between `value` teams."""
    games = spec_for("partners").new_games(_TIMED_GAMES)
    games.start(games.rows, games.rows)
    player, seen = agents.load("value", games.spec, 0), []
    for _ in range(_TIMED_MOVES):
        seen.append(views := games.observe(games.rows))
        games.step(games.rows, player.act_batch(*views, games.rows, games.moves == 0))
        games.deal_anew(games.over(games.rows))
    observations, masks = zip(*seen[::_TIMED_EVERY], strict=True)
    return np.concatenate(observations), np.concatenate(masks)


def milliseconds_a_move(agent: str, observations: Bytes, masks: Bytes) -> float:
    player = agents.load(agent, spec_for("partners"), 0)
    rows, starts = np.arange(len(masks)), np.ones(len(masks), bool)
    player.act_batch(observations[:1], masks[:1], rows[:1], starts[:1])  # This may compile.
    began = time.process_time()
    player.act_batch(observations, masks, rows, starts)
    milliseconds = 1000 * (time.process_time() - began) / len(rows)
    print(f"| `{agent}` | {milliseconds:.2g} |", flush=True)
    return milliseconds


def plot(rates: dict[str, tuple[float, float, float]], path: Path) -> None:
    """`rates` holds each agent's win rate and the ends of its interval."""
    print("\n| Agent | ms a move |\n|---|---:|")
    seen = positions()
    rates = rates | {PLOTTED_AGAINST: (0.5, 0.5, 0.5)}  # Both teams play every deal alike.
    points = {name: Point(milliseconds_a_move(name, *seen), *rate) for name, rate in rates.items()}
    title = f"Partners, against a team of {PLOTTED_AGAINST}"
    draw(title, "Milliseconds a move", points, path, above=["expert"])


def main(
    share: float = 1.0, workers: int = 1, picture: Path = Path("docs/images/partners-agents.png")
) -> None:
    """Plays a `share` of each match's games."""
    print("| Agent | Opponent | Games | Won | 95% interval | Decisions a game | Truncated |")
    print("|---|---|---:|---:|---|---:|---:|")
    rates = {}
    for agent, opponent, games in MATCHES:
        result = measure(agent, opponent, 2 * math.ceil(games * share / 2), workers)
        if opponent == PLOTTED_AGAINST:
            rates[agent] = (result.win_rate, *result.interval)
    plot(rates, picture)


if __name__ == "__main__":
    typer.run(main)
