"""The error for a user's mistake, and help in wording it."""

import re
import reprlib
from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["AgentError", "InputError", "is_out_of_memory", "quoted", "unknown"]

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_NO_MEMORY = re.compile("allocate memory|out of memory|not enough memory|bad_alloc")


class InputError(ValueError):
    """Something that the user gave is wrong. The command line prints it and exits with 2."""


class AgentError(InputError):
    """An agent raised an error, or gave an action that the environment refuses."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether memory ran out. On a CPU, PyTorch says so only in the text of a `RuntimeError`."""
    is_from_torch = isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(is_from_torch)


def quoted(value: object) -> str:
    """A user's value, fit for a message: short, and with control characters escaped."""
    return _BRIEF.repr(value)


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Words a mistyped name, with the nearest known name or else all of them."""
    names = list(known)
    nearest = get_close_matches(str(name)[:80], names, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {', '.join(names) or 'none'}."
    return f"Unknown {kind} {quoted(name)}. {advice}"
