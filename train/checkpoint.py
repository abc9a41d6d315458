"""All that a run needs to go on, and the file that holds it."""

import hashlib
import pickle
from dataclasses import dataclass, field
from typing import Any

from kortspil.agents.model import Manifest, Model
from kortspil.errors import InputError

_HEADER = b"kortspil checkpoint 1\n"
_DIGEST_SIZE = hashlib.sha256().digest_size
_MODELS = ("latest", "best", "league")

Metrics = dict[str, float]


@dataclass
class Checkpoint:
    latest: Model
    best: Model
    learner: Any = None
    steps: int = 0
    seconds: float = 0.0
    best_steps: int = 0
    best_win_rate: float | None = None  # On the selection deals. None before the first evaluation.
    league: list[Model] = field(default_factory=list)
    metrics: list[Metrics] = field(default_factory=list)
    agent_digests: dict[str, str] = field(default_factory=dict)  # Of their weights, by name.

    def to_bytes(self) -> bytes:
        # Plain data, so that the file outlives changes to our classes.
        models = [_plain(model) for model in (self.latest, self.best, *self.league)]
        others = {key: value for key, value in vars(self).items() if key not in _MODELS}
        try:
            content = pickle.dumps((models, others))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"The learner's state() cannot be pickled: {error}") from None
        return _HEADER + hashlib.sha256(content).digest() + content


def is_intact(stored: bytes) -> bool:
    digest, content = _split(stored)
    return stored.startswith(_HEADER) and hashlib.sha256(content).digest() == digest


def checkpoint_from(stored: bytes) -> Checkpoint:
    """Unpickles an intact checkpoint, which runs whatever code it holds."""
    try:
        models, others = pickle.loads(_split(stored)[1])
    except (ImportError, AttributeError) as error:
        raise InputError(f"The checkpoint needs code that is not here: {error}") from None
    latest, best, *league = (Model(Manifest.parse(head), weights) for head, weights in models)
    return Checkpoint(latest, best, league=league, **others)


def _split(stored: bytes) -> tuple[bytes, bytes]:
    start = len(_HEADER) + _DIGEST_SIZE
    return stored[len(_HEADER) : start], stored[start:]


def _plain(model: Model) -> tuple[dict[str, Any], Any]:
    return model.manifest.model_dump(mode="json"), model.weights
