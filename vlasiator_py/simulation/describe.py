"""A case as JSON values, for the store."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_LISTED_NUMBERS = 16


def describe(value: Any) -> Any:
    """Settings become objects with their class as "type". A function or a large array is only named."""
    if dataclasses.is_dataclass(value) and not callable(value):
        fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__} | fields
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist()) if value.size <= _LISTED_NUMBERS else f"an array of shape {value.shape}"
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return f"the function {getattr(value, '__qualname__', type(value).__name__)}" if callable(value) else str(value)
