"""Telling that a learner has diverged, and what may have caused that."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from kortspil.agents.model import Model
from kortspil.errors import AgentError, InputError

# PyTorch's distributions refuse scores that are huge or NaN before any weight is.
_NOT_FINITE = re.compile(r"\b(nan|inf)\b|satisfy the constraint", re.IGNORECASE)
_STEP_SIZE = re.compile(r"learning_rate|step_size|(^|_)lr($|_)")
_LOSS_WEIGHT = re.compile(r"_coef$|max_grad_norm")
_LARGE = 10  # For the weight of a loss.


class DivergedError(InputError):
    """A run's numbers have blown up. Its best model is kept, and has been measured."""


def is_finite(model: Model) -> bool:
    return all(np.isfinite(values).all() for values in model.weights.values())


def tells_of_divergence(error: BaseException) -> bool:
    if isinstance(error, AgentError) and error.__cause__:  # A learner that plays at a table.
        error = error.__cause__
    is_numeric = type(error) in (ValueError, RuntimeError) and _NOT_FINITE.search(str(error))
    return isinstance(error, FloatingPointError | OverflowError) or bool(is_numeric)


def likely_cause(options: Mapping[str, Any]) -> str:
    """A loss weight that is far too large, or else the learning rate."""
    numbers = {key: each for key, value in options.items() if (each := _numbers_in(value))}
    suspects = [
        key for key, each in numbers.items() if _LOSS_WEIGHT.search(key) and max(each) > _LARGE
    ] or [key for key in numbers if _STEP_SIZE.search(key)]
    named = ", or ".join(
        f"options.{key}, which is {' to '.join(f'{each:g}' for each in numbers[key])}"
        for key in suspects
    )
    return f"The likely cause is {named or 'options.learning_rate'}: try a lower one."


def _numbers_in(value: Any) -> list[float]:
    """An option is a number, or the two ends of a schedule."""
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, int | float)]
