"""The real commands, in a real browser."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from kortspil import agents
from kortspil.envs.catalog import spec_for
from kortspil.envs.drawing import svg
from kortspil.envs.klondike.cards import CARD_NAMES
from kortspil.envs.outcomes import LIVE, WON
from kortspil.envs.rendering import Look
from tests.drawing.test_text import ENDGAME
from tests.drawing.twins import twin_of
from tests.table.sittings import only_record, play, sit

pytestmark = pytest.mark.slow

PATIENCE_MS = 120_000  # A first move may have to compile.
PHONE = {"width": 375, "height": 740}
GREEDY_COMPANY = "--partner", "greedy", "--opponents", "greedy", "--hint", "greedy"
RANKS = {"A": "ace", "T": "10", "J": "jack", "Q": "queen", "K": "king"}
SUITS = {"C": "clubs", "D": "diamonds", "H": "hearts", "S": "spades"}
RARE_MOVES = (r"7 \d+ \+[1-6]", r"swap ", r"start.* out")
SYMBOLS = dict(zip("CDHS", "♣♦♥♠", strict=True))


@pytest.fixture
def page(browser):
    """A page that keeps the API's responses. It may neither fail nor reach beyond its server."""
    with browser.new_context(reduced_motion="reduce") as context:
        page, problems, addresses = context.new_page(), [], []
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.responses = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.on("response", lambda each: "/api/" in each.url and page.responses.append(each))
        yield page
    assert not problems
    assert all(address.startswith("http://127.0.0.1:") for address in addresses)


def spoken(card):
    return f"{RANKS.get(card[0], card[0])} of {SUITS[card[1]]}"


def wait_for_moves(page, count):
    page.wait_for_selector(f"#story li:nth-child({count})", state="attached")


def click_top(page, name):
    """Near the top edge, which shows however many cards lie on it."""
    page.get_by_role("button", name=name, exact=True).click(position={"x": 20, "y": 10})


def pick_rare(choices, rng):
    rare = [choice for choice in choices if re.match("|".join(RARE_MOVES), choice["notation"])]
    return rng.choice(rare or choices)


def won_by_greedy():
    """A whole deal, and the moves that win it."""
    spec = spec_for("Klondike-v0", draw=1)
    games, agent = spec.new_games(), agents.load("greedy", spec, seed=0)
    for seed in range(100):
        games.start(games.rows, seed)
        agent.reset()
        deal, moves = games.position(0), []
        while games.outcomes[0] == LIVE and len(moves) < 150:
            action = agent.act(*(each[0] for each in games.observe(games.rows)))
            moves.append(games.format_move(0, action))
            games.step(games.rows, np.array([action]))
        if games.outcomes[0] == WON:
            return deal, moves
    raise AssertionError("greedy won no deal")


def test_a_klondike_deal_is_won_by_clicking_and_no_response_holds_a_hidden_card(
    page, launch, tmp_path
):
    deal, moves = won_by_greedy()
    (tmp_path / "deal.json").write_text(json.dumps(deal))
    options = "--deals", "deal.json", "--set", "draw=1", "--hint", "greedy"
    page.goto(launch("play", "klondike", *options))
    page.wait_for_selector(".choice")
    page.get_by_role("button", name="Hint").click()
    page.wait_for_selector(".rating")
    for number, move in enumerate(moves, 1):
        card, _, where = move.partition(" ")
        click_top(page, "stock" if move == "draw" else spoken(card))
        if where:
            piles = {"F": f"foundation of {SUITS[card[1]]}", "E": "empty column"}
            click_top(page, piles.get(where) or f"onto the {spoken(where)}")
        wait_for_moves(page, number)
    expect(page.get_by_role("status")).to_have_text("Won!")
    record = only_record(tmp_path / "records")
    assert (record.result, [step.move for step in record.steps()]) == ("won", moves)

    first, hint, *later = (response.json() for response in page.responses)
    rng, checked = np.random.default_rng(0), 0
    for games, answers in zip(record.replay(), [[first, hint], *zip(later)], strict=True):
        sent = json.dumps(answers, ensure_ascii=False)
        unseen = games.spec.fields(games.observe(games.rows)[0][0])["unseen"]
        for card in np.compress(unseen, CARD_NAMES):
            shown = card[0].replace("T", "10") + SYMBOLS[card[1]]
            assert not re.search(rf"\b{card}\b|{shown}|{spoken(card)}", sent)
            checked += 1
        assert answers[0]["picture"] == svg.paint(Look(twin_of(games, 0, rng), 0, 0).scene())
    assert checked > 1000


