"""Starting a value network from a stored one, whose features are its own or the first of them."""

from kortspil.agents.afterstate import KIND, AfterstateAgent
from kortspil.agents.model import Model
from kortspil.agents.plugins import import_class
from kortspil.agents.registry import MODEL_KINDS
from kortspil.agents.value_network import Network, from_weights
from kortspil.envs.arrays import Flags
from kortspil.errors import InputError


def agent_class_for(game: str, kind: str) -> type[AfterstateAgent]:
    agent_class: type[AfterstateAgent] = import_class(MODEL_KINDS[game][kind].agent_class)
    return agent_class


def take_over(model: Model, game: str, kind: str, network: Network, met: Flags) -> None:
    """Fills a network of that kind. Features that the model lacks begin without weight."""
    manifest, kinds = model.manifest, dict.fromkeys((KIND, kind))
    if manifest.kind not in kinds or manifest.game != game:
        raise InputError(
            f"This learner starts from a {' or '.join(kinds)} model for {game}, "
            f"not from a {manifest.kind} model that was trained on {manifest.env}."
        )
    model.require_playable()
    count = agent_class_for(game, manifest.kind).feature_count
    start = from_weights(model.weights, count)
    network.embedding[:count], network.embedding[count:] = start.embedding, 0
    network.head[:] = start.head
    met[:count] = model.weights["kept"]
