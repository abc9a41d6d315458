"""Klondike's targets for `search`: what a short search finds, as it plays whole deals."""

import math
from itertools import chain
from statistics import fmean
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from kortspil.agents.klondike.expectimax import (
    doubt_of,
    list_hidden,
    play_best_plan,
    tidy_value,
    turn_up_as,
)
from kortspil.agents.klondike.features.master import MAX_ACTIVE, list_master_features
from kortspil.agents.klondike.master import MasterNetworkAgent
from kortspil.agents.klondike.planning import copy_for_planning, play_and_tidy
from kortspil.agents.klondike.search import (
    CANDIDATE,
    NO_NODE,
    ROOT,
    Tree,
    key_of,
    new_tree,
    search,
)
from kortspil.agents.klondike.value import Evaluator, new_cache, value_of
from kortspil.agents.networks.value import Network, PackedNetwork, pack
from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.envs.core.rng import Stream, deal_key, derive, uniform
from kortspil.envs.core.threads import equal_parts, in_threads
from kortspil.envs.jit.intrinsics import stack_array
from kortspil.envs.jit.kernel import kernel
from kortspil.envs.klondike.games import KlondikeSpec
from kortspil.envs.klondike.rules import MAX_CARDS, is_won, list_moves, turn_up
from kortspil.envs.klondike.state import MAX_MOVES, NO_COLUMN, STATE, State
from kortspil.errors import InputError
from kortspil.settings import Settings, Share
from kortspil.train.task import Task
from kortspil.train.value.targets import (
    Round,
    Samples,
    blank_samples,
    gather_samples,
    with_known_targets,
)

_MARGIN = 0.08  # In probability of winning: how far behind the best a line is still searched.
_LEAST_DOUBT = 0.4
_ALTERNATIVE_SPREAD = 0.06  # How far behind the best a plan may be drawn for a sample.
_SETTLED = 0.003  # A position this near to 0 or 1, as the network knows, is not learnt from.
_PLAYED_OUT = 0.1  # The share of the games that go on from there, in case the network is wrong.
_CACHE_BITS = 12
_MOST_SAMPLES = 2000  # Of one deal. Any more are dropped.
_MOST_PLANS = 3 * MAX_CARDS  # Each has a move, and no move can be undone.
# The counters under a deal's key, past those of its shuffle.
_FOR_RULES, _FOR_ENDING, _FOR_TREES, _FOR_ALTERNATIVES = range(MAX_CARDS, MAX_CARDS + 4)


class KlondikeTargetOptions(Settings):
    key_noun = "option of Klondike's teacher"

    nodes: Annotated[int, Field(ge=1, le=1000)] = 16  # Expanded on the way to each turned card.
    trace_decay: Share = 0.8  # λ
    tree_share: Share = 0.5  # Of a search's expanded positions, how many become samples.
    draw_one_share: Share = 0.0  # Of the deals, how many are played with draw=1 instead.


class _Workspace(NamedTuple):
    tree: Tree
    plan: Array  # One candidate.
    backed: Floats  # For each node, the best value among the leaves that it leads to.
    children: Ints  # The tree's edges, those to transpositions too.
    parents: Ints
    samples: Samples
    written: Ints  # One number: how many samples there are.
    trace_decay: float
    tree_share: float


class _Played(NamedTuple):
    samples: Samples
    searches: int
    result: float | None  # None if it was not played under the task's own rules.


