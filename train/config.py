"""A run's settings, from a short YAML file and the command line's overrides."""

import copy
import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from kortspil import configs
from kortspil.agents.arena import MAX_REPEATS
from kortspil.agents.naming import BUILT_IN_PREFIX, import_class, parse_agent
from kortspil.agents.registry import is_built_in
from kortspil.envs.catalog import GAMES, GYMNASIUM_IDS, PETTINGZOO_IDS, resolve_id, spec_for
from kortspil.envs.core.games import MAX_GAMES
from kortspil.envs.core.spec import Spec
from kortspil.envs.core.threads import MAX_THREADS
from kortspil.errors import InputError, unknown
from kortspil.files import located, parse_yaml, read_text
from kortspil.runs import AGENT_KEYS, flat
from kortspil.settings import Count, Settings, known_spelling, lower_keys, lowered
from kortspil.train import learner
from kortspil.train.self_play import INIT, PAST, SELF

SHIPPED = Path(configs.__file__).parent
_OPTION_KEYS = ("policy", "features_extractor", "critic")  # Options with keys of their own.
_TEAMS = ("ours", "theirs")
_FUNCTION = re.compile(r"(?!(?i:pysol):).+:[^\W\d]\w*")
_KNOWN_VALUES: dict[str, Collection[str]] = {
    "env": [*GAMES, *GYMNASIUM_IDS, *PETTINGZOO_IDS],
    "learner": learner.BUILT_IN,
    "policy": ("CardPolicy", "MlpPolicy"),
    "critic": ("observation", "state"),
}


def _as_text(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | os.PathLike) else value


Name = Annotated[str, BeforeValidator(_as_text)]
Agents = Annotated[list[Name], BeforeValidator(_listed), Field(min_length=1)]


class Evaluation(Settings):
    every: Count | None = None  # Steps between evaluations; by default a tenth of the run.
    games: Count = 1000  # For choosing the best model.
    final_games: Count = 4000
    partner: Name | None = None  # By default the model itself.
    opponent: Name = f"{BUILT_IN_PREFIX}greedy"


class League(Settings):
    every: Count | None = None  # Steps between new members; by default a tenth of the run.
    size: Count = 4


class Config(Settings):
    """See docs/training.md for what each key means."""

    version: Literal[1, 2] = 2  # In version 1, options default to a learner's `released_defaults`.
    env: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    deals: Name | list[JsonValue] | Callable[..., Any] | None = None
    steps: Count
    seed: Annotated[int, Field(ge=0)] = 0
    n_envs: Annotated[Count, Field(le=MAX_GAMES)] = 256
    learner: str = "maskable_ppo"
    init: Name | None = None  # An agent whose weights the learner starts from.
    policy: str | None = None
    features_extractor: str | None = None
    critic: Literal["observation", "state"] | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    partner: Agents = Field(default_factory=lambda: [SELF])
    opponents: Agents = Field(default_factory=lambda: [SELF])
    other_play: bool = False
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 1  # Games in a series with one partner.
    league: League = Field(default_factory=League)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    save_every: Count | None = None  # Steps between the models that are kept.
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 10
    threads: Annotated[Count, Field(le=MAX_THREADS)] = 1

    @model_validator(mode="before")
    @classmethod
    def _seat_init(cls, values: Any) -> Any:
        """Where an agent is named, `init` stands for the one that the key `init` names."""
        if not isinstance(values, dict) or not values.get(INIT):
            return values
        return with_agents(values, lambda agent: values[INIT] if agent == INIT else agent)

    @model_validator(mode="after")
    def _check_seats(self) -> Self:
        if self.spec.seats == 1 and {*self.partner, *self.opponents} != {SELF}:
            raise ValueError(f"{self.env} has no partner and no opponents.")
        if self.spec.seats == 1 and self.repeats > 1:
            raise ValueError("A series is played with one partner, so repeats is for Partners.")
        return self

    @cached_property
    def spec(self) -> Spec:
        return spec_for(self.env, **self.arguments)

    @property
    def env_id(self) -> str:
        return resolve_id(self.env)

    @property
    def learner_options(self) -> dict[str, Any]:
        """What the learner is built with."""
        named = self.model_dump(include=set(_OPTION_KEYS), exclude_none=True)
        return named | copy.deepcopy(self.options)

    def training_deals(self) -> Any:
        """`deals`, with the function in place of `module:function`."""
        if isinstance(self.deals, str) and _FUNCTION.fullmatch(self.deals):
            return import_class(self.deals)
        return self.deals

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """The same config with all its learner's options, so that no later default changes it."""
        given, options, named = self.learner_options, dict(self.options), {}
        for key, value in defaults.items():
            if key in given:
                are_groups = isinstance(value, dict) and isinstance(given[key], dict)
                if are_groups and given[key].items() <= value.items():
                    options[key] = value
            elif key not in _OPTION_KEYS:
                options[key] = value
            elif str(value) in _KNOWN_VALUES.get(key, ()):
                named[key] = value
        return self.model_copy(update=named | {"version": 2, "options": options})

    def resolved(self) -> dict[str, Any]:
        """Every key with its value as plain data, all the environment's arguments included."""
        values = self.model_dump() | {"env": self.env_id, "arguments": self.spec.arguments}
        if callable(self.deals):
            name = getattr(self.deals, "__qualname__", f"<{type(self.deals).__name__}>")
            values["deals"] = f"{self.deals.__module__}:{name}"
        return values


