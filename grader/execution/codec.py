"""Serialize plain values: JSON for the structure, then the raw bytes of each array.

Nothing is pickled, so decoding runs no code, whatever the bytes are.
"""

import json
import math
import numbers
from collections.abc import Collection, Mapping
from typing import IO, Any

import numpy as np

MAX_FRAME_BYTES = 32 << 20
MAX_JSON_BYTES = 4 << 20
MAX_DEPTH = 24
DTYPES = {np.dtype(type_code).str: np.dtype(type_code) for type_code in "?bBhHiIqQefd"}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_encode_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode
_SCALAR_TYPES = frozenset({type(None), bool, int, float, str})


class UnsupportedTypeError(Exception):
    """A value has a type that cannot be encoded. The argument is the name of that type."""


class ValueTooLargeError(Exception):
    """A value exceeds MAX_FRAME_BYTES, MAX_JSON_BYTES or MAX_DEPTH."""


class MalformedFrameError(Exception):
    """The bytes are not a valid encoded value."""


def encode_value(value: Any) -> bytes:
    buffers: list[bytes] = []
    try:
        json_structure = _encode_json(_flatten_value(value, buffers, 0)).encode()
    except ValueError:  # an int with thousands of digits
        raise ValueTooLargeError from None
    if (
        len(json_structure) > MAX_JSON_BYTES
        or 4 + len(json_structure) + sum(map(len, buffers)) > MAX_FRAME_BYTES
    ):
        raise ValueTooLargeError
    return b"".join([len(json_structure).to_bytes(4), json_structure, *buffers])


def _flatten_value(value: Any, buffers: list[bytes], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueTooLargeError
    if type(value) in _SCALAR_TYPES:
        return value
    if isinstance(value, np.ndarray):
        if value.nbytes > MAX_FRAME_BYTES:
            raise ValueTooLargeError
        if name := _DTYPE_NAMES.get(value.dtype):
            if value.flags.fnc:  # Fortran order is preserved, so that a check can test it
                return {"transposed": _flatten_value(np.asarray(value).T, buffers, depth + 1)}
            buffers.append(np.asarray(value).tobytes())
            return {"array": [name, *value.shape]}
        converted_value = value.astype(np.float64) if value.dtype.kind == "f" else value.tolist()
        return _flatten_value(converted_value, buffers, depth + 1)
    if isinstance(value, (list, tuple, range)):
        if len(value) > MAX_JSON_BYTES:
            raise ValueTooLargeError
        items = [_flatten_value(item, buffers, depth + 1) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {
            "dict": {key: _flatten_value(item, buffers, depth + 1) for key, item in value.items()}
        }
    if isinstance(value, (str, int, float)):  # a subclass
        return value
    if isinstance(value, (np.integer, np.bool_)):
        return value.item()
    if isinstance(value, numbers.Real):
        return float(value)
    raise UnsupportedTypeError(type(value).__name__)


def copy_value(value: Any) -> Any:
    """Return a copy that has the same encoding. This is several times as fast as deepcopy."""
    if isinstance(value, np.ndarray):
        return value.copy("A")
    if type(value) is dict:
        return {key: copy_value(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(copy_value, value))
    return value


def decode_value(data: bytes) -> Any:
    json_end = 4 + int.from_bytes(data[:4])
    if json_end - 4 > MAX_JSON_BYTES:
        raise MalformedFrameError
    builder = _ValueBuilder(data, json_end)
    try:
        structure, json_length = _decode_json(data[4:json_end].decode("ascii"))
        (value,) = builder.build_items([structure], 0)
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise MalformedFrameError from error
    if 4 + json_length != json_end or builder.offset != len(data):
        raise MalformedFrameError
    return value


class _ValueBuilder:
    """Builds values from JSON nodes. Each array takes the next bytes of `data`, from `offset`."""

    def __init__(self, data: bytes, offset: int) -> None:
        self._data, self.offset = data, offset

    def build_items(self, nodes: Collection[Any], depth: int) -> list[Any]:
        if nodes and depth > MAX_DEPTH:
            raise MalformedFrameError
        return [
            self._build_value(node, depth) if type(node) is dict or type(node) is list else node
            for node in nodes
        ]

    def _build_value(self, node: Any, depth: int) -> Any:
        if type(node) is list:
            return self.build_items(node, depth + 1)
        ((tag, body),) = node.items()
        if tag == "array":
            dtype, *shape = body
            # An empty array occupies no bytes, so its other axes need a limit of their own.
            if -1 in shape or (0 in shape and _multiply_nonzero_sizes(shape) > MAX_FRAME_BYTES):
                raise MalformedFrameError
            array = np.ndarray(shape, DTYPES[dtype], self._data, self.offset)
            self.offset += array.nbytes
            return array.copy()
        if tag == "tuple":
            return tuple(self.build_items(body, depth + 1))
        if tag == "dict":
            return dict(zip(body, self.build_items(body.values(), depth + 1), strict=True))
        if tag == "transposed":
            return self.build_items([body], depth + 1)[0].T
        raise MalformedFrameError


def _multiply_nonzero_sizes(shape: list[Any]) -> float:
    return math.prod(float(payload_size) or 1 for payload_size in shape)


def write_frames(pipe: IO[bytes], *frames: bytes) -> None:
    pipe.write(b"".join([len(frame).to_bytes(4) + frame for frame in frames]))
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes:
    header = pipe.read(4)
    payload_size = int.from_bytes(header)
    if payload_size > MAX_FRAME_BYTES:
        raise MalformedFrameError
    data = pipe.read(payload_size)
    if len(header) + len(data) < 4 + payload_size:
        raise EOFError
    return data
