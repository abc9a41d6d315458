"""Array types, and records with named fields that both Numba and mypy understand."""

from typing import Any, TypeAlias, get_type_hints

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "Bytes", "Flags", "Floats", "Ints"]

# Signed throughout: Numba turns a mix of signed and unsigned integers into floats.
Bytes: TypeAlias = NDArray[np.int8]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def record_dtype(record: type) -> np.dtype[np.void]:
    """The dtype of a class whose fields read `name: Annotated[type, dtype, *shape]`.

    Such a class is never instantiated. It is the type of one element of an array of this dtype,
    as a kernel sees it.
    """
    hints = get_type_hints(record, include_extras=True)
    fields = [(name, hint.__metadata__[0], hint.__metadata__[1:]) for name, hint in hints.items()]
    return np.dtype(fields, align=True)


def copy_of(records: Array) -> Array:
    """Like `records.copy()`, which goes field by field and takes three times as long."""
    return records.repeat(1)
