"""A run's evaluations: for choosing its best model, and for measuring that on other deals."""

from typing import Any

from kortspil.agents.loading import load
from kortspil.agents.model import Model
from kortspil.agents.resolving import resolve
from kortspil.envs.chance import Stream
from kortspil.evaluation import evaluate
from kortspil.evaluation.conditions import OURS, Training
from kortspil.train.config import Config
from kortspil.train.run_folder import Results

_BASELINES = ("random", "greedy")
_BATCH = 500


class Judge:
    """Plays every run on the same deals, those of seed 0, so that runs can be compared."""

    def __init__(self, config: Config, trust: bool) -> None:
        self._config = config
        self._trust = trust
        self._others: dict[str, Any] = {}
        if config.spec.seats > 1:
            self._others = config.evaluation.model_dump(include={"partner", "opponent"})
        for agent in filter(None, self._others.values()):
            load(agent, config.spec, trust=trust)  # A wrong name must not wait for the first game.

    def selection_win_rate(self, model: Model) -> float:
        agent = resolve(model, trust=True)
        return float(self._play(agent, Stream.SELECTION, self._config.evaluation.games)["win_rate"])

    def final_results(self, model: Model) -> Results:
        best = resolve(model, trust=True)
        deals = Stream.EVALUATION, self._config.evaluation.final_games
        agents = {"best": best} | {name: name for name in _BASELINES}
        results = {label: self._play(agent, *deals) for label, agent in agents.items()}
        if self._others.get("opponent", "random") != "random":
            results["best against random"] = self._play(best, *deals, opponent="random")
        return results

    def _play(self, agent: Any, stream: Stream, games: int, **others: str) -> dict[str, Any]:
        config = self._config
        seats: dict[str, Any] = self._others | others
        result = evaluate(
            config.env_id,
            agent,
            games=games,
            repeats=config.repeats,
            seed=0,
            stream=stream,
            settings=Training(config.env_id, config.spec.arguments).settings(OURS),
            workers=1,
            batch=_BATCH,
            trust=self._trust,
            **seats,
        )
        return result.to_json()
