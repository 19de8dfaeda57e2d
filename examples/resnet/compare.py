"""Runs the example and PyTorch eager on the same input tensor, and compares their logits and their latency.

Needs torch and timm. Exits with 1 if a logit differs by more than 1e-3.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file

TOLERANCE = 1e-3
LAYOUTS = {"PyTorch eager": torch.contiguous_format, "the same, channels last": torch.channels_last}


def run_example(args: argparse.Namespace, *options: str) -> str:
    settings = {"OPS_DEVICE": args.device, "OPS_THREADS": str(args.threads)}
    command = [args.program.resolve(), *options, args.folder, args.photo]
    result = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return result.stdout


def time_example(args: argparse.Namespace) -> float:
    return float(run_example(args, "-t", str(args.runs)).splitlines()[-1].split()[0])


def time_pytorch(args: argparse.Namespace, model: torch.nn.Module, pixels: torch.Tensor) -> float:
    times = []
    for _ in range(args.runs):
        start = time.perf_counter()
        model(pixels.to(args.device)).cpu()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def load_model(args: argparse.Namespace, layout: torch.memory_format) -> torch.nn.Module:
    model = timm.create_model("resnet18")
    model.load_state_dict(load_file(args.folder / "model.safetensors"))
    return model.eval().to(args.device, memory_format=layout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("program", "folder", "photo"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--runs", type=int, default=15, help="in each round")
    parser.add_argument("--rounds", type=int, default=5, help="the contenders take turns, once in each")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True

    with tempfile.NamedTemporaryFile() as saved:
        print(run_example(args, "-o", saved.name), end="")
        pixels, logits = torch.from_numpy(np.fromfile(saved.name, np.float32)).split([224 * 224 * 3, 1000])
    pixels = pixels.view(1, 224, 224, 3).permute(0, 3, 1, 2)
    peers = {
        name: (load_model(args, layout), pixels.contiguous(memory_format=layout))
        for name, layout in LAYOUTS.items()
    }

    with torch.inference_mode():
        # PyTorch's convolutions use TF32 by default. They are timed that way, but it is too coarse to judge by.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            model, _ = peers["PyTorch eager"]
            difference = (model(pixels.to(args.device)).cpu()[0] - logits).abs().max().item()
        print(f"The logits are within {difference:.1e} of those of PyTorch {torch.__version__}.")
        rounds = [
            [time_example(args)] + [time_pytorch(args, *peer) for peer in peers.values()]
            for _ in range(args.rounds)
        ]

    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, milliseconds in zip(["libops", *peers], times, strict=True):
        print(f"{name:24} {milliseconds:8.3f} ms {milliseconds / times[0]:6.2f}x")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
