"""The arguments of commands, and their form in a recipe."""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ._arrays import to_engine


@runtime_checkable
class Encodable(Protocol):
    def to_bytes(self) -> bytes: ...


FilePath: TypeAlias = str | os.PathLike[str]
Target: TypeAlias = str | Mapping[str, Any]  # a name, or a reference as a recipe holds it
Several: TypeAlias = Target | Sequence[Any]  # a search, too
Operand: TypeAlias = Sequence[Any]  # an op and a number
Pairs: TypeAlias = Mapping[str, Any] | Sequence[Sequence[Any]]
Elements: TypeAlias = NDArray[Any] | FilePath | Mapping[str, Any]
Settings: TypeAlias = Elements
Other: TypeAlias = Encodable | FilePath | Mapping[str, Any]


def _encoded(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        name, shape, elements = to_engine(value)
        held = {"values": elements} if name == "string" else {"base64": base64.b64encode(elements).decode()}
        return {"$array": name, "shape": shape, **held}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Encodable):
        return {"$model": base64.b64encode(value.to_bytes()).decode()}
    raise TypeError(f"A command cannot take a {type(value).__name__}.")


def as_json(value: object) -> str:
    return json.dumps(value, default=_encoded, ensure_ascii=False, allow_nan=False)


def as_examples(data: Any, tokenizer: str) -> dict[str, Any]:
    """The settings of `quantize` for a path, an array, arrays by input, or such settings."""
    if isinstance(data, np.ndarray):
        data = {"": data}
    if not isinstance(data, Mapping):
        data = {"path": data}
    if all(isinstance(value, np.ndarray) for value in data.values()):
        return {"arrays": data}
    return ({"tokenizer": tokenizer} if tokenizer else {}) | dict(data)
