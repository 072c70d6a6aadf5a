"""Zeroed arrays with a place for each item. Clearing a new one would cost more than a whole list."""

import threading

import numpy as np

_THREAD = threading.local()


def scratch(size: int, dtype: type = np.int32, name: str = "") -> np.ndarray:
    """This thread's array of that type and name. A kernel that writes in it must leave it all zeros again."""
    held = _THREAD.__dict__.get((dtype, name))  # type: ignore[call-overload]
    if held is None or len(held) < size:
        held = _THREAD.__dict__[dtype, name] = np.zeros(size + size // 8, dtype)  # type: ignore[index]
    return held