def test_a_partners_game_is_played_to_its_end_and_no_response_holds_a_hidden_card(
    page, launch, tmp_path
):
    page.goto(launch("play", "partners", "--seed", 5, *GREEDY_COMPANY))
    page.select_option("#pace", "0")
    rng, clicked = np.random.default_rng(0), []
    while True:
        page.wait_for_selector("button.choice, #status:text(' win!')")
        state = page.request.get(f"{page.url}api/state").json()
        if not state["choices"]:
            break
        choice = pick_rare(state["choices"], rng)
        with page.expect_response("**/api/move"):
            for spot in filter(None, [*choice["picks"], choice["target"]]):
                page.locator(f"[data-spot='{spot}'] .halo").last.click(force=True)
            alike = (each["picks"] + [each["target"]] for each in state["choices"])
            if list(alike).count(choice["picks"] + [choice["target"]]) > 1:  # As after a bounce.
                page.get_by_title(choice["notation"], exact=True).click()
        clicked.append(choice["notation"])
        wait_for_moves(page, len(state["story"]) + 1)
    record = only_record(tmp_path / "records")
    steps = list(record.steps())
    assert record.result in ("won", "lost")
    assert [step.move for step in steps if step.seat == 0] == clicked
    for kind in RARE_MOVES:
        assert any(re.match(kind, move) for move in clicked), kind

    answers = [response.json() for response in page.responses]
    for number, (games, answer) in enumerate(zip(record.replay(), answers, strict=True)):
        assert answer["picture"] == svg.paint(Look(twin_of(games, 0, rng), 0, 0).scene())
        assert bool(answer["choices"]) == (number < len(steps) and steps[number].seat == 0)
        assert answer["story"] == state["story"][: len(answer["story"])]
        assert answer.keys() == state.keys()
        assert not re.search(r"\d|start|swap", re.sub(r"^(Red, |Your ).*", "", answer["status"]))
    gifts = [line for line in state["story"] if re.match(r"\w+ (gives|gets)", line["words"])]
    theirs = [line for line in gifts if not line["words"].startswith("Red")]
    assert len(theirs) == sum(step.seat != 0 and step.move.startswith("give") for step in steps)
    assert {(line["words"].partition(" ")[2], line["notation"]) for line in theirs} == {
        ("gives a card, face down", "")
    }


def test_keys_undo_reload_and_a_stale_page_at_a_phones_width(page, launch, tmp_path):
    (tmp_path / "deal.json").write_text(json.dumps(ENDGAME))
    page.set_viewport_size(PHONE)
    page.goto(launch("play", "klondike", "--deals", "deal.json", "--hint", "greedy"))
    page.wait_for_selector(".choice")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    lines = page.locator("#story .words")

    for key in ("ArrowRight", "ArrowLeft"):  # To the stock, and round from the right.
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="king of hearts")).to_be_focused()
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("button", name="queen of hearts")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="foundation of hearts")).to_be_focused()
    page.keyboard.press("Enter")
    wait_for_moves(page, 1)
    page.keyboard.press("h")
    page.wait_for_selector(".rating")
    page.reload()
    expect(lines).to_have_text(["Q♥ to its foundation"])
    page.keyboard.press("u")
    expect(lines).to_have_count(0)

    version = page.request.get(f"{page.url}api/state").json()["version"]
    page.request.post(f"{page.url}api/move", data={"version": version, "action": 1})
    page.get_by_role("button", name="queen of clubs").dblclick()  # It has one move.
    expect(page.get_by_role("alert")).to_contain_text("moved on")
    expect(lines).to_have_text(["Draw K♦ Q♦"])

    page.get_by_label("Seed").fill("12345678901234567")
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text("seed 12345678901234567.")


def test_a_replay_is_stepped_through_and_names_stay_text(page, launch, tmp_path):
    sitting = sit(tmp_path / "records", "Klondike-v0", position=ENDGAME)
    play(sitting, "QH F", "KS E", "draw")
    (file,) = (tmp_path / "records").iterdir()
    name = "<img src=x onerror=alert(1)>"
    file.write_text(file.read_text().replace("human", name))
    page.goto(launch("replay", file, "--agent", "<b>bold</b>=greedy"))
    page.wait_for_selector(".played")
    expect(page.locator("#players")).to_have_text(f"Player {name}")
    expect(page.locator("#choices-title")).to_contain_text("<b>bold</b>")
    expect(page.locator(".played")).to_contain_text("Q♥ to its foundation")

    jack = page.locator("[data-kind=JC]")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#count")).to_have_text("1 of 3")
    page.reload()
    expect(page.locator(".played")).to_contain_text("K♠ to an empty column")
    expect(jack).to_have_count(0)
    page.get_by_label("All cards").check()
    expect(jack).to_have_count(1)
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#count")).to_have_text("3 of 3")
