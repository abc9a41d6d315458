"""The games and their environment ids: registering them, and finding an id's spec."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np
import pettingzoo
from gymnasium.spaces import Box

from kortspil.errors import InputError, unknown

if TYPE_CHECKING:
    from kortspil.envs.core.spec import Spec


class Game(NamedTuple):
    """What other code must know of a game. Its parts go by name, so that none is imported yet."""

    title: str
    default_id: str
    max_episode_steps: int | None
    has_teams: bool
    spec: str
    env: str  # Gymnasium's entry points.
    vector_env: str
    view: str  # Makes what one seat sees,
    text: str  # which these two show.
    scene: str


GAMES = {
    "klondike": Game(
        title="Klondike",
        default_id="KlondikeDirect-v0",
        max_episode_steps=2000,
        has_teams=False,
        spec="kortspil.envs.klondike.games:KlondikeSpec",
        env="kortspil.envs.klondike.env:KlondikeEnv",
        vector_env="kortspil.envs.klondike.env:make_vector_env",
        view="kortspil.envs.klondike.view:view_of",
        text="kortspil.envs.klondike.view:text",
        scene="kortspil.envs.klondike.scene:scene",
    ),
    "partners": Game(
        title="Partners",
        default_id="PartnersSeat-v0",
        max_episode_steps=None,
        has_teams=True,
        spec="kortspil.envs.partners.games:PartnersSpec",
        env="kortspil.agents.seat:PartnersSeatEnv",  # It needs agents for the other three seats.
        vector_env="kortspil.agents.seat:make_vector_env",
        view="kortspil.envs.partners.view:view_of",
        text="kortspil.envs.partners.view:text",
        scene="kortspil.envs.partners.scene:scene",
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
    """Tells Gymnasium and PettingZoo of every id."""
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
        for api, entry_point in (("aec", "env"), ("parallel", "parallel_env")):
            pettingzoo.register(
                api, env_id, f"kortspil.envs.partners_v0:{entry_point}", kwargs=dict(arguments)
            )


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


_MARK = "kortspil_rules"


def marked(space: Box, spec: "Spec") -> Box:
    """Notes the rules on a space, as plain data that survives pickling."""
    setattr(space, _MARK, (spec.game, spec.arguments))
    space.dtype = marked_type(space.dtype, spec)
    return space


def marked_type(dtype: Any, spec: "Spec") -> np.dtype[Any]:
    """A type of array that notes the rules.

    SB3 keeps the observation space with which a model began, so only the arrays of its last step
    can tell on which rules it was fine-tuned.
    """
    noted: np.dtype[Any] = np.dtype(dtype, metadata={_MARK: (spec.game, spec.arguments)})
    return noted


def observation_space_for(spec: "Spec") -> "Box[Any]":
    return marked(spec.layout.space(), spec)


def spec_behind(holder: object) -> "Spec | None":
    """The rules that a space or a type of array notes."""
    notes = getattr(holder, "metadata", None) or {}
    mark = getattr(holder, _MARK, notes.get(_MARK))
    return build_spec(*mark) if mark else None
