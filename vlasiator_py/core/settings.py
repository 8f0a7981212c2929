"""Holding settings to their annotations, so that a script's slip is named where it is made."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from vlasiator_py.core.errors import InputError

_WORDS: dict[Any, str] = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}
_WORDS |= {NoneType: "None", Sequence: "a list", Mapping: "a dict"}


def check_fields(settings: Any) -> None:
    """Make every field of a frozen dataclass `checked`."""
    for field in dataclasses.fields(settings):
        name = f"{type(settings).__name__}.{field.name}"
        settings.__dict__[field.name] = checked(getattr(settings, field.name), field.type, name)


def checked(value: Any, kind: Any, name: str) -> Any:
    """`value` as its annotation `kind` has it: numbers become Python's own, and containers are copied.

    What may be a function is a profile, and is checked where it is sampled.
    """
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    origins: list[Any] = [get_origin(option) or option for option in options]
    if Callable in origins:
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    for origin, parts in zip(origins, map(get_args, options), strict=True):
        if origin is Literal:
            if value in parts:
                return parts[parts.index(value)]
        elif origin in (bool, int, float):
            if isinstance(value, Real) and (origin is float or (not value % 1 and origin(value) == value)):
                return origin(value)
        elif origin is Mapping:
            if isinstance(value, Mapping):
                keys = [checked(key, parts[0], f"a key of {name}") for key in value]
                return {key: checked(value[key], parts[1], f"{name}[{key!r}]") for key in keys}
        elif origin in (Sequence, tuple):
            if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
                items = tuple(checked(item, parts[0], f"{name}[{n}]") for n, item in enumerate(value))
                if origin is Sequence or len(items) == len(parts):
                    return list(items) if origin is Sequence and isinstance(value, list) else items
        elif isinstance(value, origin):
            return value
    raise InputError(f"{name} must be {' or '.join(map(_wording, options))}, not {value!r:.80}")


def _wording(kind: Any) -> str:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is tuple:
        return f"{len(parts)} numbers"
    return _WORDS.get(origin) or f"{'an' if origin.__name__[0] in 'AEIO' else 'a'} {origin.__name__}"