class Command(NamedTuple):
    """A config, and how the user asked for it. A resume compares only what the user wrote."""

    config: Config  # To train with.
    asked: Config  # Before a run added its learner's defaults.
    shipped: str | None  # The shipped config's name, if it is one.
    keys: list[str]  # Those that the user's own file or overrides set, dotted.

    def with_seed(self, seed: int) -> Self:
        config, asked = (
            each.model_copy(update={"seed": seed}) for each in (self.config, self.asked)
        )
        return self._replace(config=config, asked=asked)


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}


def load_config(source: Config | Path | str, overrides: Mapping[str, Any] | None = None) -> Config:
    """A shipped config or a YAML file, with values such as `{"options.gamma": 1}` on top.

    An argument of the environment or an option in the file may go by its bare name, and
    `ours.NAME` or `theirs.NAME` sets an argument for one team.
    """
    return load_command(source, overrides).config


def load_command(
    source: Config | Path | str, overrides: Mapping[str, Any] | None, options: Collection[str] = ()
) -> Command:
    """The same, with how it was asked for. `options` may go by their bare names too."""
    shipped = str(source) if str(source) in shipped_configs() else None
    values = source.model_dump() if isinstance(source, Config) else _read(str(source))
    keys = [] if shipped else list(flat(values))
    overrides = dict(overrides or {})
    with located("The config" if isinstance(source, Config) else source):
        if "learner" in overrides:
            new = overrides["learner"] = _known_value("learner", overrides["learner"])
            old = values.get("learner", Config.model_fields["learner"].default)
            if not learner.takes_options_of(str(new), str(old)):
                for key in ("options", *_OPTION_KEYS):
                    values.pop(key, None)
        # The environment first, since it decides which arguments there are.
        for key in sorted(overrides, key=lambda key: key != "env"):
            full_key, value = _in_full(values, key, overrides[key], options)
            _set(values, full_key, value)
            keys.append(full_key)
        config = Config.parse(values)
    return Command(config, config, shipped, keys)


