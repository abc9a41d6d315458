"""docs/api.md lists the declared names, and what is meant for copying uses no others."""

import ast
import inspect
import re
from importlib import import_module

import pytest

from tests.docs.pages import CHECKOUT

TO_COPY = [
    *sorted(CHECKOUT.glob("examples/*.py")),
    *(CHECKOUT / "train" / f"{name}.py" for name in ("mappo", "mappo_network", "reinforce")),
]


def reference():
    """By module, the code in the first column of its table: names, and calls with parameters."""
    _, *parts = re.split(r"(?m)^## ", (CHECKOUT / "docs" / "api.md").read_text("utf-8"))
    modules = {}
    for part in parts:
        if heading := re.match(r"`(kortspil[\w.]*)`\n", part):
            cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", part))
            modules[heading[1]] = dict(re.findall(r"`(\w+)(?:\((.*?)\))?`", cells))
    return modules


REFERENCE = reference()


@pytest.mark.parametrize("name", REFERENCE)
def test_a_module_declares_what_the_reference_lists(name):
    module = import_module(name)
    assert sorted(REFERENCE[name]) == sorted(module.__all__)
    assert set(module.__all__) <= set(dir(module))
    for each in (getattr(module, declared) for declared in module.__all__):
        assert not inspect.ismodule(each) or each.__name__ in REFERENCE


@pytest.mark.parametrize("name", REFERENCE)
def test_the_calls_in_the_reference_fit_the_signatures(name):
    """A call gives the first parameters in their order. `…` stands for others that may be left."""
    for function, call in filter(lambda entry: entry[1], REFERENCE[name].items()):
        parameters = inspect.signature(getattr(import_module(name), function)).parameters
        given = [word for word in call.split(", ") if word != "…"]
        assert given == list(parameters)[: len(given) if "…" in call else None], function
        left = [each for each in parameters.values() if each.name not in given]
        assert all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in left)


@pytest.mark.parametrize("path", TO_COPY, ids=lambda path: path.name)
def test_code_for_copying_imports_only_public_names(path):
    private = []
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            private += [each.name for each in node.names if each.name not in REFERENCE]
        elif isinstance(node, ast.ImportFrom):
            public = REFERENCE.get(node.module, ())
            private += [f"{node.module}.{it.name}" for it in node.names if it.name not in public]
    assert [name for name in private if name.startswith("kortspil")] == []
