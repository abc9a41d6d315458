"""Classes that are named as `module:Class`."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from kortspil.errors import InputError, quoted, unknown


def import_class(name: str) -> Any:
    """The class `module:Class`, installed or in the current folder, or `file.py:Class`."""
    source, _, member = name.rpartition(":")
    if not source or not member:
        raise InputError(f"A class is written my_module:MyClass, not {quoted(name)}.")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        problem = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"Cannot import {source}: {problem}") from error
    if not callable(getattr(module, member, None)):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise InputError(unknown(f"class in {source}", member, classes))
    return getattr(module, member)


def _import_module(name: str) -> ModuleType:
    # A console script does not look in the current folder. Last, so that it shadows nothing.
    if not name.startswith("kortspil.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    path = path.resolve(strict=True)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = importlib.import_module(path.stem)
    if Path(module.__file__ or "").resolve() != path:
        raise InputError(f"Rename {path.name}: another module is already called {path.stem}.")
    return module
