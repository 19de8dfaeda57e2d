"""Times the operators of a transformer beside PyTorch's and a copy, as CSV. Every result is checked first."""

import argparse
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from binding import CAUSAL, REPRODUCIBLE, Call, Ops, view
from torch.nn.attention import SDPBackend, sdpa_kernel

TURNS, TURN_SECONDS, MOST_CALLS = 7, 0.004, 200
EPSILON = 1e-5
NAMES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}

# heads, kv heads, size, queries, keys, causal
GPU_ATTENTION = [
    (32, 8, 64, 1, 256, False),
    (32, 8, 128, 1, 4096, False),
    (32, 8, 128, 1, 32768, False),
    (12, 12, 32, 128, 128, False),
    (12, 12, 64, 197, 197, False),
    (6, 6, 64, 1500, 1500, False),
    (32, 8, 64, 512, 512, True),
    (32, 8, 128, 4096, 4096, True),
]
CPU_ATTENTION = [
    (12, 12, 32, 512, 512, False),
    (12, 12, 64, 512, 512, False),
    (9, 3, 64, 512, 512, True),
    (32, 8, 128, 512, 512, True),
    (8, 8, 80, 512, 2048, False),
]
OUT_OF_CACHE = [(262144, 768), (49152, 4096), (1536, 128256)]


@dataclass
class Row:
    work: str
    ours: Call
    out: torch.Tensor
    wanted: torch.Tensor  # the last rows of out
    others: dict[str, Call]


