"""The device of a learner in PyTorch, and how arrays go there and back."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

import psutil
import torch
from torch import Tensor

from kortspil.envs.arrays import Array
from kortspil.errors import InputError, quoted

__all__ = [
    "array",
    "arrays_of",
    "autocast",
    "checked_device",
    "free_memory",
    "on_device",
    "tensors",
]


def checked_device(name: str) -> torch.device:
    """The device of this name, which must be usable. `auto` is a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.tolist()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"options.device: PyTorch cannot use {quoted(name)}: {reason}") from None
    return probe.device


def free_memory(device: torch.device) -> int:
    """In bytes."""
    on_gpu = device.type == "cuda"
    return int(torch.cuda.mem_get_info(device)[0] if on_gpu else psutil.virtual_memory().available)


def autocast(device: torch.device, precision: str) -> AbstractContextManager[object]:
    """Computes in `float32` or `bfloat16`. `auto` is the latter on a GPU that supports it."""
    if precision == "auto" and device.type == "cuda":
        precision = "bfloat16" if torch.cuda.is_bf16_supported(False) else "float32"
    return torch.autocast(device.type, torch.bfloat16) if precision == "bfloat16" else nullcontext()


def on_device(values: Array, device: torch.device) -> Tensor:
    """An array as a tensor. It goes to a GPU through pinned memory, without waiting for that."""
    if device.type == "cuda":
        return torch.as_tensor(values).pin_memory().to(device, non_blocking=True)
    return torch.as_tensor(values, device=device)


def array(values: Tensor) -> Array:
    """A tensor as an array, which waits for its device."""
    return values.numpy(force=True)


def arrays_of(state: Mapping[str, Tensor]) -> dict[str, Array]:
    """Copies to store, such as of a `state_dict()`."""
    return {name: array(values).copy() for name, values in state.items()}


def tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    """Copies of stored arrays, in C order."""
    return {name: torch.tensor(values).contiguous() for name, values in arrays.items()}
