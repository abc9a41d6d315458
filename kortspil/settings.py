"""Validated settings: the one mechanism behind rules, configs and stored manifests."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from kortspil.errors import InputError, quoted, unknown

__all__ = ["Settings"]


class Settings(BaseModel):
    """Frozen, strictly typed values. Build them with `parse` to get one clear `InputError`."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)
    key_noun: ClassVar[str] = "key"

    @classmethod
    def parse(cls, values: object) -> Self:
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
    if types is None or not options:
        return
    hints = _annotations(builder) | dict(types)
    strictly = ConfigDict(strict=True, arbitrary_types_allowed=True)
    for key in filter(hints.__contains__, options):
        try:
            TypeAdapter(hints[key], config=strictly).validate_python(options[key])
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InputError(f"{prefix}{key}: {problem}, not {quoted(options[key])}.") from None


def _annotations(builder: Any) -> dict[str, Any]:
    """Those that can be resolved: one may name a class that only type checkers import."""
    function = builder.__init__ if isinstance(builder, type) else builder  # type: ignore[misc]
    names = getattr(inspect.unwrap(function), "__globals__", {})
    hints: dict[str, Any] = {}
    for key, annotation in inspect.get_annotations(function).items():
        with suppress(NameError):
            alone = SimpleNamespace(__annotations__={key: annotation})
            hints |= get_type_hints(alone, names, include_extras=True)
    return hints
