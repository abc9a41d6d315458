"""Names that a package offers, but imports only when they are first used."""

import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def on_first_use(
    package: str, sources: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, given the module that each name comes from.

    A name in its `__all__` that has no source is one of its own modules.
    """
    names = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name not in names["__all__"]:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"{sources[name]}:{name}" if name in sources else f"{package}.{name}:")

    return find, lambda: sorted({*names["__all__"], *(n for n in names if n.startswith("__"))})
