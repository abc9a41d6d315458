"""Deals from files, in our format and in those of other programs. See docs/files.md."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from kortspil.envs.klondike import foreign_deals
from kortspil.envs.klondike.foreign_deals import pysol_deal
from kortspil.envs.klondike.position import format_position, parse_position
from kortspil.envs.klondike.state import COLUMNS_BY_DECKS, MAX_DECKS, KlondikeRules
from kortspil.envs.spec import Position, Spec
from kortspil.errors import InputError, quoted, unknown
from kortspil.files import MAX_TEXT, located, parse_json, read_lines
from kortspil.letter_case import lower_keys, lowered

__all__ = ["Deal", "pysol_deal", "read_deals", "read_deals_with_rules"]

RULE_KEYS = ("draw", "decks", "build", "empty_column", "max_passes", "take_back")
_POSITION_KEYS = ("tableau", "face_down", "stock", "waste", "foundations", "pass")
_PYSOL_NUMBERS = re.compile(r"pysol:([0-9]{1,30})(?:-([0-9]{1,30}))?", re.IGNORECASE)

_Lines = Iterator[tuple[int, str]]
_Found = Iterator[tuple[str, Any]]  # Where each deal stands, and what stands there.


class Deal(NamedTuple):
    position: Position
    rules: KlondikeRules


def read_deals(path: Path | str, spec: Spec | None = None) -> Iterator[Position]:
    """Streams a file's deals as checked positions. `pysol:24` and `pysol:1-100` need no file.

    Given the spec that they will be played under, it refuses a deal that states other rules.
    """
    if spec is not None and spec.game != "klondike":
        raise InputError(f"Files of deals are for Klondike, not for {spec.game}.")
    for deal in read_deals_with_rules(path, spec.arguments if spec else {}):
        yield deal.position


def read_deals_with_rules(path: Path | str, settings: Mapping[str, Any]) -> Iterator[Deal]:
    """The same, each with its rules: `settings`, and any others that the deal itself states."""
    place = None
    for place, written in _find_deals(path):
        with located(place):
            deal = _checked(written, settings)
        yield deal
    if place is None:
        raise InputError(f"{path} holds no deal.")


def _find_deals(path: Path | str) -> _Found:
    if numbers := _PYSOL_NUMBERS.fullmatch(str(path)):
        for number in range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1):
            yield f"pysol:{number}", pysol_deal(number)
        return
    lines: _Lines = (each for each in read_lines(Path(path)) if not each[1].startswith("#"))
    if (first := next(lines, None)) is None:
        return
    number, start = first
    lines = chain([first], lines)
    if start[0] in "{[":
        yield from _json_deals(path, lines if _is_closed(start) else _joined(path, number, lines))
    elif foreign_deals.begins_pysol(start):
        yield from foreign_deals.pysol_deals(path, lines)
    elif start[:3].isdigit():
        yield from foreign_deals.klondike_solver_deals(path, lines)
    else:
        raise InputError(
            f"{path}, line {number}: {quoted(start)} begins no deal. Deals are read from JSON, "
            "PySolFC's text (Talon: …) and Klondike-Solver's digits."
        )


def _is_closed(line: str) -> bool:
    return line.count("{") + line.count("[") <= line.count("}") + line.count("]")


def _joined(path: Path | str, first: int, lines: _Lines) -> _Lines:
    """A JSON document of many lines as one, with its line breaks where they were."""
    text, previous = "", first
    for number, line in lines:
        text += "\n" * (number - previous) + line
        previous = number
        if len(text) > MAX_TEXT:
            raise InputError(
                f"{path}: The JSON that opens in line {first} is longer than the limit of "
                f"{MAX_TEXT:,} characters. With one deal a line there is no limit."
            )
    yield first, text


def _json_deals(path: Path | str, documents: _Lines) -> _Found:
    for number, text in documents:
        with located(path):
            value = parse_json(text, number)
        if isinstance(value, list):
            for count, each in enumerate(value, 1):
                yield f"{path}, deal {count} of the list in line {number}", each
        else:
            yield f"{path}, line {number}", value


def _checked(written: Any, settings: Mapping[str, Any]) -> Deal:
    if not isinstance(written, dict):
        raise InputError(f"A deal is a JSON object with a 'tableau', not {quoted(written)}.")
    values = lower_keys(written)
    if foreign_deals.SOLVITAIRE_TABLEAU in values:
        position = foreign_deals.solvitaire_deal(values)
    else:
        for key in values:
            _refuse_if_mistyped(key)
        position = {key: values[key] for key in _POSITION_KEYS if key in values}
    rules = _rules_for(values, position.get("tableau"), settings)
    return Deal(format_position(parse_position(position, rules)[0]), rules)


@lru_cache
def _refuse_if_mistyped(key: str) -> None:
    """Notes such as `source` may stand in a deal, but `facedown` must not pass for one."""
    known = (*_POSITION_KEYS, *RULE_KEYS)
    if key not in known and (near := get_close_matches(key[:80], known, cutoff=0.8)):
        raise InputError(unknown("key", key, near))


def _rules_for(values: dict[str, Any], tableau: Any, settings: Mapping[str, Any]) -> KlondikeRules:
    stated = {key: lowered(values[key]) for key in RULE_KEYS if key in values}
    is_wide = isinstance(tableau, list) and len(tableau) == COLUMNS_BY_DECKS[MAX_DECKS]
    rules = KlondikeRules.parse({"decks": MAX_DECKS if is_wide else 1, **settings, **stated})
    for key, value in stated.items():
        if settings.get(key, value) != value:
            raise InputError(
                f"This deal is for {key}={value}, but the rules in use have {key}={settings[key]}. "
                f"Change that setting, or take {key!r} out of the deal."
            )
    return rules
