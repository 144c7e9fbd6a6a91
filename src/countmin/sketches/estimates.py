"""A batch of estimates, in the kind of container that its keys came in."""

import sys
from typing import Any

from countmin.sketches.columns import is_arrow, is_instance


def in_form_of(keys: Any, estimates: memoryview) -> Any:
    """The 64-bit `estimates` as a NumPy array, a pandas or Polars Series, an Arrow array, or else a list."""
    if is_instance(keys, "numpy", "ndarray"):
        return sys.modules["numpy"].frombuffer(estimates, "int64")
    if is_instance(keys, "pandas", "Series"):
        values = sys.modules["numpy"].frombuffer(estimates, "int64")
        return sys.modules["pandas"].Series(values, keys.index, name=keys.name, copy=False)
    if not is_arrow(keys):
        return estimates.tolist()
    import pyarrow

    array = pyarrow.Array.from_buffers(pyarrow.int64(), len(estimates), [None, pyarrow.py_buffer(estimates)])
    if is_instance(keys, "polars", "Series"):
        return sys.modules["polars"].Series(keys.name, array)
    return pyarrow.chunked_array([array]) if isinstance(keys, pyarrow.ChunkedArray) else array


def flags_in_form_of(keys: Any, flags: memoryview) -> Any:
    """The same for estimates of 0 or 1, as booleans."""
    numbers = in_form_of(keys, flags)
    if isinstance(numbers, list):
        return list(map(bool, numbers))
    return numbers.cast("bool") if is_instance(numbers, "pyarrow", "Array", "ChunkedArray") else numbers != 0
