"""Calling an agent's class with what it takes of a spec, a seed and options."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from kortspil.agents.protocol import BatchAgent
from kortspil.envs.spec import Spec
from kortspil.errors import InputError, unknown
from kortspil.settings import explain


def is_agent(candidate: object) -> bool:
    return hasattr(candidate, "act") or hasattr(candidate, "act_batch")


def build(agent_class: Callable[..., Any], spec: Spec, seed: int, options: dict[str, Any]) -> Any:
    """Calls `agent_class(spec, seed=…, **options)`, with as much of that as the class takes."""
    name = agent_class.__name__
    if not is_agent(agent_class):
        raise InputError(f"{name} is no agent: it has no act(observation, mask).")
    signature = inspect.signature(agent_class)
    parameters = signature.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    first = next(iter(parameters.values()), None)
    takes_spec = first is not None and first.name != "seed" and first.kind < first.KEYWORD_ONLY
    known = [key for key in list(parameters)[takes_spec:] if key != "seed"]
    for key in options:
        if key not in known and not takes_any:
            raise InputError(unknown(f"option of {name}", key, known))
    if isinstance(agent_class, type) and issubclass(agent_class, BatchAgent):
        _check_types(agent_class, options)
    keywords = ({"seed": seed} if takes_any or "seed" in parameters else {}) | options
    try:
        arguments = signature.bind(*[spec][:takes_spec], **keywords)
    except TypeError as error:
        raise InputError(f"Cannot build {name}(spec, seed=…): {error}.") from None
    return agent_class(*arguments.args, **arguments.kwargs)


def _check_types(agent_class: type[BatchAgent], options: dict[str, Any]) -> None:
    for key in options.keys() - {"model"}:
        try:
            _option_type(agent_class.__init__, key).validate_python(options[key])
        except ValidationError as error:
            raise InputError(f"Option {key}: {explain(error)}") from None


@lru_cache
def _option_type(init: Callable[..., None], key: str) -> TypeAdapter[Any]:
    hint = get_type_hints(init, include_extras=True).get(key, Any)
    return TypeAdapter(hint, config=ConfigDict(strict=True))
