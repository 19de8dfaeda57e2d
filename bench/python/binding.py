"""libops on NumPy's arrays and PyTorch's tensors, through ctypes."""

import ctypes as c
from collections.abc import Callable
from typing import Any

import numpy as np

TRANS_B, FAST_MATH, REPRODUCIBLE, CAUSAL = 2, 4, 8, 32
DEVICES = {"cpu": 1, "cuda": 2}
DTYPES = {"float32": 1, "float64": 2, "float16": 3, "bfloat16": 4, "int8": 5, "q8_0": 6, "int32": 8, "int64": 9}
Axes = c.c_int64 * 6
Call = Callable[[], Any]


class Config(c.Structure):
    _fields_ = [
        *((name, c.c_int32) for name in ("device", "device_index", "vendor", "threads")),
        ("rest", c.c_uint64 * 13),
    ]


class Context(c.Structure):
    _fields_ = [*((name, c.c_void_p) for name in ("handle", "stream", "workspace")), ("size", c.c_size_t)]


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        *((name, c.c_int32) for name in ("dtype", "rank", "flags", "layout")),
        ("shape", Axes),
        ("stride", Axes),
    ]


def view(array: Any, constant: bool = False, dtype: str = "") -> Tensor:
    """`dtype` stands in for the array's own, where NumPy lacks a type."""
    if isinstance(array, np.ndarray):
        data, stride = array.ctypes.data, [step // array.itemsize for step in array.strides]
    else:
        data, stride = array.data_ptr(), array.stride()
    number = DTYPES[dtype or str(array.dtype).removeprefix("torch.")]
    return Tensor(data, number, array.ndim, constant, 0, Axes(*array.shape), Axes(*stride))


class Ops:
    """A context."""

    def __init__(self, library: str, device: str, threads: int, stream: int | None = None) -> None:
        self.library = c.CDLL(library)
        for function in (
            self.library.ops_last_error,
            self.library.ops_last_path,
            self.library.ops_handle_describe,
        ):
            function.restype = c.c_char_p
        self.context = Context()
        self.check(self.library.ops_open(c.byref(self.context), c.byref(Config(DEVICES[device], threads=threads))))
        if stream is not None:
            self.context.stream = stream

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.library.ops_last_error().decode())

    def describe(self) -> str:
        return str(self.library.ops_handle_describe(c.c_void_p(self.context.handle)).decode())

    def last_path(self) -> str:
        return str(self.library.ops_last_path().decode())

    def bind(self, name: str, *arguments: Any) -> Call:
        """The call of an operator, ready to be made many times."""
        function, context = getattr(self.library, name), c.byref(self.context)
        ready = [
            view(a) if hasattr(a, "ndim") else c.c_double(a) if isinstance(a, float) else a for a in arguments
        ]
        return lambda: self.check(function(context, *ready))
