"""`kortspil evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kortspil import evaluation
from kortspil.cli.options import (
    BatchOption,
    DealsOption,
    EnvOption,
    JsonOption,
    OpponentOption,
    PartnerOption,
    RayOption,
    RepeatsOption,
    SeedOption,
    SetOption,
    TrustOption,
    WorkersOption,
    parse_settings,
)
from kortspil.cli.output import print_json, print_table, print_text, progress_bar
from kortspil.cli.reports import chosen_env, print_notes, where
from kortspil.envs.partners.cards import CARD_NAMES, START_CARDS
from kortspil.evaluation import Evaluation
from kortspil.solver import DEFAULT_NODES

_SITUATIONS = {
    "partner_needs_start": "only the partner needs a start",
    "giver_needs_start": "only the giver needs a start",
    "both_need_start": "both need a start",
    "neither_needs_start": "neither needs a start",
}
_EVENTS = {
    "hits_on_opponents": "Hits on opponents",
    "hits_on_partner": "Hits on the partner",
    "lost_on_pairs": "Pieces lost on a pair",
    "swaps": "Swaps",
    "swaps_helping_partner": "Swaps that help the partner",
}
_FAVOURITES = 3


def evaluate(
    game: Annotated[str, Argument(metavar="GAME", help="klondike or partners.")],
    agent: Annotated[
        str, Option("--agent", metavar="AGENT", help="Written [LABEL=]NAME[,OPTION=VALUE]…")
    ],
    partner: PartnerOption = None,
    opponent: OpponentOption = None,
    env: EnvOption = None,
    settings: SetOption = None,
    games: Annotated[
        int | None, Option(metavar="N", help="How many.  [default: 1000, or all of --deals]")
    ] = None,
    seed: SeedOption = 0,
    first_deal: Annotated[int, Option(metavar="N", help="Begin at this deal of the seed.")] = 0,
    deals: DealsOption = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each game.")] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Write the games' records.")] = None,
    only_lost: Annotated[bool, Option("--only-lost", help="Record no game that is won.")] = False,
    solve: Annotated[
        bool, Option("--solve", help="Klondike: find the winnable deals, and what lost them.")
    ] = False,
    nodes: Annotated[int, Option(metavar="N", help="The solver's limit.")] = DEFAULT_NODES,
    workers: WorkersOption = None,
    ray: RayOption = None,
    batch: BatchOption = None,
    trust: TrustOption = False,
    as_json: JsonOption = False,
    repeats: RepeatsOption = 1,
) -> None:
    """Measure an agent's win rate on held-out deals, with a 95% interval.

    An agent is a built-in name, a run folder, a model file, my_module:MyAgent or file.py:MyAgent.
    """
    with progress_bar("Playing") as progress:
        result = evaluation.evaluate(
            chosen_env(game, env),
            agent,
            partner=partner,
            opponent=opponent,
            games=games,
            repeats=repeats,
            seed=seed,
            settings=parse_settings(settings),
            first_deal=first_deal,
            deals=deals,
            csv=csv,
            record=record,
            only_lost=only_lost,
            solve=solve,
            nodes=nodes,
            workers=workers,
            ray=ray,
            batch=batch,
            trust=trust,
            progress=progress,
        )
    if as_json:
        print_json(result.to_json())
    else:
        _report(result)


def _report(result: Evaluation) -> None:
    agents = result.agents
    who = agents["agent"]
    if "opponent" in agents:
        mate = "" if agents["partner"] == who else f" with {agents['partner']}"
        who = f"{who}{mate} against {agents['opponent']}"
    low, high = result.interval
    theirs = result.opponent_illegal_moves
    opponents = f", and {theirs:,} by the opponents" if theirs else ""
    print_text(
        f"{who} in {where(result)}\n"
        f"Won            {result.wins:,} of {result.games:,}: {result.win_rate:.1%} "
        f"(95% interval {low:.1%} to {high:.1%})\n"
        f"Truncated      {result.truncated:,}\n"
        f"Moves a game   {result.mean_length:,.1f}\n"
        f"Illegal moves  {result.illegal_moves:,}{opponents}\n"
        f"Time a game    {1000 * result.seconds_per_game:,.2f} ms on one core"
    )
    if result.repeats > 1:
        _report_series(result)
    if result.hindsight:
        print_text("\n".join(result.hindsight.lines()))
    if result.behaviour:
        _report_behaviour(result.behaviour, result.games)
    print_notes([*result.faults, *result.notes])


def _report_series(result: Evaluation) -> None:
    rows = [["Game of the series", "Games", "Won", "95% interval"]]
    for number, rate in enumerate(result.by_repeat, 1):
        interval = "{:.1%} to {:.1%}".format(*rate.interval)
        rows.append([str(number), f"{rate.games:,}", f"{rate.win_rate:.1%}", interval])
    print()
    print_table(rows)


def _report_behaviour(behaviour: dict[str, Any], games: int) -> None:
    teams = behaviour["ours"], behaviour["theirs"]
    print()
    print_table(
        [
            ["", "Ours", "Theirs"],
            ["Hands folded", *(_share(team["folds"], team["hands"]) for team in teams)],
            ["Gifts used", *(_share(team["gifts_used"], team["gifts"]) for team in teams)],
            *(
                [f"{title}, a game", *(f"{team[key] / games:.2f}" for team in teams)]
                for key, title in _EVENTS.items()
            ),
        ]
    )
    given = behaviour["ours"]["given"]
    rows = [
        [title, *_gifts(given[key])] for key, title in _SITUATIONS.items() if given[key]["gifts"]
    ]
    if rows:
        print()
        print_table([["Our gifts, when", "Gifts", "A start card, if held", "Most given"], *rows])


def _gifts(situation: dict[str, Any]) -> list[str]:
    cards, gifts = situation["cards"], situation["gifts"]
    starts = sum(cards[name] for name in CARD_NAMES[:START_CARDS])
    favourites = sorted(filter(cards.get, cards), key=cards.get, reverse=True)[:_FAVOURITES]
    most = ", ".join(f"{name} ({cards[name] / gifts:.0%})" for name in favourites)
    return [f"{gifts:,}", _share(starts, situation["held_start"]), most]


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
