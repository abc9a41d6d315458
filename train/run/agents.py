"""The agents that configs name, each read from disk once for a whole run or sweep."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kortspil import runs
from kortspil.agents.loading import ResolvedAgent, resolve
from kortspil.agents.model import Model
from kortspil.agents.naming import BUILT_IN_PREFIX, parse_agent
from kortspil.errors import InputError
from kortspil.files import located
from kortspil.train.config import Config


class RunAgents:
    def __init__(self, trust: bool) -> None:
        self._trust = trust
        self._resolved: dict[str, ResolvedAgent] = {}
        self._met: dict[str, tuple[list[str], str | None]] = {}  # By `init`. See `met`.

    def named(self, name: str) -> ResolvedAgent:
        if name not in self._resolved:
            self._resolved[name] = resolve(name, trust=self._trust)
        return self._resolved[name]

    def in_evaluation(self, config: Config) -> dict[str, ResolvedAgent]:
        seats = config.evaluation.model_dump(include={"partner", "opponent"}, exclude_none=True)
        return {seat: self.named(name) for seat, name in seats.items() if config.spec.seats > 1}

    def first_model(self, config: Config) -> Model:
        """The weights that `init` names."""
        with located("init"):
            agent = self.named(name := str(config.init))
            model = agent.model_in(config.spec)
            if model is None:
                raise InputError(
                    f"{name!r} has no weights to start from. Name a run folder, a .safetensors "
                    "file or a shipped network."
                )
            model.require_fit(config.spec)
            if parse_agent(name).options:  # One may be mistyped, or choose weights as `seat` does.
                played = getattr(agent.build(config.spec, 0), "model", None)
                model = played if isinstance(played, Model) else model
            return Model(model.manifest, {key: each.copy() for key, each in model.weights.items()})

    def met(self, config: Config) -> dict[str, Any]:
        """A new run's `met` and `met_unknown`. Its `init` may be gone when somebody asks."""
        init = str(config.init)
        if config.init and init not in self._met and (path := self.named(init).path):
            try:
                self._met[init] = runs.agents_met(path), None
            except InputError as error:
                self._met[init] = [], f"Its first weights are those of {init!r}. {error}"
        earlier, unknown = self._met.get(init, ([], None))
        met = dict.fromkeys(runs.agents_named(config.resolved()) + earlier)
        return {"met": list(met), "met_unknown": unknown}

    def digests(self, config: Config) -> dict[str, str]:
        """By name, those of the config's file of deals, and of its agents that have been read."""
        names = runs.agents_named(config.resolved())
        read = {name: self._resolved[name] for name in names if name in self._resolved}
        digests = {name: each.weights_digest for name, each in read.items() if each.weights_digest}
        if isinstance(config.deals, str) and os.path.isfile(config.deals):  # noqa: PTH113
            with Path(config.deals).open("rb") as file:
                digests[config.deals] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests

    def require_unchanged(self, config: Config, earlier: Mapping[str, str], run: Path) -> None:
        earlier = {_bare(name): digest for name, digest in earlier.items()}
        for name, digest in self.digests(config).items():
            if earlier.get(_bare(name), digest) != digest:
                changed = f"deals in {name!r}" if name == config.deals else f"weights of {name!r}"
                raise InputError(
                    f"The {changed} have changed since {run} was trained with them. Put those "
                    "back, or begin anew in another --out; `init` can take the run's weights."
                )


def _bare(name: str) -> str:
    """A resumed run may have to write its agent as `builtin:NAME` or `./NAME`."""
    return name.removeprefix(BUILT_IN_PREFIX).removeprefix("./")
