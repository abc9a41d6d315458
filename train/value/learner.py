"""The learner of afterstate values: a source of targets, and an optimiser that fits them.

`learner: value` is TD(λ) with plain descent. `learner: search` has each game's own targets, which
come from looking ahead, and Adam.
"""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import Field, JsonValue

from kortspil.agents.model import Model
from kortspil.agents.naming import import_class
from kortspil.agents.networks.afterstate import KIND, MASTER_KIND, SIGNING_KIND, AfterstateAgent
from kortspil.agents.networks.value import Network, from_weights, new_network, to_weights
from kortspil.agents.registry import MODEL_KINDS
from kortspil.envs.arrays import Flags
from kortspil.errors import InputError
from kortspil.settings import Settings, Share
from kortspil.train.task import Task
from kortspil.train.value.optimizer import AdamOptions, Optimizer, ReplayAdam, Sgd
from kortspil.train.value.targets import TargetSource, TdOptions, TdTargets, untrained

Rate = Annotated[float, Field(gt=0, le=1)]
_SEARCH_TARGETS = {
    "klondike": "kortspil.train.value.klondike_targets:KlondikeTargets",
    "partners": "kortspil.train.value.partners_targets:PartnersTargets",
}


class RateOptions(Settings):
    learning_rate: Rate


class ValueOptions(RateOptions, TdOptions):
    key_noun = "option of the value learner"

    learning_rate: Rate = 0.01  # Falls in a line to 0.
    exploration: Share = 0.0


class SearchOptions(RateOptions, AdamOptions):
    key_noun = "option of the search learner"

    learning_rate: Rate = 0.0005
    cooldown: Rate = 0.5  # The last share of the run, in which the rate falls to 0.
    teacher: dict[str, JsonValue] = Field(default_factory=dict)  # The options of the targets.


Options = TypeVar("Options", bound=RateOptions)


class AfterstateLearner(ABC, Generic[Options]):
    """Each round collects samples with the network as it is, and then fits it to them."""

    options_class: type[Options]
    defaults_by_game: ClassVar[dict[str, dict[str, Any]]]

    def __init__(self, task: Task, kind: str, options: dict[str, Any]) -> None:
        self.task, self.kind, self.steps = task, kind, 0
        defaults = self.defaults_by_game.get(task.spec.game, {})
        self.options: Options = self.options_class.parse(defaults | options)
        self.agent_class = agent_class_for(task.spec.game, kind)
        self.network = new_network(self.agent_class.feature_count, task.seed)
        self.met = np.zeros(self.agent_class.feature_count, bool)  # The features seen in training.
        self.source, self.optimizer = self.build()

    @abstractmethod
    def build(self) -> tuple[TargetSource, Optimizer]:
        """Both work on `self.network`."""

    @property
    def cooldown(self) -> float:
        """The last share of the run, in which the learning rate falls to 0."""
        return 1.0

    def start_from(self, model: Model) -> None:
        take_over(model, self.task.spec.game, self.kind, self.network, self.met)
        self.optimizer.restart()

    def learn(self) -> dict[str, float]:
        left = max(1 - self.steps / self.task.steps, 0)
        rate = self.options.learning_rate * min(left / self.cooldown, 1)
        samples, steps, metrics = self.source.collect()
        self.steps += steps
        error = self.optimizer.update(samples, rate, self.met)
        return {**metrics, "train/learning_rate": rate, "train/squared_error": error}

    def model(self) -> Model:
        return self.task.model(self.kind, to_weights(self.network, self.met))

    def state(self) -> Any:
        return self.steps, *self.network, self.met, *self.optimizer.state()

    def restore(self, state: Any) -> None:
        self.steps, self.network.embedding[:], self.network.head[:], self.met[:], *rest = state
        self.optimizer.restore(rest)


class ValueLearner(AfterstateLearner[ValueOptions]):
    """Learns the probability of winning from wins and losses alone, in either game."""

    options_class = ValueOptions
    # Without a discount, two teams in self-play learn to keep each other walled in.
    defaults_by_game: ClassVar = {"partners": {"discount": 0.998}}
    released_defaults: ClassVar = {"discount": 1.0}

    def __init__(self, task: Task, **options: Any) -> None:
        has_signs = task.spec.without_signs is not task.spec
        super().__init__(task, SIGNING_KIND if has_signs else KIND, options)

    def build(self) -> tuple[TargetSource, Optimizer]:
        agent = untrained(self.agent_class, self.task, self.network)
        agent.exploration = self.options.exploration
        source = TdTargets(self.task, self.network, self.options, agent)
        return source, Sgd(self.network, self.task.seed)


class SearchLearner(AfterstateLearner[SearchOptions]):
    """Learns the network of `master`."""

    options_class = SearchOptions
    # Close choices differ by about 0.3 points in Partners, which larger steps would drown.
    defaults_by_game: ClassVar = {"partners": {"learning_rate": 0.0001}}
    released_defaults: ClassVar = {"learning_rate": 0.0005}

    def __init__(self, task: Task, **options: Any) -> None:
        super().__init__(task, MASTER_KIND, options)

    def build(self) -> tuple[TargetSource, Optimizer]:
        source_class = import_class(_SEARCH_TARGETS[self.task.spec.game])
        source = source_class(self.task, self.network, **self.options.teacher)
        self.options = self.options.model_copy(update={"teacher": source.options.model_dump()})
        return source, ReplayAdam(self.network, self.task.seed, self.options)

    @property
    def cooldown(self) -> float:
        return self.options.cooldown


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
