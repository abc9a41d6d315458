"""What is measured. Each table is a header and rows of text."""

import math
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from benchmarks.costs import bytes_per_game, memory_growth, start_up_seconds, training_share
from benchmarks.timing import steps_per_second
from benchmarks.workloads import (
    Aec,
    AllSeats,
    Arithmetic,
    Batch,
    Floor,
    OpenSpiel,
    Replay,
    Single,
    Workload,
)

Table = list[list[str]]

DIRECT, PLAIN, TWO_DECKS = "KlondikeDirect-v0", "Klondike-v0", "KlondikeTwoDecks-v0"
SEAT, ALL_SEATS = "PartnersSeat-v0", "partners_v0.vector_env"
OTHER_SEATS: dict[str, Any] = {DIRECT: {}, SEAT: {"partner": "random", "opponents": "random"}}
GAMES, THREADED_GAMES = 1024, 4096
BATCH_SIZES = [4**power for power in range(9)]
REPEATS = 7
# Enough steps in each game for games to end and fall out of step with each other.
_FEWEST_ROUNDS = 60


def against_open_spiel(scale: float, runs: int) -> Table:
    steps, rounds = math.ceil(50_000 * scale), math.ceil(500 * scale)
    vector = f"`make_vec`, {GAMES:,} games"
    klondike: dict[str, Workload] = {}
    for env_id in (DIRECT, PLAIN, TWO_DECKS):
        klondike[f"`{env_id}`, `make`"] = Single(env_id, steps)
        klondike[f"`{env_id}`, {vector}"] = Batch(env_id, GAMES, rounds)
    partners = {
        "`partners_v0.env()`, `step` and `last`": Aec(steps),
        f"`{ALL_SEATS}`, {GAMES:,} games": AllSeats(GAMES, 2 * rounds),
        f"`{SEAT}`, {vector}, the learner's steps": Batch(SEAT, GAMES, rounds, **OTHER_SEATS[SEAT]),
    }
    return [
        ["What", "Steps a second", "× OpenSpiel", f"Range of {runs} runs"],
        *_beside_peer(klondike, "solitaire", steps, runs),
        *_beside_peer(partners, "hanabi", steps, runs, players=4),
    ]


def _beside_peer(
    ours: dict[str, Workload], name: str, steps: int, runs: int, **parameters: int
) -> Table:
    peer = f"OpenSpiel's `{name}`, in place"
    workloads = {peer: OpenSpiel(name, steps, **parameters), **ours}
    by_run, table = [steps_per_second(workloads, REPEATS) for _ in range(runs)], []
    for each in workloads:
        speed = median(speeds[each] for speeds in by_run)
        ratios = [speeds[each] / speeds[peer] for speeds in by_run]
        spread = f"{min(ratios):.1f}× to {max(ratios):.1f}×"
        table.append([each, _rounded(speed), f"{median(ratios):.1f}×", spread])
    return table


def batch_sizes(scale: float) -> Table:
    table = [[f"Games of `{DIRECT}`", "Steps a second", "With `copy=False`", "The floor"]]
    for size in (size for size in BATCH_SIZES if size <= BATCH_SIZES[-1] * scale):
        rounds = math.ceil(max(_FEWEST_ROUNDS, 300_000 / (size + 50)) * scale)
        batch = Batch(DIRECT, size, rounds)
        in_place = Batch(DIRECT, size, rounds, like=batch, copy=False)
        speeds = steps_per_second(
            dict(enumerate([batch, in_place, Floor(DIRECT, size, rounds)])), 3
        )
        table.append([f"{size:,}", *map(_rounded, speeds.values())])
    return table


def threads(scale: float) -> Table:
    table = [[f"{THREADED_GAMES:,} games", "One thread", "Two threads", "Gain", "Results"]]
    rounds = math.ceil(300 * scale)
    makers: dict[str, tuple[Callable[..., Replay], int]] = {
        f"`{DIRECT}`": (partial(Batch, DIRECT), rounds),
        f"`{TWO_DECKS}`": (partial(Batch, TWO_DECKS), rounds),
        f"`{ALL_SEATS}`": (AllSeats, rounds),
        f"`{SEAT}` beside `greedy`": (partial(Batch, SEAT), math.ceil(rounds / 10)),
        f"`{SEAT}` beside `random`": (partial(Batch, SEAT, **OTHER_SEATS[SEAT]), rounds),
    }
    for name, (make, own_rounds) in makers.items():
        one = make(THREADED_GAMES, own_rounds)
        two = make(THREADED_GAMES, own_rounds, like=one, threads=2)
        cells = _thread_gain(one, two)
        results = "identical" if one.fingerprint() == two.fingerprint() else "DIFFERENT"
        table.append([name, *cells, results])
    steps = math.ceil(200_000_000 * scale)
    cells = _thread_gain(Arithmetic(steps, threads=1), Arithmetic(steps, threads=2))
    return [*table, ["Mere arithmetic, for what the two CPUs allow", *cells, ""]]


def _thread_gain(one: Workload, two: Workload) -> list[str]:
    slow, fast = steps_per_second({1: one, 2: two}, REPEATS, time.perf_counter).values()
    return [_rounded(slow), _rounded(fast), f"{fast / slow:.2f}×"]


def costs(scale: float, cold: bool) -> Table:
    steps = math.ceil(10_000_000 * scale)
    columns = []
    for env_id, config in [(DIRECT, "klondike-quick"), (SEAT, "partners-quick")]:
        first, later = start_up_seconds(env_id, cold)
        columns.append(
            [
                f"`{env_id}`",
                f"{training_share(config, math.ceil(10 * scale)):.1%}",
                f"{bytes_per_game(env_id, **OTHER_SEATS[env_id]):,} bytes",
                f"{memory_growth(env_id, steps, **OTHER_SEATS[env_id]) / 1e6:+.1f} MB",
                f"{first:.1f} s" if cold else "not measured",
                f"{later:.1f} s",
            ]
        )
    titles = [
        "What",
        "The environment's share of the quick config's training",
        "All that a batch keeps for a game",
        f"Change in resident memory over {steps:,} steps",
        "Start-up to the first step, the first time",
        "Start-up to the first step, afterwards",
    ]
    return [list(row) for row in zip(titles, *columns, strict=True)]


def _rounded(speed: float) -> str:
    """To three figures, which is more than two runs agree on."""
    return f"{float(f'{speed:.3g}'):,.0f}"
