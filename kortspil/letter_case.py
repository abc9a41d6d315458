"""Lets users write keys and words in any letter case, in every kind of file."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kortspil.errors import InputError

_DEEPEST = 32


def lower_keys(values: Mapping[Any, Any]) -> dict[str, Any]:
    """The same values, under keys in lower case."""
    found = {str(key).lower(): value for key, value in values.items()}
    if len(found) < len(values):
        raise InputError("A key is given twice, in different letter cases.")
    return found


def lowered(data: Any, *, words: bool = True, depth: int = _DEEPEST) -> Any:
    """Plain data with its keys in lower case, and its `words` too, down to `depth` levels.

    Tuples and arrays become lists.
    """
    if isinstance(data, np.ndarray | np.generic):
        data = data.tolist()
    if isinstance(data, str):
        return data.lower() if words else data
    if depth and isinstance(data, Mapping):
        items = lower_keys(data).items()
        return {key: lowered(each, words=words, depth=depth - 1) for key, each in items}
    if depth and isinstance(data, list | tuple):
        return [lowered(each, words=words, depth=depth - 1) for each in data]
    return data


def known_spelling(name: Any, known: Iterable[str]) -> Any:
    """The known name that has the same letters, as `maskable_ppo` for `MaskablePPO`, or `name`."""
    letters = _letters(str(name))
    return next((each for each in known if _letters(each) == letters), name)


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
