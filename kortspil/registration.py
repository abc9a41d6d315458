"""Tells Gymnasium and PettingZoo of every id, by name, so that no environment is imported yet."""

import gymnasium as gym
import pettingzoo

from kortspil.envs.catalog import GAMES, GYMNASIUM_IDS, PETTINGZOO_IDS

# A game's single and vector environments. One seat of Partners needs agents for the other three.
_GYMNASIUM_ENTRY_POINTS = {
    "klondike": (
        "kortspil.envs.klondike.env:KlondikeEnv",
        "kortspil.envs.klondike.env:make_vector_env",
    ),
    "partners": ("kortspil.agents.seat:PartnersSeatEnv", "kortspil.agents.seat:make_vector_env"),
}


def register_all() -> None:
    for env_id, (game, arguments) in GYMNASIUM_IDS.items():
        single, vector = _GYMNASIUM_ENTRY_POINTS[game]
        # The environments check order and types themselves, for less than these wrappers cost.
        gym.register(
            env_id,
            single,
            vector_entry_point=vector,
            max_episode_steps=GAMES[game].max_episode_steps,
            order_enforce=False,
            disable_env_checker=True,
            kwargs=dict(arguments),
        )
    if not hasattr(pettingzoo, "register"):  # Older versions have no registry.
        return
    for env_id, (_, arguments) in PETTINGZOO_IDS.items():
        pettingzoo.register("aec", env_id, "kortspil.envs.partners_v0:env", kwargs=dict(arguments))
