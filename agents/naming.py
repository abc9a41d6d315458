"""How an agent is written: `[LABEL=]NAME[,OPTION=VALUE]…`."""

import os
from typing import Any, NamedTuple

from kortspil.errors import InputError, quoted
from kortspil.files import parse_yaml


class AgentName(NamedTuple):
    label: str  # What reports call it.
    name: str
    options: dict[str, Any]


def parse_agent(text: str | os.PathLike[str]) -> AgentName:
    """Splits an agent's description. A path that exists is taken whole, commas and all."""
    text = os.fspath(text)
    label, separator, rest = text.partition("=")
    if not separator or "," in label or _existing_path(text):
        label, rest = text, text
    name = _existing_path(rest) or rest.partition(",")[0]
    if not name or not label:
        raise InputError(f"An agent is written [LABEL=]NAME[,OPTION=VALUE]…, not {quoted(text)}.")
    options = {}
    for option in rest[len(name) :].split(",")[1:]:
        key, separator, value = option.partition("=")
        if not separator:
            raise InputError(f"An agent's option is written OPTION=VALUE, not {quoted(option)}.")
        options[key.strip()] = parse_yaml(value)
    return AgentName(label, name, options)


def label_of(agent: Any) -> str:
    """What reports call an agent that was given no other label."""
    if isinstance(agent, str | os.PathLike):
        return parse_agent(agent).label
    return str(getattr(agent, "__name__", type(agent).__name__))


def _existing_path(text: str) -> str | None:
    """The longest start of `text`, cut at a comma, that is a path."""
    while text and not os.path.exists(text):  # noqa: PTH110 - Path.exists raises on long names.
        text = text.rpartition(",")[0]
    return text or None
