"""Runs the example and its peers on the same input tensor, and compares their logits and their latency.

The peers are ONNX Runtime and PyTorch on the CPU, and PyTorch replayed as a CUDA graph on a GPU. Needs torch and
timm, and for ONNX Runtime also onnxruntime and onnxscript. Exits with 1 if a logit of a peer that computes in f32
differs by more than 1e-3.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch.fx.experimental.optimization import fuse

TOLERANCE = 1e-3
LAYOUTS = {"channels last": torch.channels_last, "channels first": torch.contiguous_format}
WARMING_RUNS = 3
PAUSE_SECONDS = 0.1  # between turns, for the last contender's threads to stop spinning


@dataclass
class Peer:
    name: str
    run: Callable[[], torch.Tensor]  # from pixels on the host to logits on the host
    run_without_copies: Callable[[], None] | None = None
    is_f32: bool = True


def run_example(args: argparse.Namespace, *options: str) -> str:
    settings = {"OPS_DEVICE": args.device, "OPS_THREADS": str(args.threads)}
    command = [args.program.resolve(), *options, args.folder, args.photo]
    result = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return result.stdout


def time_example(args: argparse.Namespace) -> float:
    time.sleep(PAUSE_SECONDS)
    return float(run_example(args, "-t", str(args.runs)).splitlines()[-1].split()[0])


def time_peer(run: Callable[[], object], runs: int) -> float:
    time.sleep(PAUSE_SECONDS)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def load_model(args: argparse.Namespace, layout: torch.memory_format) -> torch.nn.Module:
    """With batch normalisation folded into the convolutions, as the example has it."""
    weights = load_file(args.folder / "model.safetensors")
    model = timm.create_model("resnet50" if "layer1.0.conv3.weight" in weights else "resnet18")
    model.load_state_dict(weights)
    return fuse(model.eval()).to(args.device, memory_format=layout)


def onnx_runtime(args: argparse.Namespace, pixels: torch.Tensor) -> Peer:
    import onnxruntime

    model, pixels = load_model(args, torch.contiguous_format), pixels.contiguous()
    exported = torch.onnx.export(model, (pixels,), input_names=["pixels"], dynamo=True, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(
        exported.model_proto.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    inputs = {"pixels": pixels.numpy()}
    return Peer(f"ONNX Runtime {onnxruntime.__version__}", lambda: torch.from_numpy(session.run(None, inputs)[0]))


def cpu_peers(args: argparse.Namespace, pixels: torch.Tensor) -> list[Peer]:
    peers = [
        Peer(f"PyTorch eager, {name}", partial(load_model(args, layout), pixels.contiguous(memory_format=layout)))
        for name, layout in LAYOUTS.items()
    ]
    if find_spec("onnxruntime") and find_spec("onnxscript"):
        return [onnx_runtime(args, pixels), *peers]
    print("ONNX Runtime is left out: it needs the packages onnxruntime and onnxscript.")
    return peers


class Graph:
    """A model captured as a CUDA graph, with the tensors that the graph points to."""

    def __init__(self, model: torch.nn.Module, pixels: torch.Tensor) -> None:
        self.model, self.pixels, self.input = model, pixels, pixels.cuda()
        # cuDNN picks its kernels in the first runs, and cannot do so during a capture.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARMING_RUNS):
                model(self.input)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.logits = model(self.input)

    def run(self) -> torch.Tensor:
        self.input.copy_(self.pixels, non_blocking=True)
        self.graph.replay()
        return self.logits.cpu()

    def run_without_copies(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()


def gpu_peers(args: argparse.Namespace, pixels: torch.Tensor) -> list[Peer]:
    torch.backends.cudnn.benchmark = True
    peers = []
    for arithmetic in ("f32", "TF32"):
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = arithmetic == "TF32"
        for name, layout in LAYOUTS.items():
            graph = Graph(load_model(args, layout), pixels.contiguous(memory_format=layout))
            title = f"PyTorch graph, {arithmetic}, {name}"
            peers.append(Peer(title, graph.run, graph.run_without_copies, is_f32=arithmetic == "f32"))
    return peers


def race(args: argparse.Namespace, peers: list[Peer]) -> tuple[float, dict[Callable[[], object], float]]:
    """The median milliseconds of the example, and of each way to run a peer."""
    runs: list[Callable[[], object]] = [
        run for peer in peers for run in (peer.run, peer.run_without_copies) if run
    ]
    rounds = [[time_example(args), *(time_peer(run, args.runs) for run in runs)] for _ in range(args.rounds)]
    ours, *theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
    return ours, dict(zip(runs, theirs, strict=True))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("program", "folder", "photo"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=positive, default=torch.get_num_threads())
    parser.add_argument("--runs", type=positive, default=15, help="in each round")
    parser.add_argument("--rounds", type=positive, default=5, help="the contenders take turns, once in each")
    return parser.parse_args()


def main() -> int:
    args = read_arguments()
    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    with tempfile.NamedTemporaryFile() as saved:
        print(run_example(args, "-o", saved.name), end="")
        pixels, logits = torch.from_numpy(np.fromfile(saved.name, np.float32)).split([224 * 224 * 3, 1000])
    peers = (gpu_peers if args.device == "cuda" else cpu_peers)(
        args, pixels.view(1, 224, 224, 3).permute(0, 3, 1, 2)
    )
    differences = [(peer.run()[0] - logits).abs().max().item() for peer in peers]
    ours, theirs = race(args, peers)

    print(f"\nPyTorch is {torch.__version__}. Times are from pixels on the host to logits on the host.")
    print(f"{'':36} {'ms':>8} {'/ libops':>9} {'logits within':>14}\n{'libops, f32':36} {ours:8.3f}")
    for peer, difference in zip(peers, differences, strict=True):
        alone = f"  {theirs[peer.run_without_copies]:.3f} ms without copies" if peer.run_without_copies else ""
        print(f"{peer.name:36} {theirs[peer.run]:8.3f} {theirs[peer.run] / ours:8.2f}x {difference:14.1e}{alone}")
    agreed = all(
        difference <= TOLERANCE for peer, difference in zip(peers, differences, strict=True) if peer.is_f32
    )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
