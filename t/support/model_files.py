"""Writes safetensors and GGUF files with NumPy alone, for tests to feed to ops-file.

A tensor is a NumPy array, or what bf16() or q8_0() makes of one.
"""

import json
import struct
from typing import NamedTuple

import numpy as np


class Stored(NamedTuple):
    """A tensor as a file holds it. `values` is what a reader should get back."""

    type: str
    data: bytes
    values: np.ndarray


def bf16(array):
    """Rounds finite values to nearest even."""
    bits = np.asarray(array, np.float32).view(np.uint32)
    upper = (bits + np.uint32(0x7FFF) + (bits >> 16 & 1) >> 16).astype(np.uint16)
    return Stored("BF16", upper.tobytes(), (upper.astype(np.uint32) << 16).view(np.float32))


def q8_0(array):
    """For GGUF only. Rows must be whole blocks of 32."""
    weights = np.asarray(array, np.float32).reshape(-1, 32)
    scales = np.abs(weights).max(1, keepdims=True) / 127
    blocks = np.empty(len(weights), [("scale", "<f2", (1,)), ("codes", "i1", (32,))])
    blocks["scale"], blocks["codes"] = scales, np.round(weights / np.where(scales, scales, 1))
    values = blocks["scale"].astype(np.float32) * blocks["codes"]
    return Stored("Q8_0", blocks.tobytes(), values.reshape(np.shape(array)))


def stored(tensor):
    if isinstance(tensor, Stored):
        return tensor
    return Stored(f"{tensor.dtype.kind.upper()}{8 * tensor.itemsize}", tensor.tobytes(), tensor)


def safetensors(arrays):
    """The header is not padded, so the data may start at any byte."""
    header, data, end = {"__metadata__": {"format": "pt"}}, [], 0
    for name, tensor in zip(arrays, map(stored, arrays.values()), strict=True):
        start, end = end, end + len(tensor.data)
        header[name] = {"dtype": tensor.type, "shape": tensor.values.shape, "data_offsets": [start, end]}
        data.append(tensor.data)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + b"".join(data)


GGUF_TYPES = {"F32": 0, "F16": 1, "Q8_0": 8, "I8": 24, "I16": 25, "I32": 26, "I64": 27, "F64": 28, "BF16": 30}
GGUF_STRING, GGUF_LIST = 8, 9


def gguf_string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack("<Q", len(data)) + data


def gguf_values(values):
    """The type and bytes of values of one kind. Numbers take 32 bits where they fit, as in real files."""
    if all(isinstance(value, str | bytes) for value in values):
        return GGUF_STRING, b"".join(map(gguf_string, values))
    array = np.array(values)
    if array.dtype.kind == "b":
        code, dtype = 7, "?"
    elif array.dtype.kind == "f":
        code, dtype = 6, "<f4"
    elif len(array) == 1 and 0 <= array[0] < 2**32:
        code, dtype = 4, "<u4"
    elif np.abs(array).max() < 2**31:
        code, dtype = 5, "<i4"
    else:
        code, dtype = 11, "<i8"
    return code, array.astype(dtype).tobytes()


def gguf(metadata, tensors):
    """A value is a str, bytes, int, float or bool, or a list of one of them."""
    alignment = metadata.get("general.alignment", 32)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        is_list = isinstance(value, list | tuple)
        code, values = gguf_values(value if is_list else [value])
        start = struct.pack("<IIQ", GGUF_LIST, code, len(value)) if is_list else struct.pack("<I", code)
        header += gguf_string(key) + start + values
    data = bytearray()
    for name, tensor in zip(tensors, map(stored, tensors.values()), strict=True):
        sizes = tensor.values.shape[::-1]
        header += gguf_string(name)
        header += struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, GGUF_TYPES[tensor.type], len(data))
        data += tensor.data + bytes(-len(tensor.data) % alignment)
    return header + bytes(-len(header) % alignment) + data
