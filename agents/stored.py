"""Stored models: which class plays one, and what lies at a path."""

from pathlib import Path
from typing import Any

from kortspil.agents.model import BEST_MODEL, Model, read_model
from kortspil.agents.plugins import import_class
from kortspil.agents.registry import MODEL_KINDS, SB3_AGENT, SB3_KIND
from kortspil.envs.spec import Spec
from kortspil.errors import InputError, quoted, unknown

__all__ = ["SB3_KIND", "agent_class_of", "import_needing_torch", "is_sb3_file", "read_stored"]


def read_stored(path: Path) -> Model:
    """The model in a file, or the best one of a run folder."""
    if path.is_dir() and not (path / BEST_MODEL).exists():
        raise InputError(f"{path} is no run folder: it holds no {BEST_MODEL}.")
    return read_model(path)


def is_sb3_file(path: Path) -> bool:
    # By its name alone: it may run code, so it must not pass for a safetensors file.
    return path.suffix == ".zip" and path.is_file()


def trained_on(path: Path) -> tuple[str, dict[str, Any]] | None:
    """The id and arguments in a model's manifest. A pair of values is [ours, theirs]."""
    return None if is_sb3_file(path) else read_stored(path).training


def agent_class_of(model: Model, spec: Spec, trust: bool) -> Any:
    """The class that plays a model, given as its option `model`."""
    model.require_fit(spec)
    name, kinds = model.manifest.kind, MODEL_KINDS[spec.game]
    if name not in kinds and ":" not in name:
        raise InputError(unknown("kind of model", name, kinds))
    if not trust and (name not in kinds or kinds[name].needs_trust):
        code = "its own SB3 classes" if name == SB3_KIND else quoted(name)
        raise InputError(
            f"This model is played by {code}, and importing that runs code. "
            "If you trust where it came from, give --trust (in Python, trust=True)."
        )
    if name == SB3_KIND:
        return import_needing_torch(SB3_AGENT)
    return import_class(kinds[name].agent_class if name in kinds else name)


def import_needing_torch(name: str) -> Any:
    """One of our classes that stand on the `train` extra."""
    try:
        return import_class(name)
    except InputError as error:
        if not isinstance(error.__cause__, ModuleNotFoundError):
            raise
        raise InputError(
            f"This needs PyTorch and Stable-Baselines3 ({error.__cause__}). Install the extra "
            'kortspil[train]: in a clone of the project, run: pip install ".[train]"'
        ) from None
