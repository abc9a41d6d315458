"""Klondike and Partners as reinforcement-learning environments. Importing this registers them."""

from typing import TYPE_CHECKING

from kortspil.errors import AgentError, InputError
from kortspil.lazy import on_first_use
from kortspil.stopping import guard_the_programs_imports

guard_the_programs_imports()

from kortspil.registration import register_all  # noqa: E402 - This one takes a while.

__version__ = "0.2.0"
__all__ = [
    "AgentError",
    "InputError",
    "adhoc",
    "agents",
    "compare",
    "crossplay",
    "envs",
    "evaluate",
    "evaluation",
    "read_records",
    "solve",
    "solver",
    "tournament",
    "train",
]

if TYPE_CHECKING:
    from kortspil import agents, envs, evaluation, solver, train
    from kortspil.evaluation import adhoc, compare, crossplay, evaluate, read_records, tournament
    from kortspil.solver import solve
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "adhoc": "kortspil.evaluation",
            "compare": "kortspil.evaluation",
            "crossplay": "kortspil.evaluation",
            "evaluate": "kortspil.evaluation",
            "read_records": "kortspil.evaluation",
            "solve": "kortspil.solver",
            "tournament": "kortspil.evaluation",
        },
    )

register_all()
