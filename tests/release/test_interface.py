"""A program that was written against the release finds all that it used."""

import pytest

from tests.release.interface import REQUIRED, breaks, describe
from tests.release.recordings import recorded


@pytest.mark.parametrize("name", recorded("interface"))
def test_what_was_offered_is_still_there(name):
    assert breaks(recorded("interface")[name], describe(name)) == []


@pytest.mark.parametrize(
    ("changes", "is_break"),
    [
        ({"new": {"default": "1"}}, False),
        ({"env": {"default": "None", "place": 0}}, False),
        ({"seed": {"default": "0", "place": 1}}, False),
        ({"new": {"default": REQUIRED}}, True),
        ({"env": {"default": REQUIRED, "place": 1}}, True),
        ({"seed": {"default": "1"}}, True),
        ({"seed": None}, True),
        ({"new": "there", "new: rows": {"default": REQUIRED}}, False),
        ({"act: rows": {"default": REQUIRED}}, True),
    ],
)
def test_additions_pass_and_other_changes_do_not(changes, is_break):
    released = {"env": {"default": REQUIRED, "place": 0}, "seed": {"default": "0"}, "act": "there"}
    assert bool(breaks(released, released | changes)) == is_break
