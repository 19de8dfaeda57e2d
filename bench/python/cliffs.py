"""Times awkward calls on one thread, each beside an easy neighbour or beside NumPy, and prints a table.

usage: cliffs.py LIBRARY [PART OF A ROW'S NAME]

The two take turns, and the best time of each counts. Operands are f32 unless the name says otherwise.
"""

import ctypes as c
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from binding import FAST_MATH, TRANS_B, Call, Ops, Tensor, view
from numpy.lib.stride_tricks import sliding_window_view

TURNS = 15
LARGE_MIB, SMALL_MIB = 20, 14  # of output, on either side of where stores begin to bypass the caches
ELEMENTS = 1 << 20

ops = Ops(sys.argv[1], "cpu", threads=1)
generator = np.random.default_rng(1)


class Row(NamedTuple):
    name: str
    call: Call
    beside: str
    comparison: Call
    comparison_share: float = 1  # of the call's work


def random(*shape: int, dtype: Any = np.float32) -> Any:
    """Starts on a cache line, as a runtime's tensors do."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    array = memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)
    array[...] = generator.uniform(-4, 4, shape)
    return array


def bound(name: str, *arguments: Any, owners: Any = None) -> Call:
    """A call that keeps its arrays alive."""
    call = ops.bind(name, *arguments)
    return lambda: (call(), arguments, owners)


def copy(source: Any, dtype: Any = None, stored_as: str = "") -> Call:
    out = random(*source.shape, dtype=dtype or source.dtype)
    return bound("ops_copy", view(out, dtype=stored_as), source, owners=out)


def numpy_copy(source: Any, dtype: Any = None) -> Call:
    out = random(*source.shape, dtype=dtype or source.dtype)
    return lambda: np.copyto(out, source, casting="unsafe")


def mapped(text: str, *inputs: Any) -> Call:
    expression = (c.c_uint64 * 128)()
    ops.check(ops.library.ops_expr_parse(expression, text.encode()))
    views = (Tensor * len(inputs))(*map(view, inputs))
    return bound("ops_map", random(*inputs[0].shape), expression, views, len(inputs), 0, owners=inputs)


def packed(weights: Tensor, flags: int) -> tuple[Tensor, Any]:
    size, result = c.c_size_t(), Tensor()
    ops.check(ops.library.ops_pack_size(c.c_void_p(ops.context.handle), c.byref(size), weights, flags))
    memory = random(size.value, dtype=np.int8)
    ops.bind("ops_pack", c.byref(result), c.c_void_p(memory.ctypes.data), size, weights, flags)()
    return result, memory


def large_outputs() -> Iterator[Row]:
    def windows(size: int) -> Call:
        image = random(size // (224 * 147 * 4) + 6, 230, 3)
        return copy(sliding_window_view(image, (7, 7), (0, 1)).transpose(0, 1, 3, 4, 2))

    def heads(size: int) -> Call:
        return copy(random(size // (12 * 64 * 4), 12, 64).transpose(1, 0, 2))

    def scaled(size: int) -> Call:
        return mapped("x0 * x1", random(size // (147 * 4), 3, 49), random(3, 1))

    for name, make in (
        ("7x7 windows at C = 3", windows),
        ("[S, 12, 64] to [12, S, 64]", heads),
        ("x0 * x1 on [N, 3, 49]", scaled),
        ("copy of int8", lambda size: copy(random(size, dtype=np.int8))),
    ):
        large, small = make(LARGE_MIB << 20), make(SMALL_MIB << 20)
        yield Row(f"{name}, {LARGE_MIB} MiB", large, f"{SMALL_MIB} MiB, by the byte", small, SMALL_MIB / LARGE_MIB)


def short_axes() -> Iterator[Row]:
    first, last, terms = random(1, 3, 512, 512), random(1, 512, 512, 3), (random(3), random(3))
    yield Row(
        "batch_k_scale_plus, channels last at C = 3",
        bound(
            "ops_batch_k_scale_plus", random(*last.shape).transpose(0, 3, 1, 2), last.transpose(0, 3, 1, 2), *terms
        ),
        "channels first",
        bound("ops_batch_k_scale_plus", random(*first.shape), first, *terms),
    )
    text = "(x0 - x1) * x2"
    by_plane = mapped(text, first, *(term[:, None, None] for term in terms))
    yield Row(f"{text}, channels last at C = 3", mapped(text, last, *terms), "channels first", by_plane)
    for name, source in (
        ("reversed copy", random(ELEMENTS)[::-1]),
        ("copy at step 2", random(2 * ELEMENTS)[::2]),
        ("NHWC to NCHW at C = 3", last.transpose(0, 3, 1, 2)),
        ("NCHW to NHWC at C = 3", first.transpose(0, 2, 3, 1)),
    ):
        yield Row(name, copy(source), "NumPy", numpy_copy(source))
    planes = np.broadcast_to(random(64, 64, 1, 64, 1), (64, 64, 2, 64, 2))
    pixels = np.broadcast_to(random(64, 1, 64, 1, 64), (64, 2, 64, 2, 64))
    yield Row("2x upsampling of NCHW", copy(planes), "channels last", copy(pixels))


def conversions() -> Iterator[Row]:
    x, codes = random(ELEMENTS), random(ELEMENTS, dtype=np.int8)
    to_bf16 = copy(x, np.float16, "bfloat16")
    yield Row("to Q8_0", copy(x, np.float16, "q8_0"), "to bf16", to_bf16)
    yield Row("to int8", copy(x, np.int8), "to bf16", to_bf16)
    yield Row("from int8", copy(codes, np.float32), "NumPy", numpy_copy(codes, np.float32))
    yield Row("to f64", copy(x, np.float64), "NumPy", numpy_copy(x, np.float64))
    fill = np.broadcast_to(codes[:1], codes.shape)
    yield Row("fill of int8", copy(fill), "NumPy", numpy_copy(fill))


def functions() -> Iterator[Row]:
    x, row, out = random(1024, 1024), random(1024), random(1024, 1024)
    yield Row("pow(x0, 3)", mapped("pow(x0, 3)", x), "x0 * x0 * x0", mapped("x0 * x0 * x0", x))
    yield Row("sin", mapped("sin(x0)", x), "NumPy", lambda: np.sin(x, out=out))
    yield Row("cos", mapped("cos(x0)", x), "NumPy", lambda: np.cos(x, out=out))
    yield Row("tan", mapped("tan(x0)", x), "NumPy", lambda: np.tan(x, out=out))
    by_numpy = lambda: np.multiply(x, np.cos(row), out=out)  # noqa: E731
    yield Row("x0 * cos(x1), x1 a row", mapped("x0 * cos(x1)", x, row), "NumPy", by_numpy)
    for value in (-np.inf, -200):
        masked = random(1024, 1024)
        masked[:] = value
        yield Row(f"exp of {value}", mapped("exp(x0)", masked), "ordinary inputs", mapped("exp(x0)", x))


def products() -> Iterator[Row]:
    def beside_numpy(name: str, a: Any, b: Any) -> Row:
        out = random(*a.shape[:-1], b.shape[-1])
        return Row(name, bound("ops_gemm", out, 1.0, a, b, 0.0, 0), "NumPy", lambda: np.matmul(a, b, out=out))

    def linear(out: Any, a: Any, weights: Any, flags: int, owners: Any = None) -> Call:
        return bound("ops_linear", out, a, weights, Tensor(), flags, owners=owners)

    yield beside_numpy("1x3x1000000 as [K, N]", random(1, 1000000), random(1000000, 3))
    yield beside_numpy("1000000x1x3", random(1000000, 3), random(3, 1))
    yield beside_numpy("20,000 dot products of 128", random(20000, 1, 128), random(20000, 128, 1))

    out, a, weights = random(512, 512).T, random(512, 64), random(512, 64)
    panels, memory = packed(view(weights), TRANS_B)
    on_panels = linear(out, a, panels, TRANS_B, memory)
    yield Row("512x512x64 packed, column-major output", on_panels, "unpacked", linear(out, a, weights, TRANS_B))

    flags, out = TRANS_B | FAST_MATH, random(37, 1536)
    halves, weights = random(37, 576, dtype=np.float16), random(1536, 576, dtype=np.float16)
    for array in (halves, weights):
        array.view(np.uint16)[:] = random(*array.shape).view(np.uint32) >> 16
    panels, memory = packed(view(weights, dtype="bfloat16"), flags)
    yield Row(
        "f32 on packed bf16, 37x1536x576, fast math",
        linear(out, random(37, 576), panels, flags, memory),
        "bf16 activations",
        linear(out, view(halves, dtype="bfloat16"), panels, flags, (memory, halves)),
    )


def seconds(call: Call) -> float:
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    print(f"{ops.describe()}; NumPy {np.__version__}\n")
    print("| Call | us | Beside | us | Times as long |\n|---|--:|---|--:|--:|")
    for group in (large_outputs, short_axes, conversions, functions, products):
        for row in group():
            if all(part in row.name for part in sys.argv[2:]):
                times = np.min([(seconds(row.call), seconds(row.comparison)) for _ in range(TURNS)], axis=0) * 1e6
                ours, theirs = times[0], times[1] / row.comparison_share
                print(
                    f"| {row.name} | {ours:,.0f} | {row.beside} | {theirs:,.0f} | {ours / theirs:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
