"""Fixed games in every released environment, played at random and boiled down to digests."""

import json
from collections import Counter
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo

from kortspil.envs import partners_v0
from tests.release.recordings import SAMPLES, Digests

KLONDIKE_IDS = [
    "Klondike-v0",
    "KlondikeDirect-v0",
    "KlondikeDraw1-v0",
    "KlondikeTwoDecks-v0",
    "KlondikeRelaxed-v0",
    "KlondikeThreePasses-v0",
]
SEAT_IDS = ["PartnersSeat-v0", "PartnersShortSeat-v0"]
AEC_IDS = {"kortspil/partners-v0": {}, "kortspil/partners_short-v0": {"head_start": True}}
POSITIONS = SAMPLES / "positions-v1.json"

_MODES = ["NextStep", "SameStep", "Disabled"]
_INFO_KEYS = ["is_success", "illegal_action", "seat", "partner", "opponents"]  # More may come.
_ROWS = 16
_SLIPS = 0.05  # The share of moves that ignore the mask, in the games that have such moves.

_KLONDIKE_VARIANTS = [
    ("Klondike-v0", {"draw": 2, "take_back": True, "max_episode_steps": 90}),
    ("Klondike-v0", {"draw": 1, "max_passes": 1, "open_cards": True}),
    ("Klondike-v0", {"split_runs": "to_foundation", "slips": _SLIPS, "max_episode_steps": 60}),
    ("Klondike-v0", {"direct_stock": True, "on_illegal": "raise"}),
    ("KlondikeDirect-v0", {"draw": 1, "build": "any", "empty_column": "any", "reward": "win"}),
    ("KlondikeDirect-v0", {"decks": 2, "draw": 1, "build": "other_suit", "slips": _SLIPS}),
    ("KlondikeDirect-v0", {"take_back": True, "open_cards": True, "max_episode_steps": 70}),
]
_PARTNERS_VARIANTS = [
    {"reward": "progress", "overshoot": "forbid"},
    {"players": 2, "reward": "progress"},
    {"players": 3, "exchange": "random"},
    {"open_hands": ["partner", "all"], "exchange": ["none", "choose"]},
    {"deck": {"start": 8, "7": 8, "swap": 4, "-4": 4}, "max_deals": 40},
    {"max_deals": 3, "reward": "progress"},
    {"on_illegal": "random", "slips": _SLIPS},
    {"on_illegal": "forfeit", "reward": "progress", "slips": _SLIPS},
]
_SEATINGS = [
    {"partner": ["greedy", "random"], "opponents": ["random", "random", "greedy"]},
    {"seat": 3, "opponents": "random", "max_episode_steps": 20},
]


class _Playthrough:
    """Chooses the moves, and keeps the digests and a count of the endings that they cover."""

    def __init__(self, slips):
        self.rng = np.random.RandomState(0)  # NumPy never changes this generator's stream.
        self.slips = slips
        self.digests = Digests()
        self.counts = Counter()

    def choose(self, masks):
        allowed = masks | (self.rng.random_sample((*masks.shape[:-1], 1)) < self.slips)
        place = self.rng.random_sample(masks.shape[:-1]) * allowed.sum(-1)
        return (allowed.cumsum(-1) > place[..., None]).argmax(-1)

    def note_view(self, observation, info):
        known = {key: info[key] for key in info if key.removeprefix("_") in _INFO_KEYS}
        self.digests.add(observation=observation, mask=info["action_mask"], info=known)

    def note_result(self, reward, terminated, truncated, info):
        self.digests.add(reward=reward, ending=[terminated, truncated])
        events = {"terminated": terminated, "truncated": truncated, "won": info["is_success"]}
        self.counts.update({name: int(np.sum(flags)) for name, flags in events.items()})

    def note_spaces(self, space, actions, fields):
        places = fields(np.arange(space.shape[-1]))
        self.digests.add(spaces=[space.low, space.high, int(actions.n), places])

    def result(self):
        return self.digests.result() | self.counts


