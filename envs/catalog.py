"""The environment ids, their registration, and the way from an id to its spec."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import pettingzoo

from kortspil.errors import InputError, unknown

if TYPE_CHECKING:
    from kortspil.envs.spec import Spec


class Game(NamedTuple):
    """Where a game's parts are, by name, so that registering imports none of them."""

    spec: str
    env: str
    vector_env: str
    default_id: str
    max_episode_steps: int | None


GAMES = {
    "klondike": Game(
        "kortspil.envs.klondike.games:KlondikeSpec",
        "kortspil.envs.klondike.env:KlondikeEnv",
        "kortspil.envs.klondike.env:make_vector_env",
        "KlondikeDirect-v0",
        2000,
    ),
    "partners": Game(
        "kortspil.envs.partners.games:PartnersSpec",
        "kortspil.agents.seat:PartnersSeatEnv",
        "kortspil.agents.seat:make_vector_env",
        "PartnersSeat-v0",
        None,
    ),
}

_SHORT_PARTNERS = {"head_start": True}
_PARTNERS_WITH_SIGNS = _SHORT_PARTNERS | {"signs": 4}

# Each id is a game and the arguments in which it differs from that game's defaults.
GYMNASIUM_IDS: dict[str, tuple[str, dict[str, Any]]] = {
    "Klondike-v0": ("klondike", {}),
    "KlondikeDirect-v0": ("klondike", {"direct_stock": True, "split_runs": "to_foundation"}),
    "KlondikeDraw1-v0": ("klondike", {"draw": 1}),
    "KlondikeTwoDecks-v0": ("klondike", {"decks": 2}),
    "KlondikeRelaxed-v0": ("klondike", {"build": "other_suit", "empty_column": "any"}),
    "KlondikeThreePasses-v0": ("klondike", {"max_passes": 3}),
    "PartnersSeat-v0": ("partners", {"on_illegal": "random"}),
    "PartnersShortSeat-v0": ("partners", {"on_illegal": "random", **_SHORT_PARTNERS}),
    "PartnersSignsSeat-v0": ("partners", {"on_illegal": "random", **_PARTNERS_WITH_SIGNS}),
}
PETTINGZOO_IDS: dict[str, tuple[str, dict[str, Any]]] = {
    "kortspil/partners-v0": ("partners", {}),
    "kortspil/partners_short-v0": ("partners", _SHORT_PARTNERS),
    "kortspil/partners_signs-v0": ("partners", _PARTNERS_WITH_SIGNS),
}


def register_all() -> None:
    for env_id, (name, arguments) in GYMNASIUM_IDS.items():
        game = GAMES[name]
        # The environments check order and types themselves, for less than these wrappers cost.
        gym.register(
            env_id,
            game.env,
            vector_entry_point=game.vector_env,
            max_episode_steps=game.max_episode_steps,
            order_enforce=False,
            disable_env_checker=True,
            kwargs=dict(arguments),
        )
    if not hasattr(pettingzoo, "register"):  # Older versions have no registry.
        return
    for env_id, (_, arguments) in PETTINGZOO_IDS.items():
        pettingzoo.register("aec", env_id, "kortspil.envs.partners_v0:env", kwargs=dict(arguments))


def resolve_id(name: str) -> str:
    """The registered id for an id with or without `kortspil:`, or for the name of a game."""
    env_id = GAMES[name].default_id if name in GAMES else str(name).removeprefix("kortspil:")
    known = GYMNASIUM_IDS | PETTINGZOO_IDS
    if env_id not in known:
        raise InputError(unknown("environment", name, [*known, *GAMES]))
    return env_id


def spec_for(name: str, /, **arguments: Any) -> "Spec":
    """The spec of an id or of a game's default environment, with `arguments` on top."""
    game, preset = (GYMNASIUM_IDS | PETTINGZOO_IDS)[resolve_id(name)]
    return build_spec(game, preset | arguments)


def build_spec(game: str, arguments: dict[str, Any]) -> "Spec":
    """The spec that `spec.game` and `spec.arguments` describe, as stored files hold them."""
    if game not in GAMES:
        raise InputError(unknown("game", game, GAMES))
    spec: Spec = resolve_name(GAMES[game].spec)(**arguments)
    return spec