class KlondikeTargets:
    """A step is one search. Only the face-down cards' order is chance, so no table is needed."""

    def __init__(self, task: Task, network: Network, **options: Any) -> None:
        self.options = KlondikeTargetOptions.parse(options)
        assert isinstance(task.spec, KlondikeSpec)
        if task.spec.rules.max_passes is not None:
            raise InputError(
                "The learner search cannot train with max_passes: it must see the stock for free. "
                "Use the learner value."
            )
        self._task, self._network = task, network
        self._games = task.new_games(task.n_envs)
        self._dealt = 0

    def collect(self) -> Round:
        games, packed = self._games, pack(self._network, MasterNetworkAgent.headroom)
        numbers = self._dealt + games.rows
        games.start(games.rows, self._task.seed, numbers)
        self._dealt += games.size

        def play(part: slice) -> list[_Played]:
            return [self._play_deal(packed, row, numbers[row]) for row in games.rows[part]]

        parts = equal_parts(games.size, self._task.threads)
        deals = list(chain.from_iterable(in_threads(play, parts)))
        results = [each.result for each in deals if each.result is not None]
        metrics = {"train/win_rate": fmean(results)} if results else {}
        samples = with_known_targets([each.samples for each in deals])
        return Round(samples, sum(each.searches for each in deals), metrics)

    def _play_deal(self, packed: PackedNetwork, row: int, number: int) -> _Played:
        """It shares nothing with the other deals, so the number of threads changes nothing."""
        key, workspace = deal_key(Stream.TRAINING, self._task.seed, number), self._new_workspace()
        draws_one = uniform(key, _FOR_RULES) < self.options.draw_one_share
        evaluator = Evaluator(self._network, packed, new_cache(_CACHE_BITS))
        start = self._games.states[row].copy()
        start["direct_stock"], start["draw"] = True, 1 if draws_one else start["draw"]
        searches, result = _play(evaluator, workspace, start, key)
        samples = gather_samples([(workspace.samples, np.arange(workspace.written[0]))])
        return _Played(samples, searches, None if draws_one else result)

    def _new_workspace(self) -> _Workspace:
        options = self.options
        tree = new_tree(options.nodes)
        edges = options.nodes * MAX_MOVES
        return _Workspace(
            tree,
            np.zeros(1, CANDIDATE),
            np.zeros(len(tree.nodes), np.float32),
            np.empty(edges, np.int64),
            np.empty(edges, np.int64),
            blank_samples(_MOST_SAMPLES, MAX_ACTIVE),
            np.zeros(1, np.int64),
            float(options.trace_decay),
            float(options.tree_share),
        )


@kernel
def _play(evaluator: Evaluator, workspace: _Workspace, start: State, key: int) -> tuple[int, float]:
    """Plays a deal. Gives how many searches it took, and its result less the luck of its cards.

    A card's luck is how much better the network finds it than the mean of all that could have
    turned up. That is 0 on average, so taking it out of the returns takes out only noise.
    """
    line, tree = stack_array(1, STATE), workspace.tree
    copy_for_planning(start, line, 0)
    state: State = line[0]
    indices, values = stack_array(_MOST_PLANS, np.int64), stack_array(_MOST_PLANS, np.float64)
    lucks = stack_array(_MOST_PLANS, np.float64)
    step, goes_on, plays_out = 0, True, uniform(key, _FOR_ENDING) < _PLAYED_OUT
    while goes_on:
        tree.states[ROOT] = state
        doubt = max(doubt_of(tidy_value(evaluator, state)), _LEAST_DOUBT)
        size = search(evaluator, tree, _MARGIN * doubt)
        _sample_tree(evaluator, workspace, size, derive(derive(key, _FOR_TREES), step))
        _sample_alternative(
            evaluator, workspace, size, derive(derive(key, _FOR_ALTERNATIVES), step)
        )
        values[step], turning = play_best_plan(tree, size, workspace.plan, line)
        indices[step], lucks[step] = NO_NODE, 0.0
        if turning != NO_COLUMN:
            mean = _mean_over_cards(evaluator, state, turning)
            indices[step] = _write(workspace, state, mean, values[step])
            turn_up(state, turning)
            lucks[step] = tidy_value(evaluator, state) - mean
        goes_on = not is_won(state) and (turning != NO_COLUMN or workspace.plan[0].length > 0)
        goes_on &= plays_out or _SETTLED < values[step] < 1 - _SETTLED
        step += 1

    last_value = values[step - 1] + lucks[step - 1]
    later = result = 1.0 * is_won(state) if plays_out else last_value
    for earlier in range(step - 1, -1, -1):
        later -= lucks[earlier]
        if indices[earlier] != NO_NODE:
            workspace.samples.targets[indices[earlier]] = later
        later = values[earlier] + workspace.trace_decay * (later - values[earlier])
    return step, result - lucks[:step].sum()