def single(env_id, slips=0.0, options=None, **arguments):
    env, play = gym.make(f"kortspil:{env_id}", **arguments), _Playthrough(slips)
    play.note_spaces(env.observation_space, env.action_space, env.unwrapped.fields)
    observation, info = env.reset(seed=7, options=options)
    for _ in range(300):
        play.note_view(observation, info)
        action = int(play.choose(info["action_mask"]))
        if info["action_mask"][action]:
            play.digests.add(notation=env.unwrapped.format_move(action))
        observation, *result, info = env.step(action)
        play.note_result(*result, info)
        if any(result[1:]):
            play.note_view(observation, info)
            observation, info = env.reset()
    return play.result()


def batched(env_id, slips=0.0, **arguments):
    envs, play = gym.make_vec(f"kortspil:{env_id}", _ROWS, **arguments), _Playthrough(slips)
    play.note_spaces(envs.single_observation_space, envs.single_action_space, envs.fields)
    observations, info = envs.reset(seed=100)
    for _ in range(200):
        play.note_view(observations, info)
        observations, *result, info = envs.step(play.choose(info["action_mask"]))
        play.note_result(*result, info.get("final_info", info))
        ended = result[1] | result[2]
        if "final_obs" in info:
            play.note_view(list(info["final_obs"]), info["final_info"])
            play.digests.add(ending=[info["_final_obs"], info["_final_info"]])
        if arguments["autoreset_mode"] == "Disabled" and ended.any():
            play.note_view(observations, info)
            observations, info = envs.reset(options={"reset_mask": ended})
    return play.result()


def aec(env_id=None, slips=0.0, options=None, moves=400, **arguments):
    if env_id and hasattr(pettingzoo, "make"):
        env = pettingzoo.make("aec", env_id, **arguments)
    else:
        env = partners_v0.env(**AEC_IDS.get(env_id, {}), **arguments)
    play, game = _Playthrough(slips), env.unwrapped
    space = env.observation_space("player_0")["observation"]
    play.note_spaces(space, env.action_space("player_0"), game.fields)
    play.note_spaces(
        game.state_space, env.action_space("player_0"), game.game_spec.state_layout.views
    )
    env.reset(seed=7, options=options)
    for move in range(moves):
        view, *result, info = env.last()
        play.note_view(view["observation"], info | view)
        play.note_result(*result, info)
        play.digests.add(turn=env.agent_selection, reward=env.rewards, state=env.state())
        play.digests.add(others=env.observe(env.agents[move % len(env.agents)]))
        env.step(None if any(result[1:]) else int(play.choose(view["action_mask"])))
        if not env.agents:
            env.reset()
    return play.result()


def from_position(number):
    """Plays on from a position that the release stored."""
    stored = json.loads(POSITIONS.read_text(encoding="utf-8"))[number]
    options = {"position": stored["position"]}
    if stored["env"] in AEC_IDS:
        return aec(stored["env"], options=options, moves=60)
    return single(stored["env"], options=options)


def _cases():
    for env_id in KLONDIKE_IDS + SEAT_IDS:
        yield single, [env_id], {}
        for mode in _MODES:
            yield batched, [env_id], {"autoreset_mode": mode}
    short_seats = [("PartnersShortSeat-v0", each) for each in _PARTNERS_VARIANTS + _SEATINGS]
    for number, (env_id, arguments) in enumerate(_KLONDIKE_VARIANTS + short_seats):
        yield single, [env_id], arguments
        for mode in _MODES if "max_episode_steps" in arguments else [_MODES[number % len(_MODES)]]:
            yield batched, [env_id], arguments | {"autoreset_mode": mode}
    held_out = {"options": {"stream": "evaluation", "game": 12}}
    yield single, ["KlondikeDirect-v0"], held_out
    yield single, ["PartnersShortSeat-v0"], held_out
    for env_id in AEC_IDS:
        yield aec, [env_id], {"moves": 1200}
    for arguments in [*_PARTNERS_VARIANTS, held_out]:
        yield aec, [], arguments | {"head_start": True}
    for number in range(6):
        yield from_position, [number], {}


def _name(play, positional, arguments):
    words = [play.__name__, *positional, *(f"{key}={value}" for key, value in arguments.items())]
    return " ".join(map(str, words))


PLAYTHROUGHS = {_name(*case): partial(case[0], *case[1], **case[2]) for case in _cases()}
