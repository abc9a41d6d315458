"""Hands the tasks of some matches to the workers, and gathers their results."""

from collections.abc import Callable, Sequence
from functools import partial

from kortspil.evaluation.deals import Deals
from kortspil.evaluation.match import Extras, Match, Played, play_task
from kortspil.evaluation.results import Evaluation, summarise
from kortspil.evaluation.workers import Progress, map_tasks


def play_matches(
    matches: Sequence[Match],
    deals: Deals,
    workers: int | None,
    ray: str | None,
    progress: Progress | None,
    extras: Extras | None = None,
    on_record: Callable[[bytes], object] | None = None,
) -> list[Evaluation]:
    """Plays every match on the same deals."""
    starts = deals.numbers[:: deals.batch]
    tasks = (deals.task(index, start) for start in starts for index in range(len(matches)))
    play = partial(play_task, matches, extras or Extras())
    parts: list[list[Played]] = [[] for _ in matches]
    done, total = (
        0,
        len(deals.numbers) * deals.repeats * sum(each.conditions.sides for each in matches),
    )
    if progress:
        progress(done, total)
    for number, played in enumerate(map_tasks(play, tasks, workers=workers, ray=ray)):
        if on_record:
            on_record("".join(played.records).encode())
        played.records.clear()
        parts[number % len(matches)].append(played)
        done += len(played.games)
        if progress:
            progress(done, total)
    return [summarise(match, deals, own) for match, own in zip(matches, parts, strict=True)]
