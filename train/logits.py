"""How the policies in PyTorch keep to the mask."""

from torch import Tensor

__all__ = ["IMPOSSIBLE", "checked_logits"]

IMPOSSIBLE = -1e8  # Finite, so that an impossible move adds 0 to the entropy and not NaN.
_LARGEST = -IMPOSSIBLE / 4


def checked_logits(logits: Tensor) -> Tensor:
    """Refuses those of a network that has diverged, beside which `IMPOSSIBLE` would be possible."""
    if len(logits) and not logits.detach().abs().max() < _LARGEST:
        raise FloatingPointError("The policy's logits are huge or not finite.")
    return logits
