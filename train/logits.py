"""How the policies in PyTorch keep to the mask: they have logits for the legal moves only."""

import numpy as np
import torch
from torch import Tensor

from kortspil.envs.arrays import Array, Floats, Ints
from kortspil.envs.jit.kernel import kernel

__all__ = ["IMPOSSIBLE", "checked_logits", "draw_moves", "legal_log_softmax"]

IMPOSSIBLE = -1e8
"""The logit of a masked action. It is finite, so that it adds 0 to the entropy and not NaN."""

_LARGEST = -IMPOSSIBLE / 4


def checked_logits(logits: Tensor) -> Tensor:
    """Raises `FloatingPointError` for logits so large that `IMPOSSIBLE` would be possible."""
    if len(logits) and not logits.detach().abs().max() < _LARGEST:
        raise FloatingPointError("The policy's logits are huge or not finite.")
    return logits


def legal_log_softmax(logits: Tensor, lines: Tensor, decisions: int) -> Tensor:
    """Each legal move's log-probability, where `lines` gives the index of its decision.

    A network that has diverged gets NaN, since raising an error would mean waiting for a GPU.
    """
    logits = logits.float().where(logits.detach().abs() < _LARGEST, torch.nan)
    largest = logits.new_full((decisions,), IMPOSSIBLE)
    largest.scatter_reduce_(0, lines, logits.detach(), "amax")
    shifted = logits - largest.index_select(0, lines)
    totals = logits.new_zeros(decisions).index_add(0, lines, shifted.exp())
    return shifted - totals.log().index_select(0, lines)


@kernel(allocates=True)
def draw_moves(logits: Floats, counts: Ints, uniform: Array) -> tuple[Ints, Floats]:
    """Which of its `counts` moves each decision plays, and with what log-probability.

    Each has a `uniform` number from 0 to 1. One kernel spares a step two dozen of PyTorch's.
    """
    choices, played = np.zeros(len(counts), np.int64), np.empty(len(counts), np.float32)
    first = 0
    for decision, count in enumerate(counts):
        own, first = logits[first : first + count], first + count
        largest, total = own.max(), np.float32(0)
        for logit in own:
            total += np.exp(logit - largest)
        left = uniform[decision] * total
        for logit in own[:-1]:
            left -= np.exp(logit - largest)
            choices[decision] += left > 0
        played[decision] = own[choices[decision]] - largest - np.log(total)
    return choices, played
