"""Checking a kernel's arguments against its declaration, and laying them out as C does. CuPy checks nothing."""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from vlasiator_py.backends.cuda.sources import Declaration, Kernel, fields

_CODES = {"char": "b", "int": "i", "unsigned": "I", "int64": "q", "uint64": "Q", "float": "f", "double": "d"}


class Leaf(NamedTuple):
    """A number or a pointer within a kernel's parameters."""

    label: str
    dtype: np.dtype[Any]
    pointer: bool
    constant: bool
    width: int  # for a pointer to structs, the numbers in one, which make the array's last axis; else 0


class Layout(NamedTuple):
    """A kernel's leaves, and for each parameter its packing and its part of the leaves."""

    leaves: tuple[Leaf, ...]
    parameters: tuple[tuple[struct.Struct, slice], ...]


def _is_struct(declaration: Declaration) -> bool:
    return not declaration.pointer and declaration.type not in _CODES


def _leaves(declaration: Declaration, label: str) -> Iterator[Leaf]:
    if _is_struct(declaration):
        for field in fields(declaration.type):
            yield from _leaves(field, f"{label}.{field.name}")
    elif declaration.type in _CODES:
        yield Leaf(label, np.dtype(_CODES[declaration.type]), declaration.pointer, declaration.constant, 0)
    else:
        numbers = list(_leaves(declaration._replace(pointer=False), label))
        (dtype,) = {number.dtype for number in numbers}
        yield Leaf(label, dtype, True, declaration.constant, len(numbers))


def _format(declaration: Declaration) -> str:
    if not _is_struct(declaration):
        return "P" if declaration.pointer else _CODES[declaration.type]
    inner = "".join(map(_format, fields(declaration.type)))
    # A struct starts and ends at a multiple of its widest member, which is what a count of zero asks for.
    padding = "0" + max(inner.replace("0", ""), key=struct.calcsize)
    return padding + inner + padding


@functools.cache
def layout_of(kernel: Kernel) -> Layout:
    """How the arguments of `kernel` are checked and packed."""
    leaves: list[Leaf] = []
    parameters = []
    for parameter in kernel.parameters:
        first = len(leaves)
        leaves += _leaves(parameter, f"{kernel.name}: {parameter.name}")
        parameters.append((struct.Struct(_format(parameter)), slice(first, len(leaves))))
    return Layout(tuple(leaves), tuple(parameters))


def flatten(owner: str, declarations: tuple[Declaration, ...], values: Any, into: list[Any]) -> None:
    """Append the numbers and arrays of `values`, in which a struct is a tuple of its fields."""
    if not isinstance(values, tuple) or len(values) != len(declarations):
        raise TypeError(f"{owner} takes ({', '.join(declaration.name for declaration in declarations)})")
    for declaration, value in zip(declarations, values, strict=True):
        if _is_struct(declaration):
            flatten(declaration.type, fields(declaration.type), value, into)
        else:
            into.append(value)


def check(leaf: Leaf, value: Any) -> None:
    """Raise a TypeError unless `value` suits `leaf`. None is a null pointer, for what is only read."""
    if not leaf.pointer:
        if not isinstance(value, int | np.integer if leaf.dtype.kind != "f" else int | float | np.number):
            raise TypeError(f"{leaf.label} is a number of type {leaf.dtype}, not {value!r}")
    elif value is None and leaf.constant:
        return
    elif not hasattr(value, "dtype") or value.dtype != leaf.dtype:
        raise TypeError(f"{leaf.label} is an array of {leaf.dtype}, not {getattr(value, 'dtype', value)!r}")
    elif not value.flags.c_contiguous:
        raise TypeError(f"{leaf.label} must be contiguous")
    elif leaf.width and value.shape[-1] != leaf.width:
        raise TypeError(f"{leaf.label} has rows of {leaf.width}, not the shape {value.shape}")
