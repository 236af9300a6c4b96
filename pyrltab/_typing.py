"""Array types shared by the annotations, and the one way to hand out an array safely."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]
Bools: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
Array: TypeAlias = np.ndarray[Any, Any]

AnyArray = TypeVar("AnyArray", bound=Array)


def frozen(array: AnyArray) -> AnyArray:
    """Mark an array that we own as read-only, so that a write is an error and not a silent loss."""
    array.setflags(write=False)
    return array
