"""Who plays in the seats beside the learner's: named agents, its present self, and its past."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kortspil.agents.loading import build, load_player
from kortspil.agents.model import Model
from kortspil.agents.policy import RatingAgent
from kortspil.agents.resolving import ResolvedAgent
from kortspil.agents.stored import agent_class_of
from kortspil.envs.arrays import Bytes, Flags, Ints
from kortspil.envs.spec import Spec

SELF, PAST = "self", "past"


class Versions:
    """Plays each game and seat with one of some models, drawn anew for each game.

    Until it is given a model it plays at random.
    """

    def __init__(self, spec: Spec, most: int) -> None:
        self.models: list[Model] = []
        self._spec = spec
        self._most = most
        self._players = [load_player("random", spec)]
        self._draws = np.zeros(0, np.int64)
        self._added = 0

    def add(self, model: Model, seed: int) -> None:
        """Once it is full, a new model takes the oldest one's place, also in games under way."""
        place = slice(self._added % self._most, self._added % self._most + 1)
        self.models = [*self.models, model][-self._most :]
        agent = agent_of(model, self._spec, seed)
        if isinstance(agent, RatingAgent):
            agent.deterministic = agent.q_values  # A policy explores here as it does in training.
        self._players[place] = [load_player(agent, self._spec)]
        self._added += 1

    def reseed(self, rows: Ints, seeds: Ints) -> None:
        self._draws = np.pad(self._draws, (0, max(0, rows.max() + 1 - len(self._draws))))
        self._draws[rows] = seeds % len(self._players)

    def act_batch(self, observations: Bytes, masks: Bytes, rows: Ints, starts: Flags) -> Ints:
        actions = np.empty_like(rows)
        draws = self._draws[rows]
        for draw in np.unique(draws).tolist():
            lines = draws == draw
            batch = observations[lines], masks[lines], rows[lines], starts[lines]
            actions[lines] = self._players[draw].act_batch(*batch)
        return actions


def agent_of(model: Model, spec: Spec, seed: int = 0) -> Any:
    """The agent that plays a model of this very run, which may therefore run code."""
    return build(agent_class_of(model, spec, trust=True), spec, seed, {"model": model})


class Lineup:
    """The lists from which each game draws the learner's partner and opponents."""

    def __init__(
        self,
        spec: Spec,
        partner: Sequence[str] = (SELF,),
        opponents: Sequence[str] = (SELF,),
        league_size: int = 1,
        trust: bool = False,
        resolved: Mapping[str, ResolvedAgent] | None = None,
    ) -> None:
        self.spec = spec
        self.partner, self.opponents = list(partner), list(opponents)
        self.names = list(dict.fromkeys([*partner, *opponents]))
        self.present = Versions(spec, 1)
        self.past = Versions(spec, league_size)
        self.trust = trust
        self._resolved = dict(resolved or {})  # By name, so that no file is read again.
        self.seats_present = False  # A learner at a table plays the seats of `self` itself.

    def agent(self, name: str) -> Any:
        """What `agents.load` takes for one name of the lists."""
        self.seats_present |= name == SELF
        return {**self._resolved, SELF: self.present, PAST: self.past}.get(name, name)
