import gymnasium as gym
import numpy as np
import pytest

from kortspil import agents
from kortspil.agents.registry import BUILT_IN
from kortspil.errors import InputError

IDS = {"klondike": "KlondikeDirect-v0", "partners": "PartnersSeat-v0"}


@pytest.mark.parametrize(
    ("env_id", "name"),
    [
        *((IDS[game], name) for game, names in BUILT_IN.items() for name in names),
        ("PartnersSignsSeat-v0", "heuristic"),
    ],
)
def test_a_built_in_agent_refuses_an_empty_mask(env_id, name):
    env = gym.make(f"kortspil:{env_id}")
    (observation, info), agent = env.reset(seed=0), agents.load(name, env)
    masks = np.stack([info["action_mask"], 0 * info["action_mask"]])
    for ask in (agent.act, agent.scores):
        with pytest.raises(InputError, match="mask allows no action"):
            ask(observation, masks[1])
    with pytest.raises(InputError, match="mask allows no action"):
        agent.act_batch(np.stack([observation] * 2), masks, np.arange(2), np.ones(2, bool))
