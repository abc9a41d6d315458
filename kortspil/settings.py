"""Checks the keys and values of rules, configs and manifests, written in any letter case."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from kortspil.errors import InputError, quoted, unknown

__all__ = ["Amount", "Count", "Schedule", "Settings", "Share"]

Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Schedule = Amount | Annotated[list[Amount], Field(min_length=2, max_length=2)]
"""A pair goes in a straight line from the first to the last, over the whole run."""

_DEEPEST = 32


class Settings(BaseModel):
    """A frozen, strictly typed Pydantic model, which serves as a base for a learner's options."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)
    key_noun: ClassVar[str] = "key"

    @classmethod
    def parse(cls, values: object) -> Self:
        """Builds it from a mapping, or raises an `InputError` that names the wrong key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, cls):
            return values
        if not isinstance(values, Mapping):
            raise ValueError(f"Expected keys with values, not {quoted(values)}.")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values:
            if key not in known:
                raise ValueError(unknown(cls.key_noun, key, known))
        return {key: _plain(value) for key, value in values.items()}


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def explain(error: ValidationError) -> str:
    """The first of Pydantic's complaints as one sentence."""
    first = error.errors()[0]
    path = ".".join(str(part) for part in first["loc"])
    if first["type"] == "missing":
        return f"{path!r} is missing."
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    else:
        problem = f"{first['msg']}, not {quoted(first['input'])}."
    return f"{path}: {problem}" if path else problem


def check_options(
    name: str,
    builder: Callable[..., Any],
    options: Mapping[str, Any],
    *,
    taken: Collection[str] = (),
    types: Mapping[str, Any] | None = None,
    prefix: str = "Option ",
) -> None:
    """Refuses the options that a class, called `name` in messages, cannot be built with.

    `taken` are the parameters that the caller fills itself. With `types`, even empty, values are
    checked too: against those, and otherwise against the class's annotations.
    """
    parameters = inspect.signature(builder).parameters.values()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    known = [each.name for each in parameters if each.name not in taken]
    for key in options:
        if key not in known and not takes_any:
            raise InputError(unknown(f"option of {name}", key, known))
    if types is None:
        return
    # An annotation in quotes may name a class that only type checkers import.
    annotated = (each for each in parameters if each.annotation is not each.empty)
    hints = {it.name: it.annotation for it in annotated if not isinstance(it.annotation, str)}
    hints |= types
    strictly = ConfigDict(strict=True, arbitrary_types_allowed=True)
    for key in filter(hints.__contains__, options):
        try:
            TypeAdapter(hints[key], config=strictly).validate_python(options[key])
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InputError(f"{prefix}{key}: {problem}, not {quoted(options[key])}.") from None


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
