"""`kortspil crossplay`."""

from typing import Annotated

from typer import Argument, Option

from kortspil import evaluation
from kortspil.cli.options import (
    BatchOption,
    EnvOption,
    GamesOption,
    JsonOption,
    OpponentOption,
    OutOption,
    RayOption,
    SeedOption,
    SetOption,
    TrustOption,
    WorkersOption,
    parse_settings,
)
from kortspil.cli.output import print_table, print_text
from kortspil.cli.reports import run_and_report, where
from kortspil.evaluation.cooperation import Crossplay, Gap
from kortspil.evaluation.deals import DEFAULT_GAMES
from kortspil.evaluation.intervals import Estimate
from kortspil.evaluation.plots import heat_map
from kortspil.evaluation.workers import Progress


def crossplay(
    agents: Annotated[list[str], Argument(metavar="AGENT...", help="The rows of the matrix.")],
    partners: Annotated[
        list[str] | None,
        Option(metavar="AGENT", help="A column. May be repeated.  [default: the same agents]"),
    ] = None,
    opponent: OpponentOption = None,
    env: EnvOption = None,
    settings: SetOption = None,
    games: GamesOption = DEFAULT_GAMES,
    seed: SeedOption = 0,
    out: OutOption = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    batch: BatchOption = None,
    trust: TrustOption = False,
    as_json: JsonOption = False,
) -> None:
    """Play every pair of Partners agents as a team against one opponent, on the same deals."""

    def measure(progress: Progress) -> Crossplay:
        return evaluation.crossplay(
            agents,
            partners=partners,
            opponent=opponent,
            env_id=env or "partners",
            games=games,
            seed=seed,
            settings=parse_settings(settings),
            workers=workers,
            ray=ray,
            batch=batch,
            trust=trust,
            progress=progress,
        )

    inputs = *agents, *(partners or ()), opponent
    run_and_report("crossplay", measure, _show, heat_map, out, as_json, inputs)


def _show(result: Crossplay) -> None:
    print_text(
        f"{result.games:,} games a team against {result.opponent} in {where(result)}, "
        "with 95% intervals\n"
    )
    rows = zip(result.agents, result.matrix, result.intervals, strict=True)
    cells = [[agent, *map(Estimate, rates, intervals)] for agent, rates, intervals in rows]
    print_table([["Won with", *result.partners], *cells])
    print()
    print_table([["Agent", "Self-play", "Cross-play", "Gap in points"], *map(_row, result.gaps)])


def _row(gap: Gap) -> list[str]:
    points = Estimate(gap.gap, gap.interval).in_points()
    return [gap.agent, f"{gap.self_play:.1%}", f"{gap.cross_play:.1%}", points]
