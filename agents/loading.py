"""From an agent's name to the agent."""

from contextlib import suppress
from typing import Any, cast

from kortspil.agents.building import build, is_agent
from kortspil.agents.naming import label_of
from kortspil.agents.protocol import Player
from kortspil.agents.registry import BUILT_IN
from kortspil.agents.resolving import resolve
from kortspil.agents.seating import AGENT_SEEDS, seated
from kortspil.agents.training import plays_alike, require_built_for, specs_in
from kortspil.envs.catalog import spec_for
from kortspil.envs.chance import checked_seed
from kortspil.envs.spec import Spec
from kortspil.errors import InputError, quoted

__all__ = ["BUILT_IN", "build", "load", "load_player", "spec_of"]


def spec_of(env: Any) -> Spec:
    """The spec of any of our environments, wrapped or not, of an id, or a spec itself."""
    if isinstance(env, Spec):
        return env
    if isinstance(env, str):
        return spec_for(env)
    inner = getattr(env, "unwrapped", env)
    specs: list[Any] = [getattr(inner, "game_spec", None)]
    if specs[0] is None and hasattr(inner, "get_attr"):  # SB3's or Gymnasium's own vector form.
        with suppress(AttributeError):
            specs = list(inner.get_attr("game_spec"))
    first = specs[0]
    if not isinstance(first, Spec):
        raise InputError(f"Expected a kortspil environment or its spec, not {quoted(env)}.")
    if not all(plays_alike(first, each) for each in specs):
        raise InputError("The games of this vector environment differ in their rules.")
    return first


def load(
    agent: Any, env: Any, seed: int | None = None, *, trust: bool = False, **options: Any
) -> Any:
    """An agent for an environment, of which it is given the spec and nothing else.

    `agent` is a built-in name, a run folder, a model file or `my_module:MyAgent`, each with any
    `,option=value`; or a class, an SB3 model or an agent in memory. `trust` allows a run folder to
    run the code that it holds or names.
    """
    spec = spec_of(env)
    seed = checked_seed(seed) % AGENT_SEEDS if seed is None else checked_seed(seed)
    if is_agent(agent) and not isinstance(agent, type) and not options:
        require_built_for(label_of(agent), specs_in(agent), spec)
        return agent
    return resolve(agent, trust=trust, options=options, live=True).build(spec, seed)


def load_player(agent: Any, spec: Spec, seed: int = 0, *, trust: bool = False) -> Player:
    """Like `load`, but what it gives plays many games at once."""
    if hasattr(agent, "act_batch") and not isinstance(agent, type):
        return cast(Player, load(agent, spec))
    return seated(resolve(agent, trust=trust, live=True), spec, seed)