def with_agents(values: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A config's values, with `change(agent)` in place of each agent that they name."""

    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return [changed(each) for each in value]
        return change(value) if isinstance(value, str) else value

    new = {key: changed(value) for key, value in values.items() if key in AGENT_KEYS}
    if isinstance(evaluation := values.get("evaluation"), dict):
        new["evaluation"] = with_agents(evaluation, change)
    return {**values, **new}


def as_built_in(agent: str) -> str:
    """A built-in agent's name, written so that no folder can take its place."""
    name = parse_agent(agent).name
    return BUILT_IN_PREFIX + agent if is_built_in(name) and agent.startswith(name) else agent


def _read(source: str) -> dict[str, Any]:
    shipped = shipped_configs()
    path = shipped.get(source, Path(source))
    if source not in shipped and not path.suffix and not path.exists():
        raise InputError(f"{unknown('config', source, shipped)} It may also be a YAML file.")
    text = read_text(path)
    with located(path):
        values = parse_yaml(text)
        if not isinstance(values, dict):
            raise InputError("This is no config: it must hold keys with values, as in `steps: 9`.")
        return with_agents(_respelt(values), as_built_in if source in shipped else _respelt_agent)


def _in_full(
    values: dict[str, Any], key: str, value: Any, options: Collection[str]
) -> tuple[str, Any]:
    """An override under the dotted key at which the config holds it."""
    head, _, rest = key.partition(".")
    if head in Config.model_fields:
        return key, value
    rules = spec_for(str(values.get("env"))).arguments | _section(values, "arguments")
    options = [*_section(values, "options"), *options]
    if head in _TEAMS and rest in rules:
        pair = list(rules[rest]) if isinstance(rules[rest], list) else [rules[rest]] * len(_TEAMS)
        pair[_TEAMS.index(head)] = value
        return f"arguments.{rest}", pair
    if head in rules or head in options:
        return f"{'arguments' if head in rules else 'options'}.{key}", value
    problem = unknown("key", key, [*Config.model_fields, *rules, *options])
    raise InputError(f"{problem} Any option of the learner can be set as options.NAME.")


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for name in sections:
        values = _section(values, name)
    values[last] = value if callable(value) else copy.deepcopy(value)  # A curriculum has state.


def _section(values: dict[str, Any], name: str) -> dict[str, Any]:
    section = values.setdefault(name, {})
    if not isinstance(section, dict):
        raise InputError(f"{name!r} must hold keys with values, if any is to be set in it.")
    return section


# A file may use any letter case. Paths, labels and a user's own names keep theirs.


def _respelt(values: dict[Any, Any]) -> dict[str, Any]:
    config = lower_keys(values)
    for key, value in config.items():
        if key in _KNOWN_VALUES:
            config[key] = _known_value(key, value)
        elif key in ("evaluation", "league") and isinstance(value, dict):
            config[key] = lower_keys(value)
        elif key == "arguments":
            config[key] = lowered(value)
    if ":" not in str(config.get("learner")) and isinstance(config.get("options"), dict):
        options = lower_keys(config["options"])
        config["options"] = {key: _respelt_option(key, value) for key, value in options.items()}
    return config


def _respelt_option(key: str, value: Any) -> Any:
    if key == "network":  # The keywords of a user's own class.
        return value
    is_our_word = isinstance(value, str) and ":" not in value and key not in _OPTION_KEYS
    return lowered(value, words=is_our_word)


def _known_value(key: str, value: Any) -> Any:
    """Our name for a value however it is spelt, such as `MaskablePPO`, or else the value."""
    known = known_spelling(str(value).removeprefix("kortspil:"), _KNOWN_VALUES[key])
    return known if known in _KNOWN_VALUES[key] else value


def _respelt_agent(agent: str) -> str:
    name, *options = agent.split(",")
    plain = name.lower().removeprefix(BUILT_IN_PREFIX)
    is_ours = plain in (SELF, PAST, INIT) or is_built_in(plain)
    if not is_ours or os.path.exists(agent):  # noqa: PTH110 - Path.exists raises on long names.
        return agent
    keeps_case = "model="
    return ",".join(
        keeps_case + each[len(keeps_case) :]
        if each.lower().startswith(keeps_case)
        else each.lower()
        for each in (name, *options)
    )
