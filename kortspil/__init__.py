"""Klondike and Partners as reinforcement-learning environments. Importing this registers them."""

from importlib import import_module
from typing import Any

from kortspil.stopping import guard_the_programs_imports

guard_the_programs_imports()

from kortspil.envs.catalog import register_all  # noqa: E402 - This one takes a while.

__version__ = "0.1.0"

# These load on first use, so that importing an environment stays quick.
_FUNCTIONS = {
    "compare": "kortspil.evaluation",
    "crossplay": "kortspil.evaluation",
    "evaluate": "kortspil.evaluation",
    "read_records": "kortspil.evaluation",
    "solve": "kortspil.solver",
    "tournament": "kortspil.evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _FUNCTIONS:
        raise AttributeError(f"module 'kortspil' has no attribute {name!r}")
    return getattr(import_module(_FUNCTIONS[name]), name)


register_all()
