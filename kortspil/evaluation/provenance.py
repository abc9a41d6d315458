"""Whom a model met in training, as far as the config of its run tells."""

from pathlib import Path
from typing import Any

from kortspil.agents.naming import AgentName, parse_agent
from kortspil.agents.registry import is_built_in
from kortspil.errors import InputError
from kortspil.files import located, parse_yaml, read_text

_SUMMARY, _CONFIG = "run.json", "config.yaml"
_SEATS = ("partner", "opponent", "opponents")


def agents_met(model: Path, later_runs: tuple[Path, ...] = ()) -> list[AgentName]:
    """Those that its run trained or was validated with, or started from, and so on backwards.

    `model` is a run folder or a file in one. Where the trail ends too early, that is an error.
    """
    run = _run_of(model.resolve())
    if run in later_runs:
        raise InputError(f"The run that {later_runs[-1]} started from has been replaced.")
    text = read_text(run / _CONFIG)
    with located(run / _CONFIG):
        config = parse_yaml(text)
        if not isinstance(config, dict):
            raise InputError("This is no config.")
        agents = [*_seated_in(config), *_seated_in(config.get("evaluation"))]
        if not config.get("init"):
            return agents
        first = parse_agent(str(config["init"]))
    start = Path(str(first.options.get("model", first.name)))
    if is_built_in(str(start)) and not (start / _SUMMARY).exists():
        return [*agents, first]
    return [*agents, first, *agents_met(start, (*later_runs, run))]


def _run_of(model: Path) -> Path:
    folders = [model] if model.is_dir() else model.parents[:2]  # Kept models lie in a subfolder.
    for folder in folders:
        if model.exists() and model.suffix != ".zip" and (folder / _SUMMARY).exists():
            return folder
    raise InputError(f"{model} is not part of a run folder.")


def _seated_in(section: Any) -> list[AgentName]:
    seats = map(section.get, _SEATS) if isinstance(section, dict) else ()
    lists = (each if isinstance(each, list) else [each] for each in seats if each)
    return [parse_agent(str(agent)) for agents in lists for agent in agents]