@kernel
def _write(workspace: _Workspace, state: State, target: float, value: float) -> int:
    """Adds a sample of a position of this value, and returns its index, or `NO_NODE`."""
    samples, index = workspace.samples, workspace.written[0]
    is_settled = max(target, value) < _SETTLED or min(target, value) > 1 - _SETTLED
    if is_settled or index == len(samples.counts):
        return NO_NODE
    samples.counts[index] = list_master_features(state, samples.features[index])
    samples.targets[index] = target
    workspace.written[0] += 1
    return int(index)


@kernel
def _mean_over_cards(evaluator: Evaluator, state: State, turning: int) -> float:
    cards, turned = stack_array(MAX_CARDS, np.int8), stack_array(1, STATE)
    count, total = list_hidden(state, cards), 0.0
    for card in cards[:count]:
        turned[0] = state
        turn_up_as(turned[0], turning, card)
        total += tidy_value(evaluator, turned[0])
    return total / count


@kernel
def _sample_alternative(evaluator: Evaluator, workspace: _Workspace, size: int, key: int) -> None:
    """Gives one of the good plans its mean value as a target, though it is not played."""
    nodes, other, highest = workspace.tree.nodes, NO_NODE, -math.inf
    for index in range(ROOT + 1, size):
        drawn = nodes[index].value + _ALTERNATIVE_SPREAD * uniform(key, index)
        if nodes[index].turning != NO_COLUMN and drawn > highest:
            other, highest = index, drawn
    if other != NO_NODE and _SETTLED < nodes[other].value < 1 - _SETTLED:
        state = workspace.tree.states[other]
        mean = _mean_over_cards(evaluator, state, nodes[other].turning)
        _write(workspace, state, mean, nodes[other].value)


@kernel
def _sample_tree(evaluator: Evaluator, workspace: _Workspace, size: int, key: int) -> None:
    """Gives expanded positions the value of the best leaf that each leads to (TreeStrap)."""
    nodes, states = workspace.tree.nodes, workspace.tree.states
    _back_up(workspace, size)
    nodes[ROOT].value = value_of(evaluator, states[ROOT], key_of(states[ROOT]))
    for index in range(size):
        if not nodes[index].is_leaf and (
            index == ROOT or uniform(key, index) < workspace.tree_share
        ):
            _write(workspace, states[index], workspace.backed[index], nodes[index].value)


@kernel
def _back_up(workspace: _Workspace, size: int) -> None:
    nodes, backed = workspace.tree.nodes, workspace.backed
    for index in range(size):
        backed[index] = nodes[index].value if nodes[index].is_leaf else 0
    edges, has_changed = _list_edges(workspace, size), True
    while has_changed:
        has_changed = False
        for edge in range(edges - 1, -1, -1):
            parent, child = workspace.parents[edge], workspace.children[edge]
            has_changed |= backed[child] > backed[parent]
            backed[parent] = max(backed[parent], backed[child])


@kernel
def _list_edges(workspace: _Workspace, size: int) -> int:
    nodes, states = workspace.tree.nodes, workspace.tree.states
    moves, after, edges = stack_array(MAX_MOVES, np.int64), stack_array(1, STATE), 0
    for parent in range(size):
        if nodes[parent].is_leaf:
            continue
        for move in moves[: list_moves(states[parent], moves)]:
            after[0] = states[parent]
            play_and_tidy(after[0], move)
            key, child = key_of(after[0]), size - 1
            while nodes[child].key != key:
                child -= 1
            workspace.parents[edges], workspace.children[edges] = parent, child
            edges += 1
    return edges
