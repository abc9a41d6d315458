"""The error for a user's mistake, and help in wording it."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["AgentError", "InputError", "quoted", "unknown"]

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


class InputError(ValueError):
    """Something that the user gave is wrong. The command line prints it and exits with 2."""


class AgentError(InputError):
    """An agent raised an error, or gave an action that the environment refuses."""


def quoted(value: object) -> str:
    """A user's value, fit for a message: short, and with control characters escaped."""
    return _BRIEF.repr(value)


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Words a mistyped name, with the nearest known name or else all of them."""
    names = list(known)
    nearest = get_close_matches(str(name)[:80], names, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {', '.join(names) or 'none'}."
    return f"Unknown {kind} {quoted(name)}. {advice}"
