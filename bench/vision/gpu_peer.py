"""Times bench/vision/vision beside PyTorch on a GPU, and prints CSV in ms. Run it in the build folder.

The peer gets the layers that the program lists, with random weights, and is replayed as a CUDA graph. Its figure
is the best of both layouts, with and without cuDNN's fused bias, residual and relu. The contenders take turns.
"""

import argparse
import csv
import os
import subprocess
import time
from collections.abc import Callable
from itertools import product
from statistics import median

import torch
from torch.nn import functional

PROGRAM = "bench/vision/vision"
PHOTO = (1, 3, 224, 224)
WAYS = {"f16": ["--f16"], "fast math": ["--fast-math"], "f32": []}
LAYOUTS = (torch.channels_last, torch.contiguous_format)
WARMING_RUNS = 3


def output_of(arguments: list[str]) -> str:
    settings = os.environ | {"OPS_DEVICE": "cuda"}
    return subprocess.run([PROGRAM, *arguments], env=settings, check=True, capture_output=True, text=True).stdout


class Network:
    def __init__(self, layers: list[dict[str, str]], dtype: torch.dtype, layout: torch.memory_format) -> None:
        self.layers = layers
        self.photo = torch.randn(PHOTO, dtype=dtype, device="cuda").contiguous(memory_format=layout)
        self.weights = []
        channels = [PHOTO[1], *(int(layer["channels"]) for layer in layers)]
        for layer in layers:
            inputs, taps = channels[int(layer["input"])] // int(layer["groups"]), int(layer["taps"])
            filters = self.photo.new_empty(int(layer["channels"]), inputs, taps, taps)
            filters.normal_(0, (inputs * taps * taps) ** -0.5)
            bias = self.photo.new_empty(len(filters)).uniform_(-0.1, 0.1)
            self.weights.append((filters.contiguous(memory_format=layout), bias))

    def apply(self, number: int, maps: list[torch.Tensor], fuses: bool) -> torch.Tensor:
        layer, (filters, bias) = self.layers[number], self.weights[number]
        source, residual, taps, stride, groups = (
            int(layer[name]) for name in ("input", "residual", "taps", "stride", "groups")
        )
        x, window = maps[source], ([stride] * 2, [taps // 2] * 2, [1, 1], groups)
        if layer["kind"] == "max":
            return functional.max_pool2d(x, taps, stride, taps // 2)
        if layer["kind"] == "mean":
            return functional.adaptive_avg_pool2d(x, 1)
        if layer["height"] == "1":
            return functional.linear(x.flatten(1), filters.flatten(1), bias)
        if fuses and layer["activation"] == "relu":
            if residual < 0:
                return torch.cudnn_convolution_relu(x, filters, bias, *window)
            return torch.cudnn_convolution_add_relu(x, filters, maps[residual], 1, bias, *window)
        x = functional.conv2d(x, filters, bias, *window)
        if residual >= 0:
            x += maps[residual]
        return (
            x if layer["activation"] == "none" else x.relu_() if layer["activation"] == "relu" else x.clamp_(0, 6)
        )

    def run(self, fuses: bool) -> None:
        maps = [self.photo]
        for number in range(len(self.layers)):
            maps.append(self.apply(number, maps, fuses))

    def captured(self, fuses: bool) -> Callable[[], None]:
        # cuDNN picks its kernels in the first runs, and cannot do so during a capture.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(WARMING_RUNS):
                self.run(fuses)
        with torch.cuda.graph(graph, stream=stream):
            self.run(fuses)
        return lambda: graph.replay()


def time_peer(replay: Callable[[], None], runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        replay()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return median(times[1:])


def race(name: str, layers: list[dict[str, str]], way: str, args: argparse.Namespace) -> list[float]:
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = way == "fast math"
    networks = [Network(layers, torch.float16 if way == "f16" else torch.float32, layout) for layout in LAYOUTS]
    replays = [network.captured(fuses) for network, fuses in product(networks, (False, True))]
    command = [*WAYS[way], "--unchecked", "--runs", str(args.runs), name]
    turns = [
        [
            min(time_peer(replay, args.runs) for replay in replays),
            *(float(output_of(layout + command).split()[0]) for layout in ([], ["--channels-first"])),
        ]
        for _ in range(args.rounds)
    ]
    return [median(column) for column in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["resnet18", "resnet50", "mobilenet_v2"])
    parser.add_argument("--runs", type=int, default=201, help="in each turn")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    print("network,arithmetic,PyTorch,libops,channels first")
    for name in args.networks:
        layers = list(csv.DictReader(output_of(["--layers", "--runs", "1", name]).splitlines()))
        for way in WAYS:
            print(name, way, *(f"{ms:.3f}" for ms in race(name, layers, way, args)), sep=",", flush=True)


if __name__ == "__main__":
    main()
