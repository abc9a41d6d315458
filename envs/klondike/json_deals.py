"""Cuts JSON into its deals, so that not even a list of them is held whole."""

import re
from collections.abc import Iterator
from typing import Any

from kortspil.envs.klondike.deal_lines import DealLines
from kortspil.errors import InputError, quoted
from kortspil.files import MAX_TEXT, located, parse_json

_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]')
_SEPARATORS = re.compile(r"[\s,]*")
_NESTING = {"{": 1, "}": -1}


def begins_json(line: str) -> bool:
    return line.startswith(("{", "["))


def json_deals(lines: DealLines) -> Iterator[tuple[str, Any]]:
    """The objects and lists of objects from here to the end of a line at which none is open."""
    line, at = lines.take(), 0
    opened, count = None, 0  # The line of the list that is open, and its deals so far.
    while True:
        at = _SEPARATORS.match(line, at).end()  # type: ignore[union-attr]
        if at == len(line):
            if opened is None:
                return
            line, at = lines.take(), 0
            if not line:
                raise InputError(f"{lines.path}, line {opened}: This list is never closed.")
        elif line[at] == ("[" if opened is None else "]"):
            opened, count, at = lines.number if opened is None else None, 0, at + 1
        else:
            count, place, first = count + 1, lines.place, lines.number
            if opened is not None:
                place = f"{lines.path}, deal {count} of the list in line {opened}"
            text, line, at = _cut_object(lines, line, at, place)
            with located(place):
                deal = parse_json(text, first)
            yield place, deal


def _cut_object(lines: DealLines, line: str, at: int, place: str) -> tuple[str, str, int]:
    """An object's text, with its line breaks where they were, and the line and index after it."""
    if line[at] != "{":
        raise InputError(
            f"{place}: A deal is a JSON object with a 'tableau', not {quoted(line[at:])}."
        )
    text, depth = "", 0
    while line:
        for token in _STRING_OR_BRACE.finditer(line, at):
            depth += _NESTING.get(token[0], 0)
            if not depth:
                return text + line[at : token.end()], line, token.end()
        text += line[at:]
        previous, line, at = lines.number, lines.take(), 0
        text += "\n" * (lines.number - previous)
        if len(text) > MAX_TEXT:
            raise InputError(f"{place}: This deal is not closed within {MAX_TEXT:,} characters.")
    return text, line, at