def seconds_of(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def on_cpu(call: Call) -> Call:
    return partial(seconds_of, call, max(1, int(10 * TURN_SECONDS / seconds_of(call, 2))))


def replayed(call: Call, count: int) -> Call:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for _ in range(count):
            call()

    def turn() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / count

    return turn


def on_gpu(call: Call) -> Call:
    call()
    return replayed(call, min(MOST_CALLS, max(4, int(TURN_SECONDS / replayed(call, 2)()))))


def with_backend(backend: SDPBackend, call: Call) -> Call:
    def chosen() -> object:
        with sdpa_kernel(backend):
            return call()

    return chosen


def attention_rows(ops: Ops, on_cuda: bool) -> Iterator[Row]:
    dtype = torch.float16 if on_cuda else torch.float32
    for heads, kv_heads, size, queries, keys, causal in GPU_ATTENTION if on_cuda else CPU_ATTENTION:
        q = torch.randn(1, heads, queries, size, dtype=dtype)
        k, v = (torch.randn(1, kv_heads, keys, size, dtype=dtype) for _ in range(2))
        out, flags = torch.empty_like(q), CAUSAL * causal
        attend = partial(F.scaled_dot_product_attention, is_causal=causal, enable_gqa=heads != kv_heads)
        theirs = partial(attend, q, k, v)
        others = {"FlashAttention-2" if on_cuda else "PyTorch": with_backend(SDPBackend.FLASH_ATTENTION, theirs)}
        if on_cuda:
            others["cuDNN"] = with_backend(SDPBackend.CUDNN_ATTENTION, theirs)
        others["reproducible"] = ops.bind("ops_attention", out, q, k, v, None, flags | REPRODUCIBLE)
        work = f"attention {NAMES[dtype]} {heads}/{kv_heads}x{size} {queries}x{keys}{' causal' * causal}"
        wanted = with_backend(SDPBackend.MATH, partial(attend, *(t[:, -1:].float() for t in (q, k, v))))()
        yield Row(work, ops.bind("ops_attention", out, q, k, v, None, flags), out, wanted, others)


def rows_of_one_shape(ops: Ops, dtype: torch.dtype, rows: int, columns: int) -> Iterator[Row]:
    x, gamma, beta = (torch.randn(shape, dtype=dtype) for shape in ((rows, columns), columns, columns))
    out, last, shape = torch.empty_like(x), x[-1:].float(), (columns,)
    terms = view(gamma, constant=True), view(beta, constant=True)
    floor = {"copy": partial(out.copy_, x)} if rows > 1 else {}  # one row is timed as a link of a chain
    for name, arguments, theirs, wanted in (
        (
            "rms_norm",
            (terms[0], EPSILON),
            partial(F.rms_norm, x, shape, gamma, EPSILON),
            F.rms_norm(last, shape, gamma.float(), EPSILON),
        ),
        (
            "layer_norm",
            (*terms, EPSILON),
            partial(F.layer_norm, x, shape, gamma, beta),
            F.layer_norm(last, shape, gamma.float(), beta.float()),
        ),
        ("softmax", (), partial(F.softmax, x, -1), F.softmax(last, -1)),
    ):
        others: dict[str, Any] = {
            **floor,
            "PyTorch": theirs,
            "reproducible": ops.bind(f"ops_{name}", out, x, *arguments, REPRODUCIBLE),
        }
        yield Row(
            f"{name} {NAMES[dtype]} {rows}x{columns}",
            ops.bind(f"ops_{name}", out, x, *arguments, 0),
            out,
            wanted,
            others,
        )

    size, places = 128, 4096
    angles = torch.rand(places, size // 2) * 6
    cosines, sines, positions = (
        angles.cos(),
        angles.sin(),
        (torch.arange(rows, dtype=torch.int32) % places)[:, None],
    )
    heads = x.view(rows, -1, size)
    (a, b), cos, sin = heads[-1].float().chunk(2, -1), cosines[positions[-1]], sines[positions[-1]]
    call = ops.bind("ops_rope", out.view_as(heads), heads, view(cosines, True), view(sines, True), positions, 0)
    yield Row(
        f"rope {NAMES[dtype]} {rows}x{columns}",
        call,
        out,
        torch.cat([a * cos - b * sin, b * cos + a * sin], -1),
        dict(floor),
    )


def norm_rows(ops: Ops, on_cuda: bool) -> Iterator[Row]:
    for dtype in (torch.float32, torch.float16):
        for rows, columns in OUT_OF_CACHE:
            yield from rows_of_one_shape(ops, dtype, rows if on_cuda else rows // 4, columns)
        if on_cuda:
            yield from rows_of_one_shape(ops, dtype, 1, 4096)


def top_k_rows(ops: Ops, _: bool) -> Iterator[Row]:
    x = torch.randn(1, 128256)
    for k in (1, 40):
        values, indices = torch.empty(1, k), torch.empty(1, k, dtype=torch.int32)
        theirs: Call = partial(torch.argmax, x, -1) if k == 1 else partial(torch.topk, x, k)
        yield Row(
            f"top_k f32 {k} of 128256",
            ops.bind("ops_top_k", values, indices, x),
            indices,
            x.topk(k).indices,
            {"PyTorch": theirs},
        )


def run(ops: Ops, row: Row, on_cuda: bool) -> None:
    row.out.zero_()
    row.ours()
    path, wanted = ops.last_path(), row.wanted.flatten().double()
    tolerance = {torch.float32: 1e-4, torch.float16: 2e-3}.get(row.out.dtype, 0)
    got = row.out.flatten()[-len(wanted) :].double()
    torch.testing.assert_close(got, wanted, rtol=0, atol=tolerance * float(wanted.abs().max()))
    turns = {
        name: (on_gpu if on_cuda else on_cpu)(call) for name, call in {"libops": row.ours, **row.others}.items()
    }
    times = [[turn() for turn in turns.values()] for _ in range(TURNS)]
    for name, own in zip(turns, zip(*times, strict=True), strict=True):
        print(f"{row.work},{name},{statistics.median(own) * 1e6:.4g},{path * (name == 'libops')}", flush=True)


def main() -> None:
    sections = {"attention": attention_rows, "norms": norm_rows, "top-k": top_k_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the libops.so to time")
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", choices=sections, action="append")
    options = parser.parse_args()
    on_cuda = options.device == "cuda"
    if on_cuda and not torch.cuda.is_available():
        print("# no figures: PyTorch sees no GPU")
        return
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    torch.set_default_device(options.device)
    if on_cuda:
        torch.cuda.set_stream(torch.cuda.Stream())
    stream = torch.cuda.current_stream().cuda_stream if options.device == "cuda" else None
    ops = Ops(options.library, options.device, options.threads, stream)
    print(f"# {ops.describe()}; PyTorch {torch.__version__}\nwork,contender,us,path")
    for name in options.only or sections:
        for row in sections[name](ops, on_cuda):
            run(ops, row, on_cuda)


if __name__ == "__main__":
    main()
