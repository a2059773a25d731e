"""Between NumPy and the engine's values, without a copy wherever the elements lie side by side."""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

_FLOAT8 = ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz"]
# By ONNX's names, those that NumPy lacks.
_RARE: dict[str, Any] = {f"float8{form}": getattr(ml_dtypes, f"float8_{form}") for form in _FLOAT8}
_RARE |= {"float8e8m0": ml_dtypes.float8_e8m0fnu, "float4e2m1": ml_dtypes.float4_e2m1fn}
_RARE |= {name: getattr(ml_dtypes, name) for name in ("bfloat16", "int4", "uint4", "int2", "uint2")}
_NAMES = {np.dtype(kind): name for name, kind in _RARE.items()}
# The engine gives these a whole signed byte each.
_NARROW = ("int4", "int2")


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(object if name == "string" else _RARE.get(name, name))


def to_engine(value: Any) -> Any:
    """A list is a sequence of arrays, a dict is a map, and None is an empty optional."""
    if value is None:
        return None
    if isinstance(value, list):
        return [to_engine(item) for item in value]
    if isinstance(value, Mapping):
        return {"keys": to_engine(np.array(list(value))), "values": to_engine(np.array(list(value.values())))}
    array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    if array.dtype.kind in "OSU":
        return "string", array.shape, [item.decode() if isinstance(item, bytes) else item for item in array.flat]
    name = _NAMES.get(array.dtype, array.dtype.name)
    kind = np.int8 if name in _NARROW else array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return name, array.shape, np.require(array, kind, ("C", "A")).reshape(-1).view(np.uint8)


def from_engine(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [from_engine(item) for item in value]
    if isinstance(value, dict):
        return dict(zip(from_engine(value["keys"]).tolist(), from_engine(value["values"]).tolist(), strict=True))
    name, shape, elements = value
    if name == "string":
        return np.array(elements, object).reshape(shape)
    kind = dtype_named(name)
    return (elements.view(np.int8).astype(kind) if name in _NARROW else elements.view(kind)).reshape(shape)
