"""Fixed games of the released agents under the rules that they were built for: a digest a game."""

import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym

import kortspil
from kortspil import agents
from tests.release.recordings import SAMPLES, digest

GAMES = 8
PARTNERS_RUN = SAMPLES / "partners-run"
SB3_MODELS = {"klondike": SAMPLES / "sb3-klondike.zip", "partners": SAMPLES / "sb3-partners.zip"}

_COLUMNS = ["game", "seed", "deal", "seat", "won", "result", "moves", "illegal_moves"]
_STYLES = ["cautious", "aggressive", "runner", "blocker", "selfish"]
_SHORT = "PartnersShortSeat-v0"


def acted(env_id, agent, **arguments):
    """As in a user's own loop."""
    env = gym.make(env_id, **arguments)
    player, games = agents.load(agent, env, seed=3), []
    for seed in range(GAMES):
        observation, info = env.reset(seed=seed)
        player.reset()
        actions, over = [], False
        while not over:
            actions.append(player.act(observation, info["action_mask"]))
            observation, _, terminated, truncated, info = env.step(actions[-1])
            over = terminated or truncated
        games.append(digest([actions, info["is_success"]]))
    return games


def evaluated(env_id, agent, **options):
    """Each game's row in the CSV file, and all its moves."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "games.jsonl")
        result = kortspil.evaluate(env_id, agent, games=GAMES, seed=5, record=path, **options)
        moves = [record.actions for record in kortspil.read_records(path)]
    heading, *rows = result.rows()
    rows = [[row[heading.index(column)] for column in _COLUMNS] for row in rows]
    return [digest(game) for game in zip(rows, moves, strict=True)]


def _without_networks():
    limit = {"max_episode_steps": 150}
    for agent in ["random", "greedy"]:
        yield acted, "KlondikeDirect-v0", agent, {}
        yield evaluated, "klondike", agent, {}
        for env_id in ["Klondike-v0", "KlondikeTwoDecks-v0", "KlondikeThreePasses-v0"]:
            yield evaluated, env_id, agent, {"settings": limit}
    yield evaluated, "klondike", "greedy", {"deals": "pysol:1-20", "first_deal": 4}
    yield evaluated, "klondike", "random", {"stream": "selection", "first_deal": 90, "batch": 3}
    for agent in ["random", "greedy", "heuristic"]:
        yield acted, _SHORT, agent, {"partner": agent}
        yield evaluated, "partners", agent, {"opponent": "greedy"}
    for style in _STYLES:
        yield evaluated, _SHORT, f"heuristic,style={style}", {"opponent": "heuristic"}
    for settings in [
        {"players": 2, "overshoot": "forbid"},
        {"ours.open_hands": "partner", "theirs.exchange": "none"},
        {"max_deals": 4, "exchange": "random"},
    ]:
        yield evaluated, _SHORT, "heuristic", {"opponent": "greedy", "settings": settings}
    yield evaluated, _SHORT, "heuristic", {"partner": "random", "opponent": "greedy"}


def _with_networks():
    for agent in ["ppo", "ppo,deterministic=false", "value", "expert"]:
        yield acted, "KlondikeDirect-v0", agent, {}
        yield evaluated, "klondike", agent, {}
        yield acted, "PartnersSeat-v0", agent, {"max_episode_steps": 20}
        yield evaluated, "partners", agent, {"opponent": "greedy"}
    for agent in ["value", "expert"]:
        yield acted, "Klondike-v0", agent, {}
        yield evaluated, "Klondike-v0", agent, {}
    yield evaluated, "klondike", "expert,nodes=10", {}
    few_deals = {"opponent": "value", "settings": {"max_deals": 4}}
    yield evaluated, "partners", "expert,nodes=8,depth=2", few_deals


def _named(cases):
    return {
        f"{play.__name__} {agent} {env_id} {options}": partial(play, env_id, agent, **options)
        for play, env_id, agent, options in cases
    }


def differing(games, released):
    return [
        number
        for number, pair in enumerate(zip(games, released, strict=True))
        if len(set(pair)) > 1
    ]


WITH_NETWORKS = _named(_with_networks())
AGENT_GAMES = _named(_without_networks()) | WITH_NETWORKS
SAMPLE_GAMES = {
    "run": partial(evaluated, "klondike", SAMPLES / "run"),
    "partners-run": partial(evaluated, "partners", PARTNERS_RUN, opponent="greedy"),
    "sb3-klondike": partial(evaluated, "KlondikeDirect-v0", SB3_MODELS["klondike"]),
    "sb3-partners": partial(
        evaluated, "PartnersSeat-v0", SB3_MODELS["partners"], opponent="greedy"
    ),
}
# Another processor may round a near tie the other way, which changes the rest of that game.
LOST_TO_ROUNDING = 1
