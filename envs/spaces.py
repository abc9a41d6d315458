"""Observation spaces that say which rules they are for, since SB3 tells a policy nothing else."""

from typing import Any

from gymnasium.spaces import Box

from kortspil.envs.catalog import build_spec
from kortspil.envs.spec import Spec

_MARK = "kortspil_rules"


def marked(space: Box, spec: Spec) -> Box:
    """Notes the rules on a space, as plain data that survives pickling."""
    setattr(space, _MARK, (spec.game, spec.arguments))
    return space


def observation_space_for(spec: Spec) -> "Box[Any]":
    return marked(spec.layout.space(), spec)


def spec_behind(space: object) -> Spec | None:
    mark = getattr(space, _MARK, None)
    return build_spec(*mark) if mark else None
