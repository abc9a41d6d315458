"""The names, signatures, flags and settings that users rely on, as plain data."""

import inspect
from enum import Enum
from pkgutil import resolve_name

import gymnasium as gym
import typer

from kortspil import agents

REQUIRED = "(required)"
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def describe(name):
    """What stands behind a name such as `call kortspil:evaluate` today."""
    kind, _, subject = name.partition(" ")
    return _KINDS[kind](subject)


def breaks(released, current):
    """How a description has changed for the worse. What is new may stay, unless it is required."""
    return [
        f"{key} was {value}, but is {current.get(key, 'gone')}"
        for key, value in released.items()
        if not _still_holds(value, current.get(key))
    ] + [
        f"{key} is new and required"
        for key, value in current.items()
        if key not in released and _is_required(value) and _is_of_released_method(key, released)
    ]


def _is_required(parameter):
    return isinstance(parameter, dict) and parameter.get("default") == REQUIRED


def _is_of_released_method(key, released):
    method, is_member, _ = key.partition(":")
    return not is_member or method in released


def _still_holds(released, current):
    if not isinstance(released, dict) or current is None:
        return released == current
    if current.get("default") == "None":  # It is worked out later, which other tests hold.
        current = current | {"default": released["default"]}
    return all(current.get(key) == value for key, value in released.items() if value != REQUIRED)


def _plain(value):
    if isinstance(value, Enum):
        return value.name
    is_plain = value is None or isinstance(value, bool | int | float | str | list | tuple | dict)
    return repr(value) if is_plain else type(value).__name__


def _parameters(function, prefix=""):
    described = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "self" or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        facts = {"default": REQUIRED if each.default is each.empty else _plain(each.default)}
        described[prefix + each.name] = facts | (
            {"place": place} if each.kind in _POSITIONAL else {}
        )
    return described


def _call(name):
    return {"callable": callable(resolve_name(name))} | _parameters(resolve_name(name))


def _members(name):
    """A class's fields and methods, apart from those that only other libraries give it."""
    described, owner = {}, resolve_name(name)
    for base in (each for each in owner.__mro__ if each.__module__.startswith("kortspil")):
        for member in {*vars(base), *inspect.get_annotations(base)} - {"model_config"}:
            if not member.startswith("_"):
                described[member] = "there"
                if inspect.isfunction(method := getattr(owner, member, None)):
                    described |= _parameters(method, f"{member}: ")
    return dict(sorted(described.items()))


def _settings(name):
    fields = resolve_name(name).model_fields
    return {
        key: {
            "default": REQUIRED
            if field.is_required()
            else _plain(field.get_default(call_default_factory=True))
        }
        for key, field in fields.items()
    }


def _command(name):
    app = typer.Typer(add_completion=False)
    app.command()(resolve_name(f"kortspil.cli.{name}:{name}"))
    described, places = {}, 0
    for each in typer.main.get_command(app).params:
        facts = {"default": REQUIRED if each.required else _plain(each.default)}
        if each.multiple or each.nargs == -1:
            facts["repeats"] = True
        if each.param_type_name == "argument":
            places += 1
            described[f"argument {places}"] = facts
        else:
            facts["switch"] = bool(each.is_flag)
            described |= dict.fromkeys(each.opts + each.secondary_opts, facts)
    return described


def _environment(env_id):
    arguments = {key: _plain(value) for key, value in agents.spec_of(env_id).arguments.items()}
    if env_id not in gym.registry:
        return arguments
    return arguments | {"max_episode_steps": _plain(gym.spec(env_id).max_episode_steps)}


def _agent_options(name):
    game, _, agent = name.partition(" ")
    return _parameters(type(agents.load(agent, game, seed=0)))


_KINDS = {
    "call": _call,
    "members": _members,
    "settings": _settings,
    "command": _command,
    "environment": _environment,
    "agent": _agent_options,
    "value": lambda name: {"value": _plain(resolve_name(name))},
    "config": lambda name: {"env": resolve_name("kortspil.train.config:load_config")(name).env},
}
