"""Calls the installed libops through ctypes: y = relu(x W' + b) on NumPy arrays, and on PyTorch CUDA tensors.

Run it as `python3 layer.py`, or `python3 layer.py cuda`. Nothing is copied: libops gets views.
"""

import ctypes as c
import sys
from typing import Any

import numpy as np

CPU, CUDA = 1, 2
TRANS_B = 2
DTYPES = {"float32": 1, "float64": 2, "float16": 3, "bfloat16": 4}
Axes = c.c_int64 * 6


class Config(c.Structure):
    _fields_ = [
        *((name, c.c_int32) for name in ("device", "device_index", "vendor", "threads")),
        *((name, c.c_void_p) for name in ("isa", "user", "alloc", "release", "parallel_for")),
        ("reserved", c.c_uint64 * 8),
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


ops = c.CDLL("libops.so.0")
ops.ops_last_error.restype = ops.ops_last_path.restype = c.c_char_p


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(ops.ops_last_error().decode())


def view(array: Any) -> Tensor:
    """NumPy counts strides in bytes; PyTorch and libops count them in elements."""
    if isinstance(array, np.ndarray):
        if not array.flags.aligned:
            raise ValueError("the array's elements are not aligned")
        data, strides = array.ctypes.data, [step // array.itemsize for step in array.strides]
    else:
        data, strides = array.data_ptr(), array.stride()
    dtype = DTYPES[str(array.dtype).removeprefix("torch.")]
    return Tensor(data, dtype, array.ndim, shape=Axes(*array.shape), stride=Axes(*strides))


def layer(ctx: Context, y: Any, x: Any, weights: Any, bias: Any) -> None:
    relu = (c.c_uint64 * 128)()
    check(ops.ops_expr_parse(relu, b"relu(x0)"))
    check(ops.ops_linear_map(c.byref(ctx), *map(view, (y, x, weights, bias)), relu, None, 0, TRANS_B))


def on_numpy() -> None:
    ctx = Context()
    check(ops.ops_open(c.byref(ctx), c.byref(Config(device=CPU))))
    random = np.random.default_rng(0)
    x, weights, bias = (random.standard_normal(shape, np.float32) for shape in ((8, 256), (512, 256), 512))
    x = x[::-2]  # any view will do
    y = np.empty((4, 512), np.float32)
    layer(ctx, y, x, weights, bias)
    ops.ops_close(c.byref(ctx))
    np.testing.assert_allclose(y, np.maximum(x @ weights.T + bias, 0), atol=1e-4)


def on_pytorch() -> None:
    import torch

    ctx = Context()
    check(ops.ops_open(c.byref(ctx), c.byref(Config(device=CUDA, device_index=torch.cuda.current_device()))))
    with torch.cuda.stream(torch.cuda.Stream()):
        # On PyTorch's stream the call takes its turn among PyTorch's own kernels, and nobody waits.
        borrowed = Context(ctx.handle, torch.cuda.current_stream().cuda_stream, ctx.workspace, ctx.size)
        linear = torch.nn.Linear(256, 512, device="cuda", dtype=torch.bfloat16)
        x = torch.randn(4, 256, device="cuda", dtype=torch.bfloat16)
        y = x.new_empty(4, 512)
        layer(borrowed, y, x, linear.weight, linear.bias)
        torch.testing.assert_close(y, linear(x).relu())
    ops.ops_close(c.byref(ctx))


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["cuda"]):
        sys.exit("usage: layer.py [cuda]")
    (on_pytorch if sys.argv[1:] else on_numpy)()
    print("the results agree; libops ran", ops.ops_last_path().decode())
